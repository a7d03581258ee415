"""The output of `sacct --json`, as the rows that `sacct --parsable2` would print."""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa

from joulefront.errors import BadInput
from joulefront.schedulers.slurm.history import columns
from joulefront.schedulers.slurm.history.rows import Rows

_PATHS = {
    "JobName": "name",
    "User": "user",
    "Cluster": "cluster",
    "Partition": "partition",
    "ElapsedRaw": "time.elapsed",
    "TimelimitRaw": "time.limit",
    "ConsumedEnergyRaw": "statistics.energy.consumed",
    "NodeList": "nodes",
    "WorkDir": "working_directory",
    "SubmitLine": "submit_line",
}
_DATES = {"Submit": "time.submission", "Start": "time.start", "End": "time.end"}
_HEADINGS = [*_PATHS, *_DATES, "JobID", "State", "TotalCPU", "AllocTRES"]


def _at(value: Any, path: str) -> Any:
    """Newer versions wrap a number in an object, and a state in a list."""
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    if isinstance(value, dict):
        return value.get("number") if value.get("set") and not value.get("infinite") else None
    return value[0] if isinstance(value, list) and value else value


def _row(record: dict[str, Any], job_id: str) -> dict[str, Any]:
    row = {heading: _at(record, path) for heading, path in _PATHS.items()}
    for heading, path in _DATES.items():
        row[heading] = (epoch := _at(record, path)) and datetime.fromtimestamp(epoch).isoformat()
    tres = {
        "/".join(filter(None, (each["type"], each.get("name")))): each["count"]
        for each in (record.get("tres") or {}).get("allocated") or []
    }
    seconds, micro = (
        _at(record, f"time.total.{unit}") or 0 for unit in ("seconds", "microseconds")
    )
    return row | {
        "JobID": job_id,
        "State": _at(record, "state.current") or _at(record, "state"),
        "TotalCPU": f"{seconds + micro / 1e6:.6f}",
        "AllocTRES": ",".join(f"{name}={count}" for name, count in tres.items()),
        "ConsumedEnergyRaw": tres.get("energy") or row["ConsumedEnergyRaw"],
    }


def _job_rows(job: dict[str, Any]) -> Iterator[dict[str, Any]]:
    job_id = str(job["job_id"])
    if (array := _at(job, "array.job_id")) and (task := _at(job, "array.task_id")) is not None:
        job_id = f"{array}_{task}"
    elif leader := _at(job, "het.job_id"):
        job_id = f"{leader}+{_at(job, 'het.job_offset') or 0}"
    yield _row(job, job_id)
    for step in job.get("steps") or []:
        name = _at(step, "step.name")
        yield _row(step, f"{job_id}.{name if name in ('batch', 'extern') else 0}")


def _text(value: object) -> bytes:
    return b"" if value is None else str(value).encode(errors="replace")


def split(text: str, source: str) -> Rows:
    try:
        rows = [row for job in json.loads(text)["jobs"] for row in _job_rows(job)]
    except json.JSONDecodeError as error:
        raise BadInput(f"{source}, line {error.lineno} of its JSON: {error.msg}") from None
    except (KeyError, TypeError, AttributeError, ValueError, OverflowError, RecursionError):
        raise BadInput(f"{source}: this JSON has no `jobs` as `sacct --json` writes them") from None
    found = columns.find(_HEADINGS)
    cells = {
        field: pa.array([_text(row[column.heading]) for row in rows], pa.string())
        for field, column in found.items()
    }
    return Rows(cells, np.ones(len(rows), int), found)
