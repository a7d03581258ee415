"""Diagnoses as table rows."""

from collections.abc import Iterable, Iterator, Mapping
from statistics import median

from joulefront.cases.plan import Plan
from joulefront.decision.columns import interval
from joulefront.decision.confirmation import UNCONFIRMED
from joulefront.decision.evaluation import EvaluatedLaunch, EvaluatedSession
from joulefront.decision.evidence import Evidence
from joulefront.decision.patterns import rate_in
from joulefront.decision.ranking import RankingGroup
from joulefront.decision.soundness import Soundness
from joulefront.diagnosis import core, machine
from joulefront.diagnosis.efficiency import efficiencies
from joulefront.diagnosis.examination import SYSTEM, Diagnosis, Finding, diagnoses
from joulefront.diagnosis.findings import CPU_TIME, Check
from joulefront.diagnosis.fits import scaling_rows
from joulefront.diagnosis.profiled_case import ProfiledCase
from joulefront.schedulers.base import WallTime
from joulefront.search.trials import Trial
from joulefront.stats.intervals import ratio
from joulefront.store.parquet import Row

_NO_GAIN = 0.03


def _about(diagnosis: Diagnosis, subject: ProfiledCase) -> Row:
    case = subject.case
    return {"group": diagnosis.group, "case_id": case.case_id, "label": case.label}


def _ranged(name: str, values: list[float]) -> Row:
    return {name: median(values), f"{name}_least": min(values), f"{name}_most": max(values)}


def _outcome(plan: Plan, trial: Trial, evidence: Mapping[str, Evidence], gain_of: str) -> Row:
    def figure(each: EvaluatedLaunch) -> float:
        """With `rate`, it is for each unit of work."""
        seconds = each.cpu_s if gain_of == CPU_TIME else each.launch.time_s
        rate = rate_in(each.reading, trial.case.settings)
        return seconds / each.launch.time_s / rate[0] if rate else seconds

    def by_round(launches: list[EvaluatedLaunch]) -> dict[tuple[str, int], float]:
        return {(each.job.session.session_id, each.launch.round): figure(each) for each in launches}

    before, after = trial.made(evidence)
    if failed := [each.verdict[1] for each in before + after if each.verdict[0] != "ok"]:
        return {"confirmation": "failed", "reason": failed[-1]}
    soundness = Soundness(plan, evidence)
    for each in before + after:
        if reason := soundness.objection_to_aside(trial.case, each):
            return {"confirmation": "failed", "reason": reason}
    if trial.rounds_left(evidence):
        return {"confirmation": UNCONFIRMED}
    row = interval("measured_gain", "", ratio(by_round(after), by_round(before)), lambda r: 1 - r)
    if row["measured_gain_high"] < _NO_GAIN:
        return row | {"confirmation": "contradicted"}
    return row | {"confirmation": "confirmed" if row["measured_gain_low"] > 0 else "inconclusive"}


def _advice(plan: Plan, item: Finding, evidence: Mapping[str, Evidence]) -> Row:
    advice = item.check.advice
    assert advice
    row: Row = {"level": item.level, "finding": advice.finding, "title": advice.title}
    row |= {"evidence": item.check.text, "action": advice.action, "n": len(item.subject.runs)}
    if gain := advice.gain:
        row |= _ranged("gain", gain.shares) | {"gain_of": gain.of}
    if trial := item.trial:
        launch_s = plan.history.launch_s.get(trial.case.case_id)
        row["command"] = plan.target.to_paste(trial.sides[1], WallTime.of_launch(launch_s))
        row |= _outcome(plan, trial, evidence, row.setdefault("gain_of", "time"))
    return row


def _check(level: str, check: Check) -> Row:
    return {"level": level, "name": check.name, "status": check.status, "text": check.text}


def _machine_checks(jobs: Iterable[EvaluatedSession]) -> Iterator[Row]:
    sessions = (job.session for job in jobs if job.is_current)
    found = (check for each in sessions for check in machine.checks(each.provenance, each.node))
    return (_check(SYSTEM, check) for check in dict.fromkeys(found))


def _efficiencies(subject: ProfiledCase) -> Row:
    figures = [efficiencies(subject, run) for run in subject.runs]
    row: Row = {"launch_id": subject.typical.launch.launch_id, "n": len(figures)}
    for name in figures[0]:
        row |= _ranged(name, [each[name] for each in figures if name in each])
    at = core.position(subject)
    if subject.case.layout.threads > 1:
        row["thread_source"] = "regions" if subject.typical.slowest.has_regions else "cpu_time"
    row["span_s"] = subject.typical.span_s
    row["reference"] = subject.reference and subject.reference.case.label
    if at.ceiling:
        row |= {"ceiling_gbs": at.ceiling.bandwidth_gbs, "ceiling_gflops": at.ceiling.peak_gflops}
    row |= {"memory_gbs": at.memory_gbs, "memory_source": at.memory_source, "gflops": at.gflops}
    return row | core.counter_figures(subject)


def _threads(subject: ProfiledCase) -> Iterator[Row]:
    run = subject.typical
    for rank in run.ranks:
        shared = {"launch_id": run.launch.launch_id, "rank": rank.seen.rank, "host": rank.seen.host}
        for thread in rank.seen.threads:
            work = {"work_s": thread.work_s if rank.has_regions else None}
            yield shared | vars(thread) | work


def diagnosis_tables(
    plan: Plan,
    rankings: list[RankingGroup],
    evidence: Mapping[str, Evidence],
    jobs: Iterable[EvaluatedSession],
) -> dict[str, list[Row]]:
    found = diagnoses(plan, rankings)
    profiled = [(each, subject) for each in found for subject in each.subjects if subject.runs]
    checks = (_about(d, r.subject) | _check(r.level, r.check) for d in found for r in d.findings)
    return {
        "advice": [
            _about(each, item.subject) | {"position": position} | _advice(plan, item, evidence)
            for each in found
            for position, item in enumerate(each.items, 1)
        ],
        "checks": [*_machine_checks(jobs), *checks],
        "efficiencies": [_about(each, s) | _efficiencies(s) for each, s in profiled],
        "threads": [row for _, subject in profiled for row in _threads(subject)],
        "scaling": list(scaling_rows(rankings)),
    }
