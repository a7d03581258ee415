"""Why cases that were measured before are to be measured again."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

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


def own_outputs(plan: Plan, program: str) -> dict[str, str]:
    """Files that the program's launches create, and that now exist in the study's folder too.

    Launches do not see them, so that none resumes from the user's checkpoint. Each comes with the
    command that created it.
    """
    history, found = plan.history, dict[str, str]()
    cases = (case for case in plan.cases.values() if case.program == program)
    generation = max(map(plan.generation, cases), default=0)
    for fingerprint, entry in history.entries.items():
        if (entry.program, entry.generation) == (program, generation):
            for key in plan.revisions.ids_by_fingerprint.get(fingerprint, ()):
                created = history.inputs[key].created if key in history.inputs else ()
                found |= dict.fromkeys(created, entry.command)
    return {name: command for name, command in found.items() if Path(name).is_file()}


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
    for program in plan.study.programs:
        if names := sorted(own_outputs(plan, program)):
            yield (
                f"{program}: its launches write {', '.join(names[:_MOST_NAMED])}"
                f"{' and more' * (len(names) > _MOST_NAMED)}, so they start without your copies. "
                f"To start from those, run with --config remeasure={program}."
            )
    for program, count in unchecked.items():
        yield (
            f"{program}: the journal does not say which files {counted(count, 'case')} read. "
            f"If any has changed, run with --config remeasure={program}."
        )
