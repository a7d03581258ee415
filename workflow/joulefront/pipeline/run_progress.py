"""The progress of a whole run, put together from its jobs' reports in the results folder."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from joulefront.runner.countdown import Countdown, time_left
from joulefront.runner.progress import ProgressReport
from joulefront.units import counted

MOST_FAILURES_SHOWN = 3
_PATIENCE, _PATIENCE_S = 2, 10.0  # for a report that is late; after that the countdown waits


class ComingWork(NamedTuple):
    title: str  # as in "about 5 min left, then the search"
    time_s: float | None = None


@dataclass
class RunningJob:
    """`name` is that of its log, such as `measure-cpu-1-1`."""

    name: str
    title: str  # Snakemake's message, which only the jobs that launch nothing have
    is_submitted: bool
    latest: ProgressReport = field(default_factory=ProgressReport)
    offset: int = 0
    heard: float = 0.0  # by this computer's clock, which the nodes' need not match
    estimated: float = 0.0

    def reports(self, folder: Path, now: float) -> Iterator[ProgressReport]:
        """The new ones. A line that is still being written is left for the next call."""
        try:
            with (folder / self.name).open("rb") as file:
                file.seek(self.offset)
                whole, end, _ = file.read().rpartition(b"\n")
        except OSError:
            return
        self.offset += len(whole + end)
        for line in whole.splitlines():
            with suppress(ValueError):  # a full disk cuts lines
                report: ProgressReport = json.loads(line)
                self.latest |= report
                self.heard = now
                self.estimated = now if "left_s" in report else self.estimated
                yield report

    def left_s(self, now: float) -> float | None:
        """While a launch takes far longer than was expected, the work after it gets no less."""
        if (left_s := self.latest.get("left_s")) is None:
            return None
        if next_s := self.latest.get("next_s"):
            now = min(now, self.heard + _PATIENCE * next_s + _PATIENCE_S)
        left_s -= now - self.estimated
        return left_s if left_s > 0 else None


class RunProgress:
    """`coming` is the work that has not begun, in its order, by the start of its jobs' names."""

    def __init__(self, folder: Path, coming: Mapping[str, ComingWork]) -> None:
        self._folder, self._coming = folder, dict(coming)
        self._jobs: dict[int, RunningJob] = {}
        self._countdown = Countdown()
        self._messages: list[str] = []
        self._failures: set[str] = set()

    @property
    def is_launching(self) -> bool:
        """Whether a job that measures has begun."""
        return any(job.latest and not job.name.startswith("bag-") for job in self._jobs.values())

    def begin(self, number: int, name: str, title: str = "", is_submitted: bool = False) -> None:
        self._jobs[number] = RunningJob(name, title, is_submitted)
        self._coming = {
            key: work for key, work in self._coming.items() if not f"{name}-".startswith(f"{key}-")
        }

    def end(self, number: int, now: float) -> None:
        if job := self._jobs.pop(number, None):
            self._read(job, now)

    def messages(self, now: float) -> list[str]:
        """Read the jobs' new reports, and return what the user is to be told."""
        for job in self._jobs.values():
            self._read(job, now)
        messages, self._messages = self._messages, []
        return messages

    def _read(self, job: RunningJob, now: float) -> None:
        for report in job.reports(self._folder, now):
            if message := report.get("message"):
                self._messages.append(message)
            if (failure := report.get("failure")) and failure not in self._failures:
                self._failures.add(failure)
                if len(self._failures) <= MOST_FAILURES_SHOWN:
                    self._messages.append(failure)
                elif len(self._failures) == MOST_FAILURES_SHOWN + 1:
                    self._messages.append("More launches have failed. The report will list them.")

    def status(self, now: float) -> tuple[str, str, float | None]:
        """The time left, what is being done, and the share that is done."""
        launching = [job for job in self._jobs.values() if not job.title]
        queued = sum(job.is_submitted and not job.latest for job in launching)
        running = [job for job in launching if job.latest]
        if not running:
            self._countdown.update(now, None)
            titles = (job.title or "Starting" for job in self._jobs.values())
            doing = f"{counted(queued, 'job')} in the queue" if queued else next(titles, "Working")
            return "", doing, None
        # Jobs on a cluster run at once, so the last to end sets the time.
        times = [job.left_s(now) for job in running]
        last = running[times.index(max(times, key=lambda left_s: left_s or 0))]
        estimate_s = None if None in times else last.left_s(now)
        later = [last.latest.get("then", ""), "the queued jobs" * bool(queued)]
        later += [work.title for work in self._coming.values() if work.time_s is None]
        if estimate_s:
            estimate_s += sum(work.time_s or 0 for work in self._coming.values())
        left_s = self._countdown.update(now, estimate_s)
        when = time_left(left_s, last.latest.get("is_bound", False), next(filter(None, later), ""))
        doing = last.latest.get("doing", "")
        if len(launching) > 1:
            waiting = f", {queued} in the queue" * bool(queued)
            doing = f"{counted(len(running), 'job')} running{waiting} | {doing}"
        return when, doing, self._countdown.share_done
