"""The lines that a program printed instead of progress, for the message that says so."""

import math
import re
from typing import NamedTuple

_NUMBER = re.compile(r"[-+]?\d[\d.]*(?:[eEdD][-+]?\d+)?")
_KEPT, _SHOWN, _READ_AT_ONCE, _WIDTH = 200, 6, 60, 200


class _Kind(NamedTuple):
    line: str
    lines: int
    first_s: float
    last_s: float
    seconds: int  # in how many different seconds it came


class LinesSeen:
    """The last kinds of line. Lines that differ only in their numbers are of one kind."""

    def __init__(self) -> None:
        self._kinds: dict[str, _Kind] = {}

    def add(self, lines: list[str], now_s: float | None = None) -> None:
        """Without a time, the lines do not count as repeating."""
        for line in lines[-_READ_AT_ONCE:]:
            if key := "".join(_NUMBER.sub("0", line[:_WIDTH]).split()):
                _, count, first_s, last_s, seconds = self._kinds.pop(
                    key, ("", 0, math.inf, -math.inf, 0)
                )
                if now_s is not None and now_s - last_s >= 1:
                    first_s, last_s, seconds = min(first_s, now_s), now_s, seconds + 1
                self._kinds[key] = _Kind(line[:_WIDTH], count + 1, first_s, last_s, seconds)
        for key in list(self._kinds)[:-_KEPT]:
            del self._kinds[key]

    def last(self) -> list[str]:
        """The kinds that came most often, since a progress line is one of them, and the last."""
        kinds = list(self._kinds.values())
        common = sorted(kinds[:-1], key=lambda kind: kind.lines)[1 - _SHOWN :]
        return [
            "".join(sign if sign.isprintable() else " " for sign in kind.line).rstrip()
            for kind in kinds
            if kind in common or kind is kinds[-1]
        ]

    def has_repeated_for(self, seconds: float) -> bool:
        return any(
            kind.seconds >= 5 and kind.last_s - kind.first_s > seconds
            for kind in self._kinds.values()
        )
