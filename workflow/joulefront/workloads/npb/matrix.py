"""A rank's rows of a sparse matrix, stored for fast products.

The columns are cut into panels, so narrow that their part of the vector stays in the nearest cache.
That leaves short rows, whose ends the CPU cannot predict. So each window of rows is sorted by
length, and groups of rows, padded to the same length, are multiplied side by side.
"""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np
from scipy import sparse

from joulefront.workloads.npb.partition import even_cuts
from joulefront.workloads.npb.team import Array, Kernels, Team

GROUP, WINDOW = 8, 256  # as in cg.c
PANEL_COLUMNS = 4096


def _packed(team: Team, panel: sparse.csr_array, windows: int) -> tuple[Array, ...]:
    """Where each group starts, its rows within their window, and its columns and values."""
    lengths = np.diff(panel.indptr)
    padded = np.pad(lengths, (0, windows * WINDOW - len(lengths))).reshape(windows, WINDOW)
    rows = np.argsort(padded, axis=1, kind="stable")
    longest = np.take_along_axis(padded, rows, axis=1).reshape(-1, GROUP)[:, -1]
    starts = np.concatenate([[0], np.cumsum(GROUP * longest, dtype=np.int64)])
    slots = (np.argsort(rows, axis=1) + WINDOW * np.arange(windows)[:, None]).ravel()
    firsts = (starts[slots // GROUP] + slots % GROUP)[: len(lengths)]
    places = np.repeat(firsts - GROUP * panel.indptr[:-1], lengths) + GROUP * np.arange(panel.nnz)
    columns, values = team.zeros(starts[-1], np.uint16), team.zeros(starts[-1])
    columns[places], values[places] = panel.indices, panel.data
    return starts, rows.astype(np.uint8), columns, values


class Matrix:
    def __init__(
        self, team: Team, shape: tuple[int, int], panel: Callable[[slice], sparse.csr_array]
    ) -> None:
        """`panel` makes some columns, so that the matrix is never held twice."""
        self._kernels, self._windows = Kernels(team.ranks, "cg.c"), math.ceil(shape[0] / WINDOW)
        cuts = even_cuts(shape[1], math.ceil(shape[1] / PANEL_COLUMNS))
        self._arrays = [
            _packed(team, panel(slice(*ends)), self._windows) for ends in pairwise(cuts)
        ]
        addresses = [[array.ctypes.data for array in arrays] for arrays in self._arrays]
        self._panels = np.column_stack([cuts[:-1], addresses])
        self.product = team.zeros(self._windows * WINDOW)[: shape[0]]

    def multiply(self, x: Array) -> None:
        self._kernels("multiply", self._panels, len(self._panels), self._windows, x, self.product)
