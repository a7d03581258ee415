"""Picking the best of many flatters the winner. Fresh launches say whether it holds."""

from joulefront.analysis.decision import admits, is_safe
from joulefront.analysis.diagnosis.examination import diagnoses
from joulefront.analysis.front import Option, is_worse
from joulefront.analysis.ranking import Contest, contests
from joulefront.measure.case import Case
from joulefront.measure.evidence import gather
from joulefront.measure.judge import Judge
from joulefront.measure.owed import Owed
from joulefront.measure.plan import Plan
from joulefront.stats.intervals import MIN_SAMPLES, ratio

UNCONFIRMED = "unconfirmed"


def finalists(contest: Contest) -> list[Case]:
    """The recommended case, and the one that it is set against."""
    decision = contest.decision
    options = [decision.choice, decision.baseline] if decision else []
    by_id: dict[object, Case] = {case.case_id: case for case in contest.cases}
    return [by_id[option.key] for option in options if option]


def fresh_options(contest: Contest) -> list[Option] | None:
    """The finalists, by their confirming launches alone; None until each has enough."""
    options = [
        contest.option(case, contest.evidence[case.case_id].confirming)
        for case in finalists(contest)
    ]
    ready = [option for option in options if option and option.energy.n >= MIN_SAMPLES]
    return ready if options and len(ready) == len(options) else None


def verdict(contest: Contest) -> str:
    """`unconfirmed`, `confirmed`, `inconclusive` or `contradicted`."""
    chosen = [contest.evidence[case.case_id] for case in finalists(contest)[:1]]
    if any(own.confirming.faults for own in chosen):
        return "contradicted"
    fresh = fresh_options(contest)
    if not fresh:
        return UNCONFIRMED
    choice, baseline = fresh[0], fresh[-1]
    if not admits(contest.limits, choice):
        return "contradicted"
    assert contest.decision
    # A baseline that was passed over for its risk stays out, however its fresh launches went.
    is_candidate = contest.decision.baseline in contest.decision.candidates
    competes = is_candidate and is_safe(contest.limits, baseline)
    if competes and is_worse(ratio(choice.energies, baseline.energies)):
        return "contradicted"
    if chosen[0].faults or not is_safe(contest.limits, choice):
        return "inconclusive"
    if competes and not is_worse(ratio(baseline.energies, choice.energies)):
        return "inconclusive"
    return "confirmed"


def all_owed(plan: Plan) -> Owed:
    """Finalists owe fresh launches, and advice that joulefront can follow owes a trial."""
    evidence = gather(Judge(plan).launches())
    found = contests(plan, evidence)
    owed = {
        case.case_id: max(plan.repeats(case).min, MIN_SAMPLES)
        - len(evidence[case.case_id].confirming)
        for contest in found
        for case in finalists(contest)
        if not evidence[case.case_id].confirming.faults  # no further launch would undo that
    }
    trials = (item.trial for each in diagnoses(plan, found) for item in each.items if item.trial)
    return Owed(
        {case_id: count for case_id, count in owed.items() if count > 0},
        [(trial, rounds) for trial in trials if (rounds := trial.rounds_left(evidence))],
    )
