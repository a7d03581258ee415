"""Why cases that were measured before are to be measured again."""

from collections import Counter
from collections.abc import Iterator

from joulefront.cases.case import Case
from joulefront.cases.plan import Plan
from joulefront.units import counted

_MOST_NAMED = 4


def _changes(plan: Plan, case: Case) -> list[str]:
    last = plan.history.last_entry[case.case_id]
    if last.generation != plan.generation(case):
        return ["`remeasure` asks for it"]
    if last.command != plan.entry(case).command:
        return ["the command has changed"]
    return plan.changes(case, last.fingerprint) or [
        "the program, its `inputs`, its build, the MPI, the modules or the processor has changed"
    ]


def sentences(plan: Plan) -> Iterator[str]:
    stale: Counter[tuple[str, str]] = Counter()
    unchecked: Counter[str] = Counter()
    for key, case in plan.cases.items():
        if key not in plan.history.last_entry:
            continue
        if plan.history.last_entry[key].fingerprint == plan.fingerprint[key]:
            is_measured = plan.history.counted[plan.fingerprint[key], "measure"]
            if is_measured and not plan.revisions.records(plan.subject(case)):
                unchecked[case.program] += 1
        elif plan.is_open(case):
            changes = _changes(plan, case)
            rest = [f"{len(changes) - _MOST_NAMED} more"] * (len(changes) > _MOST_NAMED)
            stale[case.program, "; ".join([*changes[:_MOST_NAMED], *rest])] += 1
    for (program, why), count in stale.items():
        yield f"{program}: {counted(count, 'case')} must be measured again: {why}."
    for program, count in unchecked.items():
        yield (
            f"{program}: the journal does not say which files {counted(count, 'case')} read. "
            f"If any has changed, run with --config remeasure={program}."
        )
