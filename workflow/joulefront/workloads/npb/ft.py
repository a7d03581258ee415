"""FT: diffusion of a random field, by 3-D Fourier transforms.

A rank holds some planes of z in space, and some rows of y in the spectrum. Its planes are stored
as the messages between the two: one after the other, each as [z][x / 8][y].
"""

import numpy as np

from joulefront.workloads.npb.partition import even_cuts
from joulefront.workloads.npb.problems import SEED, Ft
from joulefront.workloads.npb.team import Array, Kernels, Team, Verification, agrees

TOLERANCE = 1e-12
DIFFUSIVITY = 1e-6
LANES = 8  # a block holds the real parts of so many points, and then their imaginary parts
SAMPLES = 1024


def _decay(n: int, step: int) -> Array:
    waves = np.minimum(np.arange(n), n - np.arange(n))
    return np.asarray(np.exp(-4 * DIFFUSIVITY * np.pi**2 * step * waves**2))


class _Diffusion:
    def __init__(self, team: Team, problem: Ft) -> None:
        self._team, self._problem, self._kernels = team, problem, Kernels(team.ranks, "ft.c")
        nx, ny, nz = problem.nx, problem.ny, problem.nz
        self._zs, self._ys = team.share(nz), team.share(ny)
        y_cuts = np.array(even_cuts(ny, team.size))
        heights, strips = np.diff(y_cuts), len(self._zs) * nx // LANES
        firsts = np.repeat(y_cuts[:-1], heights)
        starts = firsts * strips + np.arange(ny) - firsts
        self._rows = np.column_stack([starts, np.repeat(heights, heights)])
        self._column_count = len(self._ys) * nx // LANES
        self._plane_counts = 2 * nx * len(self._zs) * heights
        self._column_counts = 2 * nx * len(self._ys) * np.diff(even_cuts(nz, team.size))
        self._planes = team.zeros(self._plane_counts.sum())
        self._spectrum = team.zeros(self._column_counts.sum())
        self._columns = self._planes if team.size == 1 else team.zeros(self._spectrum.size)
        self._samples = self._own_samples()

    def _own_samples(self) -> Array:
        """Where the real parts of the checksum's points lie in this rank's planes."""
        problem, j = self._problem, np.arange(1, SAMPLES + 1)
        x, y, z = j % problem.nx, 3 * j % problem.ny, 5 * j % problem.nz - self._zs.start
        starts, steps = self._rows[y].T
        places = 2 * LANES * (starts + steps * ((z * problem.nx + x) // LANES)) + x % LANES
        return np.asarray(places[(z >= 0) & (z < len(self._zs))])

    def _transform_planes(self, sign: float) -> None:
        sizes = self._problem.nx, self._problem.ny, len(self._zs)
        self._kernels("transform_planes", self._planes, self._rows, *sizes, sign)

    def start(self) -> None:
        nx, ny, nz, zs = self._problem.nx, self._problem.ny, self._problem.nz, self._zs
        self._kernels("randomise", SEED, self._planes, self._rows, nx, ny, zs.start, len(zs))
        self._transform_planes(-1.0)
        self._team.all_to_all(self._planes, self._plane_counts, self._columns, self._column_counts)
        self._kernels("forward_columns", self._columns, self._spectrum, self._column_count, nz)

    def checksum(self, step: int) -> complex:
        nx, ny, nz = self._problem.nx, self._problem.ny, self._problem.nz
        across = _decay(nx, step).reshape(-1, 1, LANES) * _decay(ny, step)[self._ys, None]
        decays, sizes = (across, _decay(nz, step)), (self._column_count, nz)
        self._kernels("inverse_columns", self._spectrum, *decays, self._columns, *sizes)
        self._team.all_to_all(self._columns, self._column_counts, self._planes, self._plane_counts)
        self._transform_planes(1.0)
        parts = np.array([self._planes[self._samples + part].sum() for part in (0, LANES)])
        return complex(*self._team.sum(parts)) / self._problem.points


def run(team: Team, problem: Ft) -> Verification:
    diffusion = _Diffusion(team, problem)
    diffusion.start()
    with team.timed():
        diffusion.start()
        sums = [diffusion.checksum(step + 1) for step in range(len(problem.checksums))]
    answer = {"last_checksum": [sums[-1].real, sums[-1].imag]}
    return Verification(agrees(sums, problem.checksums, TOLERANCE), answer)
