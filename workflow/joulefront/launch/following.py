"""The observer of a probe: it follows the progress, and stops the launch once enough is seen."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from joulefront import secrets
from joulefront.config.progress import Progress
from joulefront.launch.observers import LiveLaunch
from joulefront.launch.progress import Curve, ProgressFollower
from joulefront.store.records import Progressed
from joulefront.units import format_duration

NO_PROGRESS = "no progress was seen"
_STALL = 20  # a launch hangs if a line is this many times later than any before it
# Judging a curve takes a core from the ranks for a moment, so it is done ever more rarely.
_LEAST_PAUSE_S, _PAUSE_SHARE = 0.1, 0.01


@dataclass(frozen=True)
class Following:
    """How a launch is followed."""

    progress: Progress
    steps: int  # of the full run
    patience_s: float  # for the first progress line
    is_patient: bool  # even with lines that keep coming, and that the pattern misses
    most_s: float  # after this long it is stopped with what it has shown, if that is anything
    reason_to_stop: Callable[[Curve], str | None]
    steady_from: Callable[[Curve], int]


class ProbeObserver:
    """Make one just before the launch, whose working directory is `folder`."""

    def __init__(self, following: Following, folder: Path) -> None:
        self._following = following
        self._follower = ProgressFollower(following.progress, folder, following.steps)
        self._step: float | None = None
        self._moved_s = self._longest_gap_s = self._next_s = self._elapsed_s = 0.0
        self.timeout = ""  # why it gave the launch up

    def __call__(self, live: LiveLaunch) -> str | None:
        now_s = self._elapsed_s = live.elapsed_s
        self._follower.update(live.new_lines, now_s)
        if now_s < self._next_s:
            return None
        if now_s > self._following.most_s and len(self._follower.curve().steps) > 1:
            return "the job's time or the budget was used up"
        if (step := self._follower.step) == self._step:
            self.timeout = self._why_stalled(now_s - self._moved_s)
            return self.timeout
        if self._step is not None:
            self._longest_gap_s = max(self._longest_gap_s, now_s - self._moved_s)
        self._step, self._moved_s = step, now_s
        self._next_s = now_s + max(_LEAST_PAUSE_S, _PAUSE_SHARE * now_s)
        return self._following.reason_to_stop(self._follower.curve())

    def _why_stalled(self, quiet_s: float) -> str:
        following = self._following
        is_overdue = quiet_s > max(following.patience_s, _STALL * self._longest_gap_s)
        is_missed = not following.is_patient and self._follower.repeats_other_lines()
        if not (is_overdue or is_missed):
            return ""
        cure = "If it needs longer, give a `timeout`"
        if self._step is None:
            return self.no_progress(f"in {format_duration(quiet_s)}", cure)
        return f"it stood at step {self._step:,.0f} for {format_duration(quiet_s)}. {cure}"

    def no_progress(self, when: str, cure: str = "") -> str:
        progress = self._following.progress
        lines = "; ".join(repr(secrets.blank(line)[:100]) for line in self._follower.last_lines())
        where = progress.file or "its output"
        seen = f"These lines came: {lines}" if lines else "No line came"
        if progress.files and not lines:
            seen += ". If it is written in large blocks, put {steps} in the command instead"
        sentences = [f"{NO_PROGRESS} {when}: nothing in {where} matches `progress`", seen]
        return ". ".join(filter(None, [*sentences, progress.code.advice, cure]))

    def progressed(self, has_ended: bool) -> Progressed | None:
        """None if no step was seen to be done."""
        if has_ended:  # its files may have had their last lines since we looked
            self._follower.update([], self._elapsed_s + _LEAST_PAUSE_S)
        steps, times_s = map(list, self._follower.curve())
        if not steps or steps[-1] <= 0:
            return None
        if len(steps) == 1:
            steps, times_s = [0, *steps], [0, *times_s]
        rounded = [round(each, 6) for each in times_s]
        return Progressed(
            steps,
            rounded,
            self._following.steady_from(Curve(steps, times_s)),
            self._following.steps,
        )
