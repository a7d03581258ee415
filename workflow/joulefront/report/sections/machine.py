"""The kinds of node that the launches ran on, and what measured their energy."""

from collections import Counter
from collections.abc import Iterator

from joulefront.energy.sensors.base import OK
from joulefront.report import words
from joulefront.report.blocks import Block, first_rows
from joulefront.report.results import Results
from joulefront.store.rows import grouped
from joulefront.units import counted

Facts = dict[str, str]  # of one measuring job

_WORKING = f"{OK}: "


def blocks(results: Results) -> Iterator[Block]:
    by_job = grouped(results.current_facts, lambda row: row["session_id"]).values()
    jobs = [{row["name"]: row["value"] for row in rows} for rows in by_job]
    kinds = grouped(jobs, lambda job: (job.get("cpu_model"), job.get("gpu_models")))
    headings = "Processor", "One node", "GPUs", "Most nodes", "Energy sensors", "Idle power"
    rows = map(_row, kinds.values())
    yield from first_rows(headings, rows, "kinds of node", "provenance", note_last=True)
    mpis = [name for key, names in results.facts.items() if key[:4] == "mpi." for name in names]
    software = {
        "MPI": mpis,
        "Compiler": results.facts.get("compiler"),
        "System": results.facts.get("system"),
        "Clock governor": results.facts.get("governor"),
    }
    if listed := [f"{name}: {words.listed(found)}." for name, found in software.items() if found]:
        yield " ".join(listed)


def _named(job: Facts, prefix: str) -> Facts:
    return {name.removeprefix(prefix): v for name, v in job.items() if name.startswith(prefix)}


def _row(jobs: list[Facts]) -> list[str]:
    job = jobs[-1]
    count = {name: int(value) for name, value in job.items() if value.isdecimal()}
    node = [counted(count[f"{noun}s"], noun) for noun in ("socket", "core") if f"{noun}s" in count]
    sizes = {"memory_bytes": "of memory", "last_level_cache_bytes": "of last-level cache"}
    node += [f"{words.format_bytes(count[n])} {what}" for n, what in sizes.items() if n in count]
    cards = Counter(filter(None, job.get("gpu_models", "").split(", ")))
    sensors = [name for name, state in _named(job, "sensor.").items() if state.startswith(_WORKING)]
    return [
        job.get("cpu_model", "unknown"),
        ", ".join(node),
        ", ".join(f"{n} \N{MULTIPLICATION SIGN} {name}" for name, n in cards.items()),
        f"{max(each.get('host', '').count(',') + 1 for each in jobs):,}",
        ", ".join(sensors) or "none on the node",
        ", ".join(f"{watts} W ({part})" for part, watts in _named(job, "idle_w.").items()),
    ]
