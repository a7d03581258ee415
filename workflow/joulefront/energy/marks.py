"""Named regions of a launch.

A program appends `begin NAME UNIX_TIME [CPU_SECONDS]` and `end NAME ...` lines to the file that
$JOULEFRONT_MARKS names. Any language can do that, and without the variable nothing is written.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

VARIABLE = "JOULEFRONT_MARKS"
WHOLE_LAUNCH = "launch"
TIMED = "timed"  # cases are ranked on this region where a program marks it


def _mark(edge: str, name: str) -> None:
    if path := os.environ.get(VARIABLE):
        with Path(path).open("a") as file:
            file.write(f"{edge} {name} {time.time():.6f} {time.process_time():.6f}\n")


@contextmanager
def region(name: str = TIMED) -> Iterator[None]:
    """Mark the enclosed work. `name` is one word; every rank should mark it."""
    _mark("begin", name)
    yield
    _mark("end", name)
