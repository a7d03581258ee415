"""A chain's table of measurements, a row for each trajectory, and the means of its columns."""

import csv
import math
import os
from collections.abc import Mapping
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from joulefront.errors import BadInput, JoulefrontError, naming_file
from joulefront.machine.locks import Held, exclusive

_WINDOW = 6  # autocorrelation times that are summed over, as Madras and Sokal advise
_SILENCE_S = 30  # after which a chain on another host counts as killed, where no lock can tell


class ChainHistory:
    """While it is open, no other chain can start in its folder."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with naming_file(path, JoulefrontError), ExitStack() as stack:
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                self._file, self._sign = stack.enter_context(exclusive(path, silence_s=_SILENCE_S))
            except Held as advice:
                raise BadInput(f"{path.parent}: another chain is running in it. {advice}") from None
            self._open = stack.pop_all()

    def close(self) -> None:
        self._open.close()

    def _require_folder(self) -> None:
        if not self._sign.exists():
            raise JoulefrontError(
                f"{self.path.parent}: another chain took it over while this one was suspended"
            )

    def keep(self, rows: int, most_unsaved: int) -> None:
        """Drop the rows after those of the checkpoint: they will be made again."""
        self._file.seek(0)
        lines = list(islice(self._file, rows + 1 if rows else 0))
        if not rows and (unsaved := list(islice(self._file, most_unsaved + 2))):
            is_ours = unsaved[0].startswith(b"trajectory,accepted,dh,")
            if not is_ours or len(unsaved) > most_unsaved + 1:
                raise BadInput(f"{self.path}: has no checkpoint beside it; choose another `output`")
        if rows and not (len(lines) > rows and lines[-1].startswith(b"%d," % rows)):
            raise BadInput(f"{self.path}: lacks rows of the checkpoint's {rows:,} trajectories")
        self._file.truncate(sum(map(len, lines)))

    def append(self, row: Mapping[str, float]) -> None:
        self._require_folder()
        names = "" if self._file.seek(0, os.SEEK_END) else f"{','.join(row)}\n"
        with naming_file(self.path, JoulefrontError):
            self._file.write(f"{names}{','.join(map(str, row.values()))}\n".encode())
            self._file.flush()

    def sync(self) -> None:
        """A checkpoint follows."""
        self._require_folder()
        with naming_file(self.path, JoulefrontError):
            os.fsync(self._file.fileno())


def read_columns(path: Path) -> dict[str, NDArray[np.float64]]:
    try:
        names, *rows = csv.reader(path.read_text().splitlines())
        return dict(zip(names, np.array(rows, np.float64).T, strict=True))
    except ValueError:
        raise BadInput(f"{path}: not the table of numbers that the chain wrote") from None


def standard_error(series: NDArray[np.float64]) -> float | None:
    """Of the mean, with autocorrelation. None where the series is too short to tell."""
    count, deviations = len(series), series - series.mean()
    if series.min() == series.max():
        return None
    spectrum = abs(np.fft.rfft(deviations, 2 * count)) ** 2
    covariance = np.fft.irfft(spectrum)[: count // 4] / count
    times = np.maximum(0.5, np.cumsum(covariance) / deviations.var() - 0.5)
    enough = np.flatnonzero(np.arange(len(times)) >= _WINDOW * times)
    if not len(enough):
        return None
    # Subtracting the series' own mean has lowered each covariance (Wolff, hep-lat/0306017).
    unbiased = times[enough[0]] * (1 + (2 * enough[0] + 1) / count)
    return math.sqrt(2 * unbiased * deviations.var() / count)
