"""A rival that gives another answer has not done the same work."""

import math
from collections.abc import Mapping, Sequence
from statistics import median

from joulefront.cases.case import Case

Answers = Mapping[str, Sequence[float]]  # by metric, a value for each launch; NaN if it gave none


def disagreement(case: Case, own: Answers, trusted: Answers, whose: str) -> str | None:
    """How a case's answers differ from the trusted ones, which `whose` names in a sentence."""
    for name, tolerance in case.settings.agree.items():
        if any(map(math.isnan, own[name])):
            return f"it gave no metric '{name}', which `agree` needs"
        expected = median(trusted[name])
        for value in own[name]:
            if not math.isclose(value, expected, rel_tol=tolerance):
                return f"its {name} was {value:.15g}, and {whose} is {expected:.15g}"
    return None
