"""What a recommendation is set against, and the columns that say how it compares."""

import math

from joulefront.decision import confirmation
from joulefront.decision.choice import admits
from joulefront.decision.columns import saving, slowdown
from joulefront.decision.front import Option
from joulefront.decision.ranking import RankingGroup
from joulefront.store.parquet import Row

CURRENT = "current"


def baseline_columns(ranking: RankingGroup, choice: Option) -> Row:
    """Against the current case where it has figures, else against the fastest or the runner-up."""
    decision, current = ranking.decision, ranking.current_option
    assert decision
    row: Row = {"current": choice is current} if ranking.current else {}
    if not (baseline := current or decision.baseline):
        return row
    role = CURRENT if current else "fastest" if baseline is decision.fastest[0] else "runner-up"
    row |= {"baseline": baseline.label, "baseline_role": role, **slowdown(choice, baseline)}
    row["baseline_within_limits"] = admits(ranking.limits, baseline)
    if current and _modelled_clocks(ranking, choice) < 0:
        return row
    row |= saving("saving", choice, baseline)
    fresh = confirmation.fresh_options(ranking)
    if fresh and baseline is not choice and fresh[-1].key == baseline.key:
        row |= saving("confirmed_saving", *fresh)
    return row


def current_warnings(ranking: RankingGroup, choice: Option) -> list[str]:
    """Why the saving is not against the current case, or may not be taken as it stands."""
    if not (case := ranking.current):
        return []
    name, own = f"the current configuration ({case.label})", ranking.evidence[case.case_id]
    if not ranking.current_option:
        why = "has not been measured yet"
        if own.measured:
            why = "shares no energy boundary with these cases"
        elif own.failures:
            why = f"failed ({own.failures[-1][1]})"
        return [f"{name} {why}, so no saving against it is known"]
    found = []
    if own.unranked:
        found.append(f"{name} is not ranked: {own.unranked[1]}")
    elif case.case_id in ranking.excluded:
        found.append(f"{name} is not ranked: {ranking.excluded[case.case_id]}")
    if clocks := _modelled_clocks(ranking, choice):
        way, result = ("lower", "unknown") if clocks < 0 else ("higher", "probably understated")
        found.append(
            f"{name} has a {way} clock or cap, which modelled energy cannot judge, so the saving "
            f"is {result}"
        )
    return found


def _modelled_clocks(ranking: RankingGroup, choice: Option) -> int:
    """-1 if the current case is throttled more than the choice, 1 if less, and otherwise 0.

    The model charges a throttled part for full power, and so overstates its energy. The clocks of
    a part that a sensor measured do not matter here.
    """
    if not (current := ranking.current):
        return 0
    chosen = next(case for case in ranking.cases if case.case_id == choice.key)
    if current.layout.device not in ranking.kinds:
        return 0
    names = ranking.unseen_knobs(current)
    pairs = [
        (current.knobs.get(name, math.inf), chosen.knobs.get(name, math.inf)) for name in names
    ]
    if ranking.is_slowed_unseen(current) or any(own < other for own, other in pairs):
        return -1
    return int(any(own > other for own, other in pairs))
