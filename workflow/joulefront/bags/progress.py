"""Shows the progress of a run, with its end estimated afresh from the tasks that have finished."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from joulefront.bags import journal
from joulefront.bags.estimate import Forecast
from joulefront.bags.journal import BagRecord
from joulefront.runner.progress import Display
from joulefront.units import format_duration

_ON_A_TERMINAL_S, _FIRST_IN_A_LOG_S, _LAST_IN_A_LOG_S = 1.0, 5.0, 600.0
_LATE = "; the deadline will probably be missed"

# From the attempts so far, for so many tasks.
Reestimate = Callable[[list[BagRecord], int], Forecast]


def progress(
    attempts: list[BagRecord],
    total: int,
    elapsed_s: float,
    deadline_s: float | None,
    again: Reestimate,
) -> str:
    statuses = {each["task"]: each["status"] for each in attempts}
    failed = sum(status != "ok" for status in statuses.values())
    text = f"{len(statuses) - failed:,} of {total:,} done" + f", {failed:,} failed" * bool(failed)
    if left := total - len(statuses):
        rest = again(attempts, left)
        text += f"; {format_duration(rest.makespan_s)} to go"
        text += f", at most {format_duration(rest.makespan_upper_s)}"
        if deadline_s and elapsed_s + rest.makespan_s > deadline_s:
            text += _LATE
    return text


@contextmanager
def shown(path: Path, total: int, deadline_s: float | None, again: Reestimate) -> Iterator[None]:
    """A thread follows the batch's file of the journal, which another node may be writing."""
    over, start, is_live = threading.Event(), time.monotonic(), sys.stderr.isatty()

    def follow() -> None:
        attempts: list[BagRecord] = []
        offset, pause_s, has_warned = 0, _ON_A_TERMINAL_S if is_live else _FIRST_IN_A_LOG_S, False
        while not over.wait(pause_s):
            began = time.monotonic()
            with path.open("rb") as file:
                file.seek(offset)
                whole, end, _ = file.read().rpartition(b"\n")
            offset += len(whole + end)
            attempts += journal.attempts(journal.parse(whole))
            text = progress(attempts, total, began - start, deadline_s, again)
            if is_live and _LATE in text and not has_warned:  # the bar may have no room for it
                display.say(text)
                has_warned = True
            display.draw(len({each["task"] for each in attempts}), total, text)
            pause_s = _ON_A_TERMINAL_S if is_live else min(2 * pause_s, _LAST_IN_A_LOG_S)
            pause_s = max(pause_s, 100 * (time.monotonic() - began))  # it runs beside the tasks

    with Display(None) as display:
        (thread := threading.Thread(target=follow, daemon=True)).start()
        try:
            yield
        finally:
            over.set()
            thread.join()
