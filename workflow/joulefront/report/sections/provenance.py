"""Every recorded fact about where and when the launches ran."""

from collections.abc import Iterator

from joulefront.report import words
from joulefront.report.blocks import Block, first_rows
from joulefront.report.results import Results
from joulefront.units import counted

_MOST_HOSTS = 4


def blocks(results: Results) -> Iterator[Block]:
    if not (facts := results.facts.items()):
        return
    yield (
        f"{_launches(results)}These are the facts as each measuring job recorded them. A fact has "
        "several values where the jobs differ."
    )
    rows = ([name, words.listed([_shown(name, v) for v in values])] for name, values in facts)
    yield from first_rows(("Fact", "Value"), rows, "facts", "provenance")


def _launches(results: Results) -> str:
    launches = results.frame("launches", "current", "started", "session_id", "phase")
    launches = launches[launches.current & launches.started.notna()]
    if launches.empty:
        return ""
    first, last = (f"{end:%Y-%m-%d %H:%M}" for end in launches.started.agg(["min", "max"]))
    noun = "probe" if (launches.phase != "build").all() and _has_probes(results) else "launch"
    count, jobs = counted(len(launches), noun), counted(launches.session_id.nunique(), "job")
    return f"The study has {count} in {jobs}, from {first} to {last} UTC. "


def _has_probes(results: Results) -> bool:
    return all(case["full_steps"] for case in results.rows("cases"))


def _shown(name: str, value: str) -> str:
    if name == "host":
        return words.listed(value.split(","), _MOST_HOSTS).replace(";", ",")
    is_size = name.endswith("_bytes") and value.isdecimal()
    return f"{int(value):,} ({words.format_bytes(int(value))})" if is_size else value
