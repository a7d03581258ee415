"""Shows the progress of a run, with its end estimated afresh from the tasks that have finished."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from joulefront.bags import journal
from joulefront.bags.estimate import Forecast
from joulefront.bags.journal import BagRecord
from joulefront.runner.progress import Display
from joulefront.search.strategy import Remaining

_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 1.0, 15.0
_LATE = "; the deadline will probably be missed"

# From the attempts so far, for so many tasks.
Reestimate = Callable[[list[BagRecord], int], Forecast]


def progress(
    attempts: list[BagRecord],
    total: int,
    elapsed_s: float,
    deadline_s: float | None,
    again: Reestimate,
) -> tuple[str, float | None]:
    """How the tasks stand, and the seconds to go."""
    statuses = {each["task"]: each["status"] for each in attempts}
    failed = sum(status != "ok" for status in statuses.values())
    text = f"{len(statuses) - failed:,} of {total:,} done" + f", {failed:,} failed" * bool(failed)
    if not (left := total - len(statuses)):
        return text, None
    rest = again(attempts, left)
    if deadline_s is not None and elapsed_s + rest.makespan_s > deadline_s:
        text += _LATE
    return text, rest.makespan_s


@contextmanager
def shown(path: Path, total: int, deadline_s: float | None, again: Reestimate) -> Iterator[None]:
    """A thread follows the batch's file of the journal, which another node may be writing."""
    over, start = threading.Event(), time.monotonic()

    def follow() -> None:
        attempts: list[BagRecord] = []
        offset, pause_s, has_warned = 0, _FIRST_PAUSE_S, False
        while not over.wait(pause_s):
            began = time.monotonic()
            with path.open("rb") as file:
                file.seek(offset)
                whole, end, _ = file.read().rpartition(b"\n")
            offset += len(whole + end)
            attempts += journal.attempts(journal.parse(whole))
            text, left_s = progress(attempts, total, began - start, deadline_s, again)
            if _LATE in text and not has_warned:  # the line of progress may have no room for it
                display.say(text)
                has_warned = True
            display.show(text, Remaining(left_s))
            pause_s = _FIRST_PAUSE_S if display.is_live else min(2 * pause_s, _LONGEST_PAUSE_S)
            pause_s = max(pause_s, 100 * (time.monotonic() - began))  # it runs beside the tasks

    with Display(None) as display:
        (thread := threading.Thread(target=follow, daemon=True)).start()
        try:
            yield
        finally:
            over.set()
            thread.join()
