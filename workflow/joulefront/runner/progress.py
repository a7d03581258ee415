"""How a job tells of its progress: to the run that started it, or else on its own standard error.

`joulefront run` names a folder of the results in VARIABLE. Each job appends its reports to a file
there, one JSON object a line, since nothing else reaches the login node from a compute node.
"""

import json
import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import ClassVar, Self, TypedDict

from joulefront.runner.countdown import Countdown, time_left
from joulefront.runner.status_line import StatusLine
from joulefront.search.strategy import Remaining

VARIABLE = "JOULEFRONT_PROGRESS"


class ProgressReport(TypedDict, total=False):
    """A key that is left out keeps its earlier value."""

    doing: str
    left_s: float | None
    is_bound: bool  # the work may well take less than `left_s`
    then: str  # the job's later work, which `left_s` does not cover
    next_s: float  # when the next report is expected; 0 if that is unknown
    message: str  # for the user to read
    failure: str  # likewise, but only the first few of a run are shown


class Display:
    """A job reports only between launches, so that it does not disturb them."""

    _reports: ClassVar[Path | None] = None

    @classmethod
    def report_to_run(cls, job: str) -> None:
        """Report under this name from now on, if `joulefront run` shows this job's progress."""
        if folder := os.environ.pop(VARIABLE, ""):
            cls._reports = Path(folder, job)
            cls._send({"doing": "Starting"})

    @classmethod
    def _send(cls, report: ProgressReport) -> bool:
        """Returns whether the run can read it. A full disk is not the display's to complain of."""
        if cls._reports:
            with suppress(OSError):
                with cls._reports.open("a", encoding="utf-8") as file:
                    file.write(json.dumps(report) + "\n")
                return True
        return False

    def __init__(self, log: Path | None) -> None:
        self._log = log
        self._line = StatusLine(sys.stderr)
        self._countdown = Countdown()
        self._latest: ProgressReport = {}
        self._ends: float | None = None
        self.is_live = self._line.is_live and not self._reports

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._line.clear()

    def show(self, doing: str, left: Remaining | None = None, next_s: float = 0.0) -> None:
        """Without `left`, the earlier estimate goes on counting down."""
        report: ProgressReport = {"doing": doing, "next_s": next_s}
        if left:
            report |= {"left_s": left.time_s, "is_bound": left.is_bound, "then": left.then}
        if self._reports:
            self._send(report)
            return
        now = time.monotonic()
        self._latest |= report
        if left:
            self._ends = None if left.time_s is None else now + left.time_s
        left_s = self._countdown.update(now, self._ends and self._ends - now)
        when = time_left(left_s, self._latest.get("is_bound", False), self._latest.get("then", ""))
        self._line.show(when, doing, self._countdown.share_done)

    def note(self, text: str) -> None:
        """Something that only the log needs to keep."""
        self.log(text)
        if not self._reports:
            self._line.say(text)

    def say(self, text: str) -> None:
        self.log(text)
        if not self._send({"message": text}):
            self._line.say(text)

    def fail(self, text: str) -> None:
        """Tell of a case that has failed."""
        self.log(text)
        if not self._send({"failure": text}):
            self._line.say(text)

    def log(self, text: str) -> None:
        if self._log:
            with self._log.open("a", encoding="utf-8") as file:
                print(time.strftime("%F %T"), text.strip(), file=file)
