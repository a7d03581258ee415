"""From the journal to the Parquet tables, in one pass."""

import json
import math
from collections.abc import Iterable, Iterator
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import Any

import pyarrow as pa

from joulefront.analysis.ranking import Contest, contests
from joulefront.analysis.rows import case_rows, recommendation_rows
from joulefront.energy.totals import best
from joulefront.energy.trace import Trace, power_series
from joulefront.measure.evidence import gather
from joulefront.measure.judge import Job, Judge, Judged
from joulefront.measure.plan import Plan
from joulefront.store import schemas
from joulefront.store.parquet import Row, write_table, writing

_MOST_POWER_CURVES = 50
_energy_cells = attrgetter(*schemas.ENERGY.names[1:-2])
_total_cells = attrgetter("energy_j", "method", "boundary", "source")
_rank_cells = attrgetter(*schemas.RANKS.names[1:])
_call_cells = attrgetter(*schemas.MPI_CALLS.names[2:])


def build_tables(plan: Plan) -> None:
    folder = plan.study.results / "tables"
    judge = Judge(plan)
    used_jobs: set[str] = set()
    evidence = gather(_written(judge.launches(), folder, used_jobs))
    found = contests(plan, evidence)
    notes = [{"kind": "skipped", "text": text} for text in plan.skipped + judge.notes]
    notes += [{"kind": "journal", "text": text} for text in plan.journal.damage]
    _write_cases(folder / "cases.parquet", plan, case_rows(plan, evidence, found))
    for name, rows in (
        ("recommendations", recommendation_rows(plan, found)),
        ("power", _power_rows(plan, found)),
        ("provenance", _provenance_rows(judge.jobs.values(), used_jobs)),
        ("notes", notes),
    ):
        write_table(folder / f"{name}.parquet", list(rows), schemas.TABLES[name])


def _written(launches: Iterable[Judged], folder: Path, used_jobs: set[str]) -> Iterator[Judged]:
    """Pass the launches on, writing their rows on the way."""
    factors: dict[str, str] = {}
    flags = cache(",".join)
    with (
        writing(folder / "launches.parquet", schemas.LAUNCHES) as add_launch,
        writing(folder / "energy.parquet", schemas.ENERGY) as add_energy,
        writing(folder / "metrics.parquet", schemas.METRICS) as add_metric,
        writing(folder / "ranks.parquet", schemas.RANKS) as add_rank,
        writing(folder / "mpi_calls.parquet", schemas.MPI_CALLS) as add_call,
    ):
        for judged in launches:
            launch_id, entry = judged.launch.launch_id, judged.entry
            if entry.case_id not in factors:
                factors[entry.case_id] = json.dumps(entry.factors)
            add_launch([_launch_row(judged, factors[entry.case_id])])
            add_energy(
                [(launch_id, *_energy_cells(r), flags(r.flags), r.reason) for r in judged.energy]
            )
            add_metric([(launch_id, *metric) for metric in judged.reading.metrics])
            for rank in judged.launch.waits:
                add_rank([(launch_id, *_rank_cells(rank))])
                add_call(
                    [(launch_id, rank.rank, *_call_cells(call)) for call in rank.calls.values()]
                )
            if judged.case:
                used_jobs.add(judged.job.session.session_id)
            yield judged


def _launch_row(judged: Judged, factors: str) -> tuple[Any, ...]:
    """In the order of the schema: a dict for each of a million launches would be slow."""
    launch, entry = judged.launch, judged.entry
    status, reason = judged.verdict
    threads, gpus = entry.factors["threads"], entry.factors["gpus"]
    total = best(judged.whole_totals, uses_gpu=bool(gpus))
    energy = (*_total_cells(total), ",".join(total.flags)) if total else (None,) * 5
    return (
        *(launch.launch_id, entry.program, launch.case_id, launch.fingerprint),
        *(judged.case is not None, judged.job.session.session_id, launch.phase, launch.round),
        *(round(launch.started * 1e6), status, reason or None),
        *(len(launch.hosts), launch.ranks, threads, gpus, factors),
        *(
            ",".join(launch.hosts),
            launch.binding,
            json.dumps(launch.knobs) if launch.knobs else "{}",
        ),
        *(launch.time_s, judged.cpu_s if launch.regions else None, launch.max_rss_bytes),
        *energy,
        launch.warnings + judged.reading.warnings,
    )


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


def _power_rows(plan: Plan, found: list[Contest]) -> Iterator[Row]:
    """The last launch of each recommended case that a sensor saw."""
    choices = [
        (case_id := str(contest.decision.choice.key), contest.evidence[case_id])
        for contest in found
        if contest.decision and contest.decision.choice and not contest.basis.modelled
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


def _provenance_rows(jobs: Iterable[Job], used: set[str]) -> Iterator[Row]:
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
        shared = {"session_id": session.session_id, "current": session.session_id in used}
        for name, value in facts.items():
            yield shared | {"name": name, "value": None if value is None else str(value)}
