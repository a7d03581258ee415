"""Each group's cases, examined level by level, and the short list of advice that follows."""

from collections.abc import Iterator
from dataclasses import dataclass

from joulefront.cases.plan import Plan
from joulefront.decision.ranking import RankingGroup
from joulefront.diagnosis import core, growth, mpi, placement, system, threads
from joulefront.diagnosis.efficiency import efficiencies
from joulefront.diagnosis.subject import (
    NOT_ASSESSED,
    TIME,
    UNEXAMINED,
    WARNING,
    Advice,
    Check,
    Subject,
    fault,
)
from joulefront.search.profiling import launch_s
from joulefront.search.trials import Trial
from joulefront.stats.intervals import MIN_SAMPLES

SYSTEM, APPLICATION, CORE = "system", "application", "core"
MOST_ADVICE = 5


@dataclass(frozen=True)
class Result:
    subject: Subject
    level: str
    check: Check


@dataclass(frozen=True)
class Item(Result):
    advice: Advice
    trial: Trial | None


@dataclass(frozen=True)
class Diagnosis:
    group: str
    subjects: list[Subject]
    results: list[Result]
    items: list[Item]  # the best first


def _from_outside(plan: Plan, subject: Subject) -> Iterator[tuple[str, Check]]:
    case = subject.case
    if case.layout.cpus_per_node > (cpus := plan.target.shape(case.layout.device).cpus):
        evidence = f"It asks for {case.layout.cpus_per_node} CPUs on a node that has {cpus}."
        yield SYSTEM, fault("oversubscription", evidence, placement.oversubscription(case, cpus))
    for level, name in (
        (SYSTEM, UNEXAMINED),
        (APPLICATION, "MPI and threads"),
        (CORE, "roofline and counters"),
    ):
        yield level, Check(name, NOT_ASSESSED, subject.obstacle)


def _from_inside(subject: Subject) -> Iterator[tuple[str, Check]]:
    upper = [*placement.checks(subject), *system.checks(subject)]
    yield from ((SYSTEM, check) for check in upper)
    if subject.is_crowded:
        why = "Threads that wait for a CPU hide all else. Cure that, and run again."
        yield APPLICATION, Check("MPI and threads", NOT_ASSESSED, why)
        yield CORE, Check("roofline and counters", NOT_ASSESSED, why)
        return
    lower = list(core.checks(subject))
    middle = [*mpi.checks(subject), *threads.checks(subject)]
    if not any(check.advice for check in lower):
        middle += growth.checks(subject)
    yield from ((APPLICATION, check) for check in middle)
    yield from ((CORE, check) for check in lower)


def _examined(plan: Plan, subject: Subject) -> list[Result]:
    found = _from_inside(subject) if subject.runs else _from_outside(plan, subject)
    results = [Result(subject, *pair) for pair in [(SYSTEM, system.noise(subject)), *found]]
    # The profiler's own cost, or a change in the machine, would be taken for the program's.
    if (
        subject.runs
        and (longer := subject.typical.launch.time_s / launch_s(subject.evidence)) > 1.2
    ):
        text = f"Its profiled launches took {longer - 1:.0%} longer than its measured ones."
        results.append(Result(subject, SYSTEM, Check("profile", WARNING, text)))
    return results


def _trial(plan: Plan, subject: Subject, advice: Advice) -> Trial | None:
    """No launches are spent on improving a case that is unsound."""
    case = subject.case
    if subject.evidence.unranked or subject.evidence.faults:
        return None
    launches = max(plan.repeats(case).min, MIN_SAMPLES)
    fingerprint = plan.fingerprint[case.case_id]
    change = advice.change
    return Trial(advice.finding, case, fingerprint, change, launches) if change else None


def _shortlist(plan: Plan, results: list[Result], leading: set[object]) -> list[Item]:
    """Each finding once. Faults of the cases that one would run come first, then the largest."""

    def worth(item: Item) -> tuple[bool, bool, float]:
        gain = item.advice.gain
        leads = item.subject.case.case_id in leading
        return bool(gain and gain.of == TIME), leads, gain.value if gain else 0

    items = [
        Item(each.subject, each.level, each.check, advice, _trial(plan, each.subject, advice))
        for each in results
        if (advice := each.check.advice)
    ]
    firsts: dict[str, Item] = {}
    for item in sorted(items, key=worth, reverse=True):
        firsts.setdefault(item.advice.finding, item)
    return list(firsts.values())[:MOST_ADVICE]


def _subjects(plan: Plan, ranking: RankingGroup) -> list[Subject]:
    """Those that were profiled; else the fastest, which can be told why none was."""
    cases = sorted(ranking.cases, key=lambda case: ranking.options[case.case_id].time.value)
    every = [Subject(c, ranking.evidence[c.case_id], plan.profiles(c) > 0) for c in cases]
    if profiled := [subject for subject in every if subject.evidence.asides]:
        for subject in profiled:
            subject.is_crowded = placement.is_crowded(subject)
        return profiled
    return every[:1] if every[0].is_profiled or not cases[0].builtin else []


def _with_references(subjects: list[Subject]) -> None:
    """A case's reference does the same work in the same way, on the fewest cores."""

    def kind(subject: Subject) -> object:
        case = subject.case
        return case.weak_series or case.group, case.variant, case.layout.gpus

    known = [s for s in subjects if s.runs and "parallel" in efficiencies(s, s.typical)]
    fewest = {
        kind(s): s for s in sorted(known, key=lambda s: (-s.typical.cores, -s.typical.useful_s))
    }
    for subject in known:
        reference = fewest[kind(subject)]
        is_fixed = subject.case.ranked or subject.case.weak_series
        if is_fixed and reference.typical.cores < subject.typical.cores:
            subject.reference = reference


def diagnoses(plan: Plan, rankings: list[RankingGroup]) -> list[Diagnosis]:
    subjects = [_subjects(plan, ranking) for ranking in rankings]
    _with_references([subject for some in subjects for subject in some])
    found = []
    for ranking, some in zip(rankings, subjects, strict=True):
        results = [result for subject in some for result in _examined(plan, subject)]
        decision = ranking.decision
        leaders = [*decision.recommended[:1], *decision.fastest[:1]] if decision else []
        items = _shortlist(plan, results, {option.key for option in leaders})
        found.append(Diagnosis(ranking.name, some, results, items))
    return found
