"""Where the launches ran."""

from collections.abc import Iterator

from joulefront.report import words
from joulefront.report.blocks import MOST_ROWS, Block, Table, at_most
from joulefront.report.results import Results


def blocks(results: Results) -> Iterator[Block]:
    facts, left_out = at_most(MOST_ROWS, list(results.facts.items()), "facts", "provenance")
    if not facts:
        return
    yield "As each measuring job recorded it. A fact has several values where the jobs differ."
    yield from left_out
    rows = [
        [name, words.listed([_shown(name, value) for value in values])] for name, values in facts
    ]
    yield Table(("Fact", "Value"), rows)


def _shown(name: str, value: str) -> str:
    is_size = name.endswith("_bytes") and value.isdecimal()
    return f"{int(value):,} ({words.format_bytes(int(value))})" if is_size else value
