"""EP: sums of Gaussian random pairs. The ranks meet only at the end."""

import numpy as np

from joulefront.workloads.npb.problems import Ep
from joulefront.workloads.npb.team import Kernels, Team, Verification, agrees

SEED = 271828183
RINGS = 10
TOLERANCE = 1e-8


def run(team: Team, problem: Ep) -> Verification:
    kernels, batches = Kernels(team.ranks, "ep.c"), team.share(problem.pairs // Ep.BATCH)
    sums, counts = np.zeros(2), np.zeros(RINGS, np.int64)
    with team.timed():
        kernels("tally", SEED, batches.start, batches.stop, sums, counts)
        team.sum(sums)
        team.sum(counts)
    answer = {"sums": sums.tolist(), "pairs_by_ring": counts.tolist()}
    return Verification(agrees(sums, problem.sums, TOLERANCE), answer)
