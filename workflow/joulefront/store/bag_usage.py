"""For how long a bag has held nodes. The file is apart from its batches, which may be huge."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from joulefront.store.lines import whole_records


class Usage(msgspec.Struct, tag="usage", tag_field="kind"):
    """One call that held nodes. It appends this again and again, so that a kill loses little."""

    started: float  # unix time
    nodes: int
    time_s: float = 0
    energy_j: float = 0
    has_run: bool = False  # it got beyond the planning
    ending: Literal["", "finished", "out of budget"] = ""


def path(bag: Path) -> Path:
    return bag / "journal/usage.jsonl"


def append(bag: Path, usage: Usage) -> None:
    with path(bag).open("ab") as file:
        file.write(msgspec.json.encode(usage) + b"\n")


def _decode(line: bytes) -> Usage:
    try:
        return msgspec.json.decode(line, type=Usage)
    except msgspec.DecodeError:
        raise ValueError("not a record of usage") from None


def read(bag: Path) -> list[Usage]:
    """The last record of each call, in their order."""
    lines = []
    with suppress(FileNotFoundError, NotADirectoryError):
        lines = path(bag).read_bytes().splitlines()
    return list({each.started: each for each in whole_records(lines, _decode)}.values())


def node_seconds(results: Path) -> float:
    """Of all the bags that a results folder has had."""
    return sum(each.nodes * each.time_s for bag in results.glob("bags/*") for each in read(bag))
