"""A rival that gives another answer has not done the same work."""

import math
from collections.abc import Mapping
from statistics import median

from joulefront.measure.case import Case
from joulefront.measure.evidence import Evidence, Samples


def agreeing(cases: list[Case], evidence: Mapping[str, Evidence]) -> list[Case]:
    """Those that match the first in the metrics of `agree`. The others' evidence is voided."""
    kept: list[Case] = []
    for case in cases:
        own = evidence[case.case_id]
        first = kept[0] if kept else case
        if objection := _objection(case, own, first, evidence[first.case_id]):
            own.failures += [("invalid", objection)] * len(own.measured)
            own.measured = Samples()
        else:
            kept.append(case)
    return kept


def _objection(case: Case, own: Evidence, first: Case, firsts: Evidence) -> str | None:
    for name, tolerance in case.settings.agree.items():
        if any(map(math.isnan, own.answers[name])):
            return f"it gave no metric '{name}', which `agree` needs"
        expected = median(firsts.answers[name])
        for value in own.answers[name]:
            if not math.isclose(value, expected, rel_tol=tolerance):
                whose = "its median" if case is first else f"that of {first.label}"
                return f"its {name} was {value:.15g}, and {whose} is {expected:.15g}"
    return None
