"""What the target `confirm` has yet to launch, by the decision and the diagnosis so far."""

from joulefront.cases.plan import Plan
from joulefront.decision.confirmation import finalists, has_longer_probe
from joulefront.decision.evaluation import Evaluator
from joulefront.decision.evidence import gather
from joulefront.decision.ranking import rankings
from joulefront.diagnosis.examination import diagnoses
from joulefront.search.confirming import PendingConfirmation
from joulefront.stats.intervals import MIN_SAMPLES


def pending_confirmation(plan: Plan) -> PendingConfirmation:
    """Finalists need fresh launches, and advice that joulefront can follow needs a trial."""
    evidence = gather(Evaluator(plan).launches())
    found = rankings(plan, evidence)
    launches = {
        case.case_id: max(plan.repeats(case).min, MIN_SAMPLES)
        - len(evidence[case.case_id].confirming)
        for ranking in found
        for case in finalists(ranking)
        if not case.settings.full_steps
        and not evidence[case.case_id].confirming.faults  # no further launch would undo that
    }
    launches |= {
        case.case_id: 1
        for ranking in found
        for case in finalists(ranking)[:1]
        if case.settings.full_steps
        and not (has_longer_probe(ranking, case) or evidence[case.case_id].failures)
    }
    trials = (item.trial for each in diagnoses(plan, found) for item in each.items if item.trial)
    return PendingConfirmation(
        {case_id: count for case_id, count in launches.items() if count > 0},
        [(trial, rounds) for trial in trials if (rounds := trial.rounds_left(evidence))],
    )
