"""Observers see a launch's output and energy while it runs, and can stop it."""

import codecs
import time
from collections.abc import Callable, Sequence

from joulefront.energy.account import account
from joulefront.energy.marks import WHOLE_LAUNCH, Region
from joulefront.energy.totals import Total, totals
from joulefront.energy.trace import Trace

_LONGEST_LINE = 2**16


class LiveLaunch:
    """A launch as far as it has come."""

    def __init__(self, traces: Callable[[], list[Trace]]) -> None:
        self.elapsed_s = 0.0
        self.new_lines: list[str] = []  # since the last call; a redrawn line comes each time
        self._traces = traces

    def energy(self) -> list[Total]:
        """What the sensors have measured so far. It asks every node, so call it sparingly."""
        traces = self._traces()
        rows = [
            row
            for trace in traces
            for row in account(trace, [Region(WHOLE_LAUNCH, ((trace.start, trace.end),), None)])
        ]
        return totals(rows, [trace.host for trace in traces])


# It is called when output arrives, and ten times a second. It returns why to stop, or None.
Observer = Callable[[LiveLaunch], str | None]


class Watch:
    """Feeds one launch's output to its observers."""

    def __init__(
        self,
        observers: Sequence[Observer],
        traces: Callable[[], list[Trace]],
        stop_ranks: Callable[[], None],
    ) -> None:
        self.reason_to_stop = ""
        self.began, self.stopped_at = time.time(), 0.0  # unix times
        self._stop_ranks = stop_ranks
        self._observers, self._launch = observers, LiveLaunch(traces)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unfinished_line = ""
        self._began = time.monotonic()

    def wants_stop(self, output: bytes) -> bool:
        text = self._unfinished_line + self._decoder.decode(output).replace("\r", "\n")
        *lines, rest = text.split("\n")
        self._unfinished_line = rest[-_LONGEST_LINE:]
        self._launch.new_lines = list(filter(None, lines))
        self._launch.elapsed_s = time.monotonic() - self._began
        reasons = [observer(self._launch) for observer in self._observers]
        self.reason_to_stop = next(filter(None, reasons), "")
        if self.reason_to_stop:
            self.stopped_at = time.time()
            self._stop_ranks()
        return bool(self.reason_to_stop)
