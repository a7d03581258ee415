"""From the journal to the Parquet tables, in one pass."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from joulefront.cases.plan import Plan
from joulefront.decision.evaluation import EvaluatedSession, Evaluator
from joulefront.decision.evidence import gather
from joulefront.decision.ranking import RankingGroup, rankings
from joulefront.diagnosis.rows import diagnosis_tables
from joulefront.energy.calibration import save_rest_readings
from joulefront.energy.trace import Trace, power_series
from joulefront.store import schemas
from joulefront.store.parquet import Row, write_table
from joulefront.store.tables import SCHEMAS
from joulefront.tables.launch_tables import tabulating
from joulefront.tables.rows import case_rows, recommendation_rows
from joulefront.tables.search_rows import probe_rows

_MOST_POWER_CURVES = 50


def build_tables(plan: Plan) -> None:
    folder = plan.study.results / "tables"
    evaluator = Evaluator(plan)
    with tabulating(evaluator, plan.journal, folder) as launches:
        evidence = gather(launches)
        found, jobs = rankings(plan, evidence), evaluator.jobs.values()
        notes = [{"kind": "skipped", "text": text} for text in plan.skipped + evaluator.notes]
        notes += [{"kind": "journal", "text": text} for text in plan.journal.damage]
        _write_cases(folder / "cases.parquet", plan, case_rows(plan, evidence, found))
        tables: dict[str, Iterable[Row]] = {
            "recommendations": recommendation_rows(plan, found),
            "power": _power_rows(plan, found),
            "probes": probe_rows(found),
            "provenance": _provenance_rows(jobs),
            "notes": notes,
            "scope": [_scope(plan)],
            **diagnosis_tables(plan, found, evidence, jobs),
        }
        for name, rows in tables.items():
            write_table(folder / f"{name}.parquet", list(rows), SCHEMAS[name])
    _keep_rest_readings(evaluator)


def _keep_rest_readings(evaluator: Evaluator) -> None:
    """For later studies on such nodes. Only now are Slurm's figures and a meter's log at hand."""
    for node_type, readings in evaluator.readings.items():
        with suppress(OSError):  # a full cache must not end a study
            save_rest_readings(node_type, readings.rests, readings.sessions)


def _scope(plan: Plan) -> Row:
    study = plan.study
    asked = {"benchmarks": study.benchmarks.chosen(), "literature": study.literature}
    return {name: bool(value) for name, value in (asked | {"claims": study.claims}).items()}


def _write_cases(path: Path, plan: Plan, rows: list[Row]) -> None:
    """Each further factor gets a column, as `factor_NAME` where its own name is taken."""
    fields: dict[str, pa.Field] = {}
    for row in rows:
        case = plan.cases[row["case_id"]]
        for name in [name for name in case.factors if name not in vars(case.layout)]:
            key = f"factor_{name}" if name in schemas.CASES.names else name
            if key not in fields:
                fields[key] = pa.field(key, schemas.REAL if name in case.knobs else schemas.TEXT)
            row[key] = case.factors[name]
    write_table(path, rows, pa.schema([*schemas.CASES, *fields.values()]))


def _power_rows(plan: Plan, found: list[RankingGroup]) -> Iterator[Row]:
    """The power curves and regions of each recommended case's last launch, if it was measured."""
    choices = [
        (case.case_id, ranking.evidence[case.case_id])
        for ranking in found
        if ranking.decision and ranking.decision.choice
        for case in [plan.cases[str(ranking.decision.choice.key)]]
        if not ranking.basis_of(case).modelled
    ]
    for case_id, own in choices[:_MOST_POWER_CURVES]:
        if not (raw := plan.journal.raw(own.job.session.session_id, own.last_raw)):
            continue
        shared = {"launch_id": own.last_launch_id, "case_id": case_id}
        # Each host has its own clock, and its first region is the whole launch.
        zero = {host: regions[0]["intervals"][0][0] for host, regions in raw["regions"].items()}
        for trace in map(Trace.from_json, raw["traces"]):
            for name, curve in power_series(trace).items():
                sensor = shared | {"host": trace.host, "kind": "sensor", "name": name}
                for time, watts in zip(*curve, strict=True):
                    known = None if math.isnan(watts) else watts
                    yield sensor | {"time_s": time - zero[trace.host], "power_w": known}
        for host, regions in raw["regions"].items():
            for region in regions:
                phase = shared | {"host": host, "kind": "region", "name": region["name"]}
                for start, end in region["intervals"]:
                    yield phase | {"time_s": start - zero[host], "end_s": end - zero[host]}


def _provenance_rows(jobs: Iterable[EvaluatedSession]) -> Iterator[Row]:
    for job in jobs:
        session = job.session
        facts = {
            "allocation": session.allocation,
            **session.node,
            **session.provenance,
            "model": job.model.assumptions,
            **{f"sensor.{s['source']}": f"{s['state']}: {s['reason']}" for s in session.sensors},
            **{f"idle_w.{boundary}": f"{watts:.4g}" for boundary, watts in job.idle_w.items()},
        }
        shared = {"session_id": session.session_id, "current": job.is_current}
        for name, value in facts.items():
            yield shared | {"name": name, "value": None if value is None else str(value)}
