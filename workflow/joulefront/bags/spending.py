"""What a bag has used of its deadline, of its energy budget and of its study's node-hours."""

import math
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from joulefront.cases.history import History
from joulefront.errors import JoulefrontError
from joulefront.store import bag_usage
from joulefront.store.bag_usage import Usage
from joulefront.store.journal import Journal

OUT_OF_BUDGET = "the budget ran out. Finished tasks are kept: raise it to go on"
_SHORTEST_PAUSE_S, _LONGEST_PAUSE_S = 1.0, 60.0
_STOPPING_S = 10.0  # to end the tasks, and to restore the knobs


class OutOfBudget(JoulefrontError):
    """The bag was stopped, because its study has no node-hours left."""


class _TimeIsUp(BaseException):
    """It unwinds as Ctrl-C does, which ends the tasks that are running."""


@dataclass(frozen=True)
class Spent:
    """The time and energy of a bag's planning and runs, since it was last run to its end."""

    time_s: float = 0
    energy_j: float = 0
    is_resumed: bool = False  # a run began, and did not end
    node_s: float = 0  # by the whole study, ever; known only under a budget

    @classmethod
    def of(cls, calls: Sequence[Usage], node_s: float = 0) -> "Spent":
        ends = [place for place, each in enumerate(calls, 1) if each.ending == "finished"]
        calls = calls[max(ends, default=0) :]
        time_s, energy_j = sum(c.time_s for c in calls), sum(c.energy_j for c in calls)
        return cls(time_s, energy_j, any(each.has_run for each in calls), node_s)


NOTHING = Spent()


@dataclass(frozen=True)
class StudyBudget:
    """Under a budget bags run last, and in turn, so each may have all that is left."""

    results: Path
    node_s: float

    def spent_node_s(self) -> float:
        sizes = tuple(
            (path.absolute(), path.stat().st_size) for path in Journal(self.results).files()
        )
        return _measuring_node_s(self.results, sizes) + bag_usage.node_seconds(self.results)


@lru_cache(maxsize=1)
def _measuring_node_s(results: Path, _journal_sizes: object) -> float:
    return sum(History.read(Journal(results)).node_seconds.values())


class Meter:
    """Keeps the record of one call up to date."""

    def __init__(self, folder: Path, nodes: int, started: float) -> None:
        self.usage, self._folder = Usage(started, nodes), folder
        self._zero = time.monotonic() - (time.time() - started)
        self._energy_j, self._watts, self._since_s = 0.0, 0.0, 0.0
        self._writing = threading.Lock()

    def _now_s(self) -> float:
        return time.monotonic() - self._zero

    def add_energy(self, energy_j: float) -> None:
        """That of a batch which has ended, in place of any that was assumed for it."""
        self._energy_j, self._watts = self._energy_j + energy_j, 0.0

    def assume_power(self, watts: float) -> None:
        """For a batch that begins, since one that is interrupted has no figure."""
        self._since_s, self._watts = self._now_s(), watts

    def save(self) -> None:
        with self._writing:
            self.usage.time_s = now_s = self._now_s()
            self.usage.energy_j = self._energy_j + self._watts * (now_s - self._since_s)
            bag_usage.append(self._folder, self.usage)

    @contextmanager
    def running(self, paid_s: float) -> Iterator[None]:
        """Raises `OutOfBudget` in time for the call to end within `paid_s` of its start."""
        over = threading.Event()

        def keep_saving() -> None:
            while not over.wait(min(max(self._now_s() / 50, _SHORTEST_PAUSE_S), _LONGEST_PAUSE_S)):
                with suppress(OSError):  # a full disk is for the tasks' own records to report
                    self.save()

        (thread := threading.Thread(target=keep_saving, daemon=True)).start()
        try:
            with _alarm(max(paid_s - _STOPPING_S, 0.8 * paid_s) - self._now_s()):
                yield
        except _TimeIsUp:
            self.usage.ending = "out of budget"
            raise OutOfBudget(OUT_OF_BUDGET) from None
        finally:
            over.set()
            thread.join()
            with suppress(OSError):
                self.save()


@contextmanager
def _alarm(seconds: float) -> Iterator[None]:
    def ring(*_: object) -> None:
        raise _TimeIsUp

    if seconds <= 0:
        ring()
    with ExitStack() as stack:
        if math.isfinite(seconds):
            stack.callback(signal.signal, signal.SIGALRM, signal.signal(signal.SIGALRM, ring))
            stack.callback(signal.setitimer, signal.ITIMER_REAL, 0)
            signal.setitimer(signal.ITIMER_REAL, min(seconds, 2**31 - 1))
        yield
