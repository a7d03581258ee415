"""Each group's cases, examined level by level, and the short list of advice that follows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from joulefront.cases.plan import Plan
from joulefront.decision.ranking import RankingGroup
from joulefront.diagnosis import core, gpus, growth, mpi, placement, system, threads
from joulefront.diagnosis.efficiency import efficiencies
from joulefront.diagnosis.findings import (
    NOT_ASSESSED,
    TIME,
    UNEXAMINED,
    WARNING,
    Advice,
    Check,
    fault,
)
from joulefront.diagnosis.profiled_case import ProfiledCase
from joulefront.search.profiling import launch_s
from joulefront.search.trials import Trial
from joulefront.stats.intervals import MIN_SAMPLES

SYSTEM, APPLICATION, CORE = "system", "application", "core"
MOST_ADVICE = 5


@dataclass(frozen=True)
class Finding:
    """One check of one case. A fault on the short list may have a trial of its cure."""

    subject: ProfiledCase
    level: str
    check: Check
    trial: Trial | None = None


@dataclass(frozen=True)
class Diagnosis:
    group: str
    subjects: list[ProfiledCase]
    findings: list[Finding]
    items: list[Finding]  # the short list of faults, the most rewarding first


def _unprofiled(plan: Plan, subject: ProfiledCase) -> Iterator[tuple[str, Check]]:
    case = subject.case
    if case.layout.cpus_per_node > (cpus := plan.target.shape(case.layout.device).cpus):
        evidence = f"It asks for {case.layout.cpus_per_node} CPUs on a node that has {cpus}."
        yield SYSTEM, fault("oversubscription", evidence, placement.oversubscription(case, cpus))
    yield SYSTEM, Check(UNEXAMINED, NOT_ASSESSED, subject.obstacle)
    yield from _skipped(subject.obstacle)


def _skipped(why: str) -> Iterator[tuple[str, Check]]:
    yield APPLICATION, Check("MPI and threads", NOT_ASSESSED, why)
    yield CORE, Check("roofline and counters", NOT_ASSESSED, why)


def _profiled(subject: ProfiledCase) -> Iterator[tuple[str, Check]]:
    upper = [*placement.checks(subject), *system.checks(subject), *gpus.system_checks(subject)]
    yield from ((SYSTEM, check) for check in upper)
    if subject.is_crowded:
        yield from _skipped("Threads that wait for a CPU hide all else. Cure that, and run again.")
        return
    lower = list(core.checks(subject))
    middle = [*mpi.checks(subject), *threads.checks(subject), *gpus.application_checks(subject)]
    if not any(check.advice for check in lower):
        middle += growth.checks(subject)
    yield from ((APPLICATION, check) for check in middle)
    yield from ((CORE, check) for check in lower)


def _examined(plan: Plan, subject: ProfiledCase) -> Iterator[tuple[str, Check]]:
    yield SYSTEM, system.noise(subject)
    if not subject.runs:
        yield from _unprofiled(plan, subject)
        return
    yield from _profiled(subject)
    # The profiler's own cost, or a change in the machine, would be taken for the program's.
    if (longer := subject.typical.launch.time_s / launch_s(subject.evidence)) > 1.2:
        text = f"Its profiled launches took {longer - 1:.0%} longer than its measured ones."
        yield SYSTEM, Check("profile", WARNING, text)


def _trial(plan: Plan, subject: ProfiledCase, advice: Advice) -> Trial | None:
    """No launches are spent on improving a case that is unsound."""
    case = subject.case
    if not advice.change or subject.evidence.unranked or subject.evidence.faults:
        return None
    launches = max(plan.repeats(case).min, MIN_SAMPLES)
    return Trial(advice.finding, case, plan.fingerprint[case.case_id], advice.change, launches)


def _shortlist(plan: Plan, findings: list[Finding], leading: set[object]) -> list[Finding]:
    """List each fault once. Those of the leading cases come first, and then the largest."""

    def worth(pair: tuple[Finding, Advice]) -> tuple[bool, bool, float]:
        gain, leads = pair[1].gain, pair[0].subject.case.case_id in leading
        return bool(gain and gain.of == TIME), leads, gain.value if gain else 0

    faults = [(each, advice) for each in findings if (advice := each.check.advice)]
    firsts: dict[str, Finding] = {}
    for each, advice in sorted(faults, key=worth, reverse=True):
        firsts.setdefault(advice.finding, replace(each, trial=_trial(plan, each.subject, advice)))
    return list(firsts.values())[:MOST_ADVICE]


def _subjects(plan: Plan, ranking: RankingGroup) -> list[ProfiledCase]:
    """The profiled cases. If there are none, the fastest case, whose checks then say why."""
    cases = sorted(ranking.cases, key=lambda case: ranking.options[case.case_id].time.value)
    every = [ProfiledCase(c, ranking.evidence[c.case_id], plan.profiles(c) > 0) for c in cases]
    if profiled := [subject for subject in every if subject.evidence.asides]:
        for subject in profiled:
            subject.is_crowded = placement.is_crowded(subject)
        return profiled
    return every[:1] if every[0].is_profiled or not cases[0].builtin else []


def _with_references(subjects: list[ProfiledCase]) -> None:
    """A case's reference does the same work in the same way, on the fewest cores."""

    def kind(subject: ProfiledCase) -> object:
        case = subject.case
        return case.weak_series or case.group, case.variant, case.layout.gpus

    known = [s for s in subjects if s.runs and "parallel" in efficiencies(s, s.typical)]
    fewest = {
        kind(s): s for s in sorted(known, key=lambda s: (-s.typical.cores, -s.typical.useful_s))
    }
    for subject in known:
        reference = fewest[kind(subject)]
        case = subject.case  # with `rate`, more cores do more work in the same time
        is_fixed = (case.ranked or case.weak_series) and not case.settings.ranked_rate
        if is_fixed and reference.typical.cores < subject.typical.cores:
            subject.reference = reference


def diagnoses(plan: Plan, rankings: list[RankingGroup]) -> list[Diagnosis]:
    subjects = [_subjects(plan, ranking) for ranking in rankings]
    _with_references([subject for some in subjects for subject in some])
    found = []
    for ranking, some in zip(rankings, subjects, strict=True):
        findings = [Finding(each, *pair) for each in some for pair in _examined(plan, each)]
        decision = ranking.decision
        leaders = [*decision.recommended[:1], *decision.fastest[:1]] if decision else []
        items = _shortlist(plan, findings, {option.key for option in leaders})
        found.append(Diagnosis(ranking.name, some, findings, items))
    return found
