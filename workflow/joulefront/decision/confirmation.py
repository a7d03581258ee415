"""Picking the best of many flatters the winner. Fresh launches say whether it holds."""

from joulefront.cases.case import Case
from joulefront.decision.choice import admits, is_safe
from joulefront.decision.front import Option, is_worse
from joulefront.decision.ranking import RankingGroup
from joulefront.stats.intervals import MIN_SAMPLES, ratio

UNCONFIRMED = "unconfirmed"


def finalists(ranking: RankingGroup) -> list[Case]:
    """The recommended case, and the one that it is set against."""
    decision = ranking.decision
    options = [decision.choice, _opponent(ranking)] if decision else []
    by_id: dict[object, Case] = {case.case_id: case for case in ranking.cases}
    return [by_id[option.key] for option in options if option]


def _opponent(ranking: RankingGroup) -> Option | None:
    """The current case, unless that is the choice or has failed while it was confirmed."""
    decision, current = ranking.decision, ranking.current_option
    assert decision
    if current and decision.choice and current is not decision.choice:
        return (
            decision.baseline if ranking.evidence[str(current.key)].confirming.faults else current
        )
    return decision.baseline


def fresh_options(ranking: RankingGroup) -> list[Option] | None:
    """The finalists, by their confirming launches alone; None until each has enough."""
    options = [
        ranking.option(case, ranking.evidence[case.case_id].confirming)
        for case in finalists(ranking)
    ]
    ready = [option for option in options if option and option.energy.n >= MIN_SAMPLES]
    return ready if options and len(ready) == len(options) else None


def has_longer_probe(ranking: RankingGroup, case: Case) -> bool:
    """Or a probe that was the whole run. One whose energy is not ranked does not count."""
    from joulefront.decision.full_run import FullRun  # NumPy is slow to load

    option = ranking.options[case.case_id]
    return isinstance(option, FullRun) and option.is_confirmed


def _with_longer_probe(ranking: RankingGroup) -> list[Option] | None:
    """The longer probe is a fresh launch, and every figure of its group is set against it."""
    cases = finalists(ranking)
    if not (cases and cases[0].settings.full_steps and has_longer_probe(ranking, cases[0])):
        return None
    return [ranking.options[case.case_id] for case in cases]


def verdict(ranking: RankingGroup) -> str:
    """`unconfirmed`, `confirmed`, `inconclusive` or `contradicted`."""
    chosen = [ranking.evidence[case.case_id] for case in finalists(ranking)[:1]]
    if any(own.confirming.faults for own in chosen):
        return "contradicted"
    fresh = fresh_options(ranking) or _with_longer_probe(ranking)
    if not fresh:
        return UNCONFIRMED
    choice, baseline = fresh[0], fresh[-1]
    if not admits(ranking.limits, choice):
        return "contradicted"
    assert ranking.decision
    # A baseline that was passed over for its risk stays out, however its fresh launches went.
    is_candidate = _opponent(ranking) in ranking.decision.candidates
    competes = is_candidate and is_safe(ranking.limits, baseline)
    if competes and is_worse(ratio(choice.energies, baseline.energies)):
        return "contradicted"
    if chosen[0].faults or not is_safe(ranking.limits, choice):
        return "inconclusive"
    if competes and not is_worse(ratio(baseline.energies, choice.energies)):
        return "inconclusive"
    return "confirmed"
