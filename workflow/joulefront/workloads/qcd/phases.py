"""Where this process's time goes. A back end adds to `SECONDS` as it works."""

from collections.abc import Callable
from time import perf_counter
from typing import Any

# Those of the compiled kernels, then those of MPI.
COMPUTING = ("interior", "surface", "packing", "vectors", "forces", "smearing", "links")
WAITING = ("halo_wait", "reductions")
REST = "python"

PHASES = COMPUTING + WAITING
SECONDS = dict.fromkeys(PHASES, 0.0)


def clocked(phase: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        start = perf_counter()
        value = function(*arguments)
        SECONDS[phase] += perf_counter() - start
        return value

    return call


class Stopwatch:
    def __init__(self) -> None:
        self._before = dict(SECONDS)
        self._start = perf_counter()

    def read(self) -> dict[str, float]:
        """The seconds of each phase so far. They add up to the time that has passed."""
        passed = perf_counter() - self._start
        seconds = {phase: SECONDS[phase] - before for phase, before in self._before.items()}
        return seconds | {REST: passed - sum(seconds.values())}
