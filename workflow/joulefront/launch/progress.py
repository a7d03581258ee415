"""Follow the progress of a running launch, in its output and its files.

A line's time is when it arrived. The program's own clock is used instead only if it is fine and
keeps pace with the arrivals, so that CPU time, or a step time that leaves out the output, cannot
make a run look faster. The output goes to a terminal, so that it is written line by line, and so
are followed files that C's `fopen` opens. Other files come in blocks unless the program flushes
them. Only the last line of a block has a time, and so such a probe takes longer.
"""

import math
import time
from pathlib import Path

import numpy as np

from joulefront.config.progress import Progress
from joulefront.launch.progress_curve import Curve, Floats, Track
from joulefront.launch.progress_files import LogFiles
from joulefront.launch.progress_lines import plain_lines
from joulefront.launch.progress_seen import LinesSeen
from joulefront.launch.progress_stream import ProgressStream

__all__ = ["Curve", "ProgressFollower"]

_MOST_POINTS = 1000
# Output that comes in more pieces than this within this time is collected, and read in one go.
_MOST_PIECES, _COLLECT_S, _MOST_UNREAD = 10, 0.02, 10_000
_POLL_S = 0.05
_REPEATING_S = 20.0


class ProgressFollower:
    """Make one just before the launch, whose working directory is `folder`.

    `steps`, the full run's length, tells the run's own progress bar from any others.
    """

    def __init__(self, progress: Progress, folder: Path, steps: float | None = None) -> None:
        self._progress, self._steps = progress, steps
        self._files = LogFiles(folder, progress.files)
        self._streams: dict[Path | None, ProgressStream] = {}  # None is the output
        self._best: Track | None = None
        self._seen_in_output, self._seen_in_files = LinesSeen(), LinesSeen()
        self._polled_s = self._next_search_s = self._collected_since_s = -math.inf
        self._unread: list[str] = []
        self._pieces, self._arrival_s, self._is_flooded = 0, 0.0, False

    def update(self, new_lines: list[str], elapsed_s: float) -> None:
        """Take the output's new lines, and look at the files."""
        if elapsed_s - self._collected_since_s >= _COLLECT_S:
            self._read_output()
            self._is_flooded = self._pieces > _MOST_PIECES and (
                elapsed_s - self._arrival_s < _COLLECT_S
            )
            self._collected_since_s, self._pieces = elapsed_s, 0
        if new_lines:
            self._unread += new_lines
            self._pieces, self._arrival_s = self._pieces + 1, elapsed_s
            is_collecting = self._is_flooded or self._pieces > _MOST_PIECES
            if not is_collecting or len(self._unread) > _MOST_UNREAD:
                self._read_output()
        if elapsed_s - self._polled_s >= _POLL_S and self._progress.files:
            self._poll(elapsed_s)

    def _read_output(self) -> None:
        if self._unread:
            lines, self._unread = self._unread, []
            self._read(None, lines, self._arrival_s)

    def _poll(self, elapsed_s: float) -> None:
        if elapsed_s >= self._next_search_s:
            began = time.thread_time()
            self._files.look_for_new()
            # Searching a large folder takes at most 2% of a core.
            self._next_search_s = elapsed_s + min(5.0, 50 * (time.thread_time() - began))
        for path, file in self._files.growing.items():
            if lines := file.new_lines():
                # The file's own time is finer than our polling, unless a server's clock is off.
                is_credible = 0 <= file.age_s <= min(elapsed_s - self._polled_s, elapsed_s)
                written_s = elapsed_s - file.age_s if is_credible else elapsed_s
                self._read(path, lines, written_s, is_dated=not file.is_behind)
        self._polled_s = elapsed_s

    def _read(
        self, source: Path | None, lines: list[str], now_s: float, is_dated: bool = True
    ) -> None:
        lines = plain_lines(lines)
        if source not in self._streams:
            self._streams[source] = ProgressStream(self._progress.code, self._steps, _MOST_POINTS)
        stream = self._streams[source]
        if source or not self._progress.file:
            stream.read(lines)
        for track in stream.tracks if is_dated else ():
            track.stamp(now_s)
        # The streams judge alike, so this one judges for all.
        tracks = (track for each in self._streams.values() for track in each.tracks if track.bursts)
        self._best = max(filter(stream.fit, tracks), key=stream.merit, default=None)
        if not self._best or not self._best.done:
            seen = self._seen_in_files if source else self._seen_in_output
            seen.add(lines, None if stream.is_busy else now_s)

    @property
    def step(self) -> float | None:
        """The steps done at the last usable point, or None before the first."""
        return self._best.done if self._best else None

    def curve(self) -> Curve:
        """The run so far. Times are seconds since the launch began."""
        self._read_output()
        if not (track := self._best):
            return Curve([], [])
        _, clock, arrivals = track.columns()
        if not track.series.line.cpu_clock and _clock_agrees(clock, arrivals, track.adds_up_steps):
            return track.curve(np.maximum(0.0, clock + np.nanmin(arrivals - clock)))
        return track.curve(arrivals)

    def last_lines(self) -> list[str]:
        """A few kinds of line that came, for the message when none of them showed progress."""
        in_files, in_output = self._seen_in_files.last(), self._seen_in_output.last()
        if self._progress.file and in_files:
            return in_files
        return in_output + [line for line in in_files if line not in in_output][-3:]

    def repeats_other_lines(self) -> bool:
        """Whether the program seems to be stepping, in lines that the pattern misses."""
        if self._best:
            return False
        is_in_file = self._progress.file and self._files.growing
        seen = self._seen_in_files if is_in_file else self._seen_in_output
        return seen.has_repeated_for(_REPEATING_S)


def _clock_agrees(clock: Floats, arrivals: Floats, adds_up_steps: bool) -> bool:
    """Whether the program's clock is fine, and keeps pace with the arrivals of its lines."""
    if np.isnan(clock).any() or np.allclose(clock * 10, np.round(clock * 10), rtol=0, atol=1e-6):
        return False
    dated = ~np.isnan(arrivals)
    delays, arrivals = (arrivals - clock)[dated], arrivals[dated]
    if len(delays) == 1:  # all came at once, so the clock must explain nearly all of the wait
        return not adds_up_steps and 0.8 * arrivals[0] <= clock[dated][0] <= arrivals[0]
    slack_s = 0.01 + 0.005 * (arrivals[-1] - arrivals[0])
    third = max(1, len(delays) // 3)
    drift_s = delays[-third:].min() - delays[:third].min()
    # A delay that went away again was the line's. One that stays is time that the clock missed.
    jitter_s = (np.maximum.accumulate(delays) - delays).max()
    return bool(abs(drift_s) <= slack_s and delays[-1] - delays.min() <= slack_s + jitter_s)
