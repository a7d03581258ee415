"""The tables that grow with the launches. They are made by the column, in batches, to be quick."""

import json
import multiprocessing
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import islice
from operator import attrgetter
from pathlib import Path
from typing import Any

from joulefront.decision.evaluation import EvaluatedLaunch, Evaluator
from joulefront.errors import JoulefrontError
from joulefront.machine.topology import usable_cores
from joulefront.store import schemas
from joulefront.store.journal import Journal
from joulefront.store.parquet import Columns, writing

LARGE_BYTES = 50 * 2**20
_BATCH = 100  # so many launches still fit in the processor's cache

_joined = cache(",".join)


def _fields(items: Sequence[Any], *names: str) -> Columns:
    return {name: list(map(attrgetter(name), items)) for name in names}


def _launches(batch: list[EvaluatedLaunch]) -> Columns:
    launches, entries = [each.launch for each in batch], [each.entry for each in batch]
    totals = [each.quoted for each in batch]
    return {
        **_fields(launches, "launch_id", "case_id", "fingerprint", "phase", "round", "ranks"),
        **_fields(launches, "binding", "time_s", "max_rss_bytes"),
        **_fields(entries, "program"),
        "current": [each.case is not None for each in batch],
        "session_id": [each.job.session.session_id for each in batch],
        "started": [round(launch.started * 1e6) for launch in launches],
        "status": [each.verdict[0] for each in batch],
        "reason": [each.verdict[1] or None for each in batch],
        "nodes": [len(launch.hosts) for launch in launches],
        "threads": [entry.factors["threads"] for entry in entries],
        "gpus": [entry.factors["gpus"] for entry in entries],
        "factors": [entry.factors_json for entry in entries],
        "hosts": [",".join(launch.hosts) for launch in launches],
        "knobs": [json.dumps(launch.knobs) if launch.knobs else "{}" for launch in launches],
        "cpu_s": [each.cpu_s if each.launch.regions else None for each in batch],
        "energy_j": [total and total.energy_j for total in totals],
        "energy_method": [total and total.method for total in totals],
        "energy_boundary": [total and total.boundary for total in totals],
        "energy_source": [total and total.source for total in totals],
        "energy_flags": [total and _joined(total.flags) for total in totals],
        "warnings": [each.launch.warnings + each.reading.warnings for each in batch],
    }


def _energy(batch: list[EvaluatedLaunch]) -> Columns:
    rows = [row for each in batch for row in each.energy]
    return {
        "launch_id": [each.launch.launch_id for each in batch for _ in each.energy],
        **_fields(rows, *(name for name in schemas.ENERGY.names[1:] if name != "flags")),
        "flags": [_joined(row.flags) for row in rows],
    }


def _metrics(batch: list[EvaluatedLaunch]) -> Columns:
    rows = [(each.launch.launch_id, *metric) for each in batch for metric in each.reading.metrics]
    return {name: [row[place] for row in rows] for place, name in enumerate(schemas.METRICS.names)}


def _ranks(batch: list[EvaluatedLaunch]) -> Columns:
    ranks = [rank for each in batch for rank in each.launch.waits]
    ids = [each.launch.launch_id for each in batch for _ in each.launch.waits]
    return {"launch_id": ids, **_fields(ranks, *schemas.RANKS.names[1:])}


def _mpi_calls(batch: list[EvaluatedLaunch]) -> Columns:
    rows = [
        (each.launch.launch_id, rank.rank, call)
        for each in batch
        for rank in each.launch.waits
        for call in rank.calls.values()
    ]
    return {
        "launch_id": [launch_id for launch_id, _, _ in rows],
        "rank": [rank for _, rank, _ in rows],
        **_fields([call for _, _, call in rows], *schemas.MPI_CALLS.names[2:]),
    }


_TABLES: dict[str, Callable[[list[EvaluatedLaunch]], Columns]] = {
    "launches": _launches,
    "energy": _energy,
    "metrics": _metrics,
    "ranks": _ranks,
    "mpi_calls": _mpi_calls,
}


def _written(launches: Iterable[EvaluatedLaunch], folder: Path) -> Iterator[EvaluatedLaunch]:
    stream = iter(launches)
    with ExitStack() as files:
        add = {
            name: files.enter_context(writing(folder / f"{name}.parquet", schemas.TABLES[name]))
            for name in _TABLES
        }
        while batch := list(islice(stream, _BATCH)):
            for name, columns in _TABLES.items():
                add[name](columns(batch))
            yield from batch


@contextmanager
def tabulating(
    evaluator: Evaluator, journal: Journal, folder: Path
) -> Iterator[Iterator[EvaluatedLaunch]]:
    """Yield the launches. Their tables are written by the time that the block ends.

    For a large journal a second process reads it too, and writes them meanwhile.
    """
    if sum(path.stat().st_size for path in journal.files()) < LARGE_BYTES or usable_cores() == 1:
        yield _written(evaluator.launches(), folder)
        return

    def write() -> None:
        deque(_written(evaluator.launches(), folder), maxlen=0)

    writer = multiprocessing.get_context("fork").Process(target=write, daemon=True)
    writer.start()
    yield evaluator.launches()
    writer.join()
    if writer.exitcode:
        raise JoulefrontError(f"the launches' tables could not be written to {folder}")
