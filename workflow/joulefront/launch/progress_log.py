"""Read the progress of a job from its log, with whatever can tell the time."""

import codecs
import json
import math
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from io import BufferedReader
from pathlib import Path

import numpy as np

from joulefront.config.progress import Progress
from joulefront.errors import BadInput, naming_file
from joulefront.launch.progress_curve import Curve, Track
from joulefront.launch.progress_lines import plain_lines
from joulefront.launch.progress_seen import LinesSeen
from joulefront.launch.progress_stream import ProgressStream

_MOST_POINTS = 5000
_CHUNK = 2**16
# By default a log is watched until it has grown often enough, within these times.
_LEAST_WATCH_S, _MOST_WATCH_S, _ENOUGH_BURSTS = 10.0, 30.0, 10
_IDLE_S = 3600.0  # a log that is older than this is not watched unless that is asked for
_LONG_ENOUGH_S = 60.0  # for dates in whole seconds to be better than watching


@dataclass
class LogProgress:
    done: float  # steps
    first_step: float  # the printed step from which they are counted
    written: float  # when the log was last written, in seconds since 1970
    curve: Curve = field(default_factory=lambda: Curve([], []))  # empty if the run is over
    clock: str = "log"  # or `watched`, `dates` or `modified`
    runs: int = 1  # whose steps were added up
    earlier_steps: float = 0.0  # of earlier runs in the file that were left out


def read_log(
    path: Path,
    progress: Progress,
    steps: float,
    watch_s: float | None = None,
    announce: Callable[[str], None] = lambda text: None,
) -> LogProgress:
    """How far a run of `steps` steps has come. A log without a clock is watched as it grows."""
    with naming_file(path), path.open("rb") as file:
        log = _Log(path, file, progress, steps)
        log.read_on()
        if log.stream.tracks:
            found = log.by_own_clock() or log.by_dates(
                _LONG_ENOUGH_S if watch_s is None else math.inf
            )
            if found:
                return found
        is_recent = log.stream.tracks and time.time() - log.written() < _IDLE_S
        if path.is_file() and (is_recent if watch_s is None else watch_s):
            announce(f"{path} has too few times, so it is watched while it grows.")
            if found := log.by_watching(watch_s):
                return found
        if log.stream.tracks and (found := log.by_own_clock() or log.by_dates(1.0)):
            return found
        raise BadInput(f"{path}: {log.why_not()}")


class _Log:
    def __init__(self, path: Path, file: BufferedReader, progress: Progress, steps: float) -> None:
        self._path, self._file, self._progress, self._steps = path, file, progress, steps
        # A log is read in pieces, and may end within a character, so `read_text` does not fit.
        encoding = json.detect_encoding(file.peek(4)[:4])
        self._decoder = codecs.getincrementaldecoder(encoding)("replace")
        self._unfinished = ""
        self.stream = ProgressStream(progress.code, steps, _MOST_POINTS)
        self._seen = LinesSeen()
        self._dated = re.compile(progress.code.dated).search if progress.code.dated else None
        self._dates: dict[float, float] = {}  # by the steps done, since the job's last start
        self._earlier_dates: dict[float, float] = {}

    def written(self) -> float:
        return self._path.stat().st_mtime

    def read_on(self) -> None:
        while data := self._file.read(_CHUNK):
            text = self._unfinished + self._decoder.decode(data).replace("\r", "\n")
            *lines, rest = text.split("\n")
            self._unfinished = rest[-_CHUNK:]
            self._take(plain_lines(list(filter(None, lines))))
        if self._is_whole(last := plain_lines([self._unfinished])[0]):
            self._unfinished = ""
            self._take([last])

    def _is_whole(self, line: str) -> bool:
        """Whether a last line with no line end goes on after its numbers, so that none is cut."""
        for known in self._progress.code.lines:
            if match := re.search(known.pattern, line):
                end = max((match.end(name) for name in match.re.groupindex), default=0)
                return bool(re.search(r"[^\d.,:+\-eEdD]", line[end:]))
        return False

    def _take(self, lines: list[str]) -> None:
        start = 0
        for index, match in enumerate(map(self._dated, lines) if self._dated else ()):
            if match:
                self.stream.read(lines[start:index])
                start = index
                self._note_date(match)
        self.stream.read(lines[start:])
        if not self.stream.tracks:
            self._seen.add(lines)

    def _note_date(self, match: re.Match[str]) -> None:
        try:
            date = time.mktime(time.strptime(match["date"].strip()))
        except ValueError:
            return
        track = self._best() if self.stream.tracks else None
        if match["step"] is None:
            self._earlier_dates = self._dates if len(self._dates) > 1 else self._earlier_dates
            self._dates = {track.done if track else 0.0: date}
        elif track:
            self._dates[float(match["step"]) - track.origin] = date

    def _best(self) -> Track:
        """The run's own bar, a wall clock before CPU time that differs from it, most lines."""
        tracks = self.stream.tracks
        cpu = next((track for track in tracks if track.series.line.cpu_clock), None)
        wall = next((track for track in tracks if not track.series.line.cpu_clock), None)
        if cpu and wall:
            # The wall clock is in whole seconds, so CPU time is the finer while the two agree.
            return cpu if abs(np.ptp(cpu.columns()[1]) - np.ptp(wall.columns()[1])) < 1.5 else wall
        return max(tracks, key=lambda t: (self.stream.fit(t), _has_clock(t), t.bursts, t.marks))

    def _progress_of(self, track: Track, curve: Curve, clock: str) -> LogProgress:
        found = LogProgress(track.done, track.origin, self.written(), curve, clock, track.runs)
        if not track.series.total:  # NAMD's lines with a clock are rarer than its others
            found.done = max(
                other.done
                for other in self.stream.tracks
                if (other.origin, other.runs, other.series.total)
                == (track.origin, track.runs, None)
            )
        elif self.stream.fit(track) == 2 and track.origin:  # the bar itself says how far it is
            found.done, found.first_step = track.done + track.origin, 0.0
            found.curve = Curve([step + track.origin for step in curve.steps], curve.times_s)
            if len(curve.steps) < 2 and (elapsed_s := float(track.columns()[1][-1])) > 0:
                found.curve = Curve([0.0, found.done], [0.0, elapsed_s])  # only its last state
        earlier = track.last_run_began
        if found.done > self._steps * 1.01 and 0 < found.done - earlier <= self._steps:
            # The runs are more than `steps` together, so the file holds earlier jobs too.
            points = [
                (step - earlier, at) for step, at in zip(*curve, strict=True) if step > earlier
            ]
            began_s = float(np.interp(earlier, *curve)) if curve.steps else 0.0
            found.curve = Curve([step for step, _ in points], [at - began_s for _, at in points])
            found.done, found.earlier_steps, found.runs = found.done - earlier, earlier, 1
        return found

    def by_own_clock(self) -> LogProgress | None:
        track = self._best()
        clock = track.columns()[1]
        if clock[0] > 1e9:  # seconds since 1970
            clock = clock - clock[0]
        curve = track.curve(clock) if _has_clock(track) else Curve([], [])
        found = self._progress_of(track, curve, "log")
        return found if found.done >= self._steps or _shows_pace(found.curve) else None

    def by_dates(self, least_s: float) -> LogProgress | None:
        """By the dates of the start and of checkpoints, or else that of the file."""
        track = self._best()
        # A resumed GROMACS writes over the end of its log, so until its next checkpoint the last
        # lines may be those of the job before, and the file's time is not theirs.
        is_resumed = len(self._dates) == 1 and 0 not in self._dates
        dates = dict(self._earlier_dates if is_resumed else self._dates)
        clock = "dates" if len(dates) > 1 else "modified"
        if len(dates) == 1:
            dates[track.done] = self.written()
        times = [date - min(dates.values()) for date in dates.values()]
        curve = Curve(list(dates), times)
        is_in_order = list(dates) == sorted(dates) and times == sorted(times)
        if not (is_in_order and _shows_pace(curve) and times[-1] >= least_s):
            return None
        found = self._progress_of(track, curve, clock)
        found.done = max(found.done, *found.curve.steps[-1:], 0)  # a checkpoint may be the latest
        return found

    def by_watching(self, watch_s: float | None) -> LogProgress | None:
        for track in self.stream.tracks:
            track.skip_stamp()
        began = time.monotonic()
        while True:
            time.sleep(0.02)
            self._path.open("rb").close()  # makes NFS fetch what another node has written
            self.read_on()
            waited_s = time.monotonic() - began
            for track in self.stream.tracks:
                track.stamp(waited_s)
            bursts = max((track.bursts for track in self.stream.tracks), default=0)
            is_over = self.stream.tracks and self._best().done == self._steps
            usual_s = _MOST_WATCH_S if 0 < bursts < _ENOUGH_BURSTS else _LEAST_WATCH_S
            if is_over or waited_s >= (watch_s or usual_s):
                break
        if not self.stream.tracks:
            return None
        track = self._best()
        found = self._progress_of(track, track.curve(track.columns()[2]), "watched")
        return self.by_own_clock() or (found if _shows_pace(found.curve) else None)

    def why_not(self) -> str:
        """Why the log gives no pace, and what to do about it."""
        advice = f" {self._progress.code.advice}." if self._progress.code.advice else ""
        if self.stream.is_busy and not self.stream.tracks:
            return "the job is at work, but has not finished a step yet (a minimisation has none)"
        if not self.stream.tracks:
            self._seen.add(plain_lines([self._unfinished]))
            seen = "".join(f"\n  {line}" for line in self._seen.last())
            lines = f"The log has lines such as:{seen}" if seen else "The log is empty."
            return f"no line shows progress as '{self._progress.pattern}'.{advice} {lines}"
        track = self._best()
        if not math.isnan(track.columns()[1][-1]):
            return "too few steps have been timed yet. Try again later, or with --watch 5min"
        advice = advice or (
            " If the line has a time, add a group for it: (?P<elapsed>...) for a running clock or "
            "(?P<took>...) for one step's time, in seconds."
        )
        return (
            f"{track.done:,.0f} steps are done, but their lines give no time, and the file did "
            "not grow often enough to be timed. If the job is running, wait longer, as with "
            f"--watch 5min.{advice}"
        )


def _has_clock(track: Track) -> bool:
    clock = track.columns()[1]
    return len(clock) > 1 and not np.isnan(clock[-2:]).any()


def _shows_pace(curve: Curve) -> bool:
    return len(curve.steps) > 1 and curve.steps[-1] > 0 and curve.times_s[-1] > curve.times_s[0]
