"""File locks that keep other work away from a measurement. They die with their process."""

import fcntl
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from joulefront.files import private_temp_folder


@contextmanager
def machine(*, alone: bool) -> Iterator[None]:
    """Measuring holds this computer `alone`; building and plotting share it."""
    mode = fcntl.LOCK_EX if alone else fcntl.LOCK_SH
    with (private_temp_folder() / "machine.lock").open("a") as file:
        try:
            fcntl.flock(file, mode | fcntl.LOCK_NB)
        except BlockingIOError:
            print("Waiting for another joulefront job on this computer to end.", file=sys.stderr)
            fcntl.flock(file, mode)
        yield
