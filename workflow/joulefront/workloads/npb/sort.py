"""IS: for each of many integer keys, count the smaller ones.

Each rank takes a run of buckets with about its share of the keys, and is sent those keys.
"""

import numpy as np

from joulefront.workloads.npb.problems import IS_ITERATIONS, SEED, Is
from joulefront.workloads.npb.team import Array, Kernels, Team, Verification


def _starts(counts: Array) -> Array:
    """Where each part begins, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


class _Ranking:
    def __init__(self, team: Team, problem: Is) -> None:
        self._team, self._problem, self._kernels = team, problem, Kernels(team.ranks, "sort.c")
        self._places = own = team.share(problem.keys)
        self._keys, self._dealt = team.zeros(len(own), np.int32), team.zeros(len(own), np.int32)
        self._kernels("generate", SEED, own.start, len(own), problem.values, self._keys)
        self._room = team.zeros(problem.most_received(team.size) if team.size > 1 else 0, np.int32)
        self._sizes = team.zeros((team.threads, problem.buckets), np.int32)
        self._shift = (problem.values // problem.buckets).bit_length() - 1
        self._ranks = np.empty(problem.values, np.int32)  # only this rank's part is ever touched
        self._values, self._received = range(0), self._room

    def _key_or_zero(self, place: int) -> int:
        return int(self._keys[place - self._places.start]) if place in self._places else 0

    def iterate(self, iteration: int) -> int:
        """Returns how many of the probed keys this rank has found at their official rank."""
        team, problem, keys, shift = self._team, self._problem, self._keys, self._shift
        if team.rank == 0:
            keys[iteration], keys[iteration + IS_ITERATIONS] = iteration, problem.values - iteration
        self._kernels("deal", keys, len(keys), shift, problem.buckets, self._sizes, self._dealt)
        sizes = self._sizes.sum(axis=0, dtype=np.int64)
        totals = team.sum(np.concatenate([sizes, list(map(self._key_or_zero, problem.probes))]))
        before, probed = _starts(totals[: problem.buckets]), totals[problem.buckets :].tolist()

        cuts = np.searchsorted(before, np.arange(team.size + 1) * problem.keys // team.size)
        cuts[-1] = problem.buckets
        first, end = cuts[team.rank : team.rank + 2].tolist()
        parts = np.empty((team.size, end - first), np.int64)
        each = np.full(team.size, end - first)
        parts = team.all_to_all(sizes, np.diff(cuts), parts, each).reshape(parts.shape)
        sending, receiving = np.diff(_starts(sizes)[cuts]), parts.sum(axis=1)
        received = team.all_to_all(self._dealt, sending, self._room, receiving)

        self._values = values = range(first << shift, end << shift)
        self._received = received[: receiving.sum()]
        layout = team.size, end - first, _starts(parts), before[first:]
        self._kernels("rank_values", received, *layout, shift, self._ranks[values.start :])
        official = zip(probed, problem.ranks_at(iteration), strict=True)
        return sum(key in values and int(self._ranks[key]) == rank for key, rank in official)

    def is_sorted(self) -> bool:
        """Whether the keys have arrived unchanged, and a true sort agrees with every rank."""
        keys, values, ranks = self._received, self._values, self._team.ranks
        keys.sort()
        gained = ranks.allreduce(int(keys.sum(dtype=np.int64) - self._keys.sum(dtype=np.int64)))
        counts = ranks.allgather(len(keys))
        smaller = np.searchsorted(keys, np.arange(values.start, values.stop + 1, dtype=np.int32))
        found = self._ranks[values.start : values.stop] - sum(counts[: ranks.rank])
        complete = (gained, sum(counts)) == (0, self._problem.keys)
        return complete and np.array_equal(smaller, np.append(found, len(keys)))


def run(team: Team, problem: Is) -> Verification:
    ranking = _Ranking(team, problem)
    ranking.iterate(1)
    with team.timed():
        right = sum(ranking.iterate(iteration + 1) for iteration in range(IS_ITERATIONS))
    right = team.ranks.allreduce(right)
    in_order = all(team.ranks.allgather(ranking.is_sorted()))
    verified = in_order and right == IS_ITERATIONS * len(problem.probes)
    return Verification(verified, {"right_probes": right, "sorted": in_order})
