"""Reads the lines of a journal that a kill, a crash or a full disk may have damaged."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import TypeVar

Decoded = TypeVar("Decoded")


def whole_records(
    lines: Iterable[bytes],
    decode: Callable[[bytes], Decoded],
    on_damage: Callable[[int, bytes], None] | None = None,
) -> Iterator[Decoded]:
    """`decode` raises ValueError for a damaged line, and `on_damage` gets it with its number."""
    for number, line in enumerate(lines, start=1):
        try:
            yield decode(line)
        except ValueError:
            if on_damage:
                on_damage(number, line)
            # A whole record may follow one that lost its end, or the zeros that a crash leaves.
            for start in re.finditer(b'{"kind": ?"', line):
                with suppress(ValueError):
                    yield decode(line[start.start() :])
                    break
