"""All the progress in one output or file, which may hold several ranks' lines and several bars."""

import math
import re
from collections.abc import Iterable

from joulefront.config.progress import KnownCode
from joulefront.launch.progress_curve import Track
from joulefront.launch.progress_lines import LineReader, Mark, Series

# What `srun --label`, Open MPI's `--tag-output` and MPICH's `-prepend-rank` put before a line.
LABEL = re.compile(r" *(\d+): |\[[^\s,\]]+,(\d+)\]<std(?:out|err)>: ?|\[(\d+)\] ")
_MOST_TRACKS = 32


class ProgressStream:
    """Reads the lines as they are, and also those of one rank without their label.

    What looks like a label may be the program's own counter, as in `12: loss 0.3`. So labels are
    taken for ranks only when lines of the followed one come again after those of another.
    """

    def __init__(self, code: KnownCode, steps: float | None, most_points: int) -> None:
        self._steps, self._most_points = steps, most_points
        self._of_all, self._of_rank = LineReader(code), LineReader(code)
        self._tracks_of_all: dict[Series, Track] = {}
        self._tracks_of_rank: dict[Series, Track] = {}
        self._rank: str | None = None  # the first that showed progress
        self._has_other_label = self._has_ranks = False

    @property
    def tracks(self) -> list[Track]:
        of_all = [] if self._has_ranks else self._tracks_of_all.values()
        return [*of_all, *self._tracks_of_rank.values()]

    @property
    def is_busy(self) -> bool:
        return self._of_all.is_busy or self._of_rank.is_busy

    def read(self, lines: list[str]) -> None:
        own = []
        for label in filter(None, map(LABEL.match, lines)):
            rank = label[label.lastindex or 0]
            if rank == self._rank:
                own.append(label.string[label.end() :])
                self._has_ranks = self._has_other_label
            elif self._rank is not None:
                self._has_other_label = True
            elif found := self._of_rank.read([label.string[label.end() :]]):
                self._rank = rank
                self._add(self._tracks_of_rank, found)
        if own:
            self._add(self._tracks_of_rank, self._of_rank.read(own))
        if not self._has_ranks:
            self._add(self._tracks_of_all, self._of_all.read(lines))

    def _add(self, tracks: dict[Series, Track], found: Iterable[tuple[Series, Mark]]) -> None:
        last = track = None
        for series, mark in found:
            if series is not last:
                last, track = series, tracks.get(series)
            if not track:
                if len(tracks) >= _MOST_TRACKS:
                    del tracks[min(tracks.values(), key=self.merit).series]
                track = tracks[series] = Track(series, self._most_points)
            track.add(mark)

    def fit(self, track: Track) -> int:
        """How well a bar's length fits the run's: 2 if it is the same, 1 if it may, else 0."""
        total, steps = track.series.total, self._steps
        if not total or not steps:
            return 1
        if math.isclose(total, steps, rel_tol=0.005):  # tqdm may round it to three digits
            return 2
        return int(total > steps / 2 or steps % total == 0 or track.runs > 1)

    def merit(self, track: Track) -> tuple[int, int, int]:
        return self.fit(track), track.bursts, track.marks
