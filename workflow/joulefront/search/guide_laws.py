"""Scaling laws as a prior: the time and power of many imagined programs on imagined machines.

Each draw has its own serial part, overhead, memory traffic and power curve, from wide ranges. The
mean and the covariance of the draws are what the search believes before it has probed anything.
"""

import math
from collections.abc import Sequence

import numpy as np

from joulefront.search.guide_factors import CAP, CLOCK, MEMORY_CLOCK, Factors, Indexes
from joulefront.search.surrogate import Floats

DRAWS, _BAD = 96, 12
_CLOCK_UNDER_CAP = 0.4  # power grows with about the 2.5th power of the clock


def _lopsidedness(ranks: int) -> float:
    """The halo of the squarest grid of this many ranks, over a square's, as a logarithm."""
    side = next(n for n in range(math.isqrt(ranks), 0, -1) if ranks % n == 0)
    return math.log((side + ranks / side) / (2 * math.sqrt(ranks)))


class Laws:
    def __init__(self, factors: Factors, domains: Sequence[int]) -> None:
        self._factors = factors
        rng = np.random.default_rng(0)

        def between(low: float, high: float) -> Floats:
            """One value for each draw, evenly spread on a logarithmic scale."""
            return rng.permutation(np.geomspace(low, high, DRAWS))

        def rarely(low: float, high: float) -> Floats:
            """A factor for the few programs that scale badly, and 1 for the others."""
            return rng.permutation([*np.geomspace(low, high, _BAD), *[1.0] * (DRAWS - _BAD)])

        def relative(role: str) -> list[Floats]:
            return [each / each.max() for each in factors.settings(role) if np.ptp(each)]

        counts, which = np.unique(np.clip(factors.ranks, 1, 1e8).astype(int), return_inverse=True)
        self.lopsidedness = np.array([_lopsidedness(int(count)) for count in counts])[which]
        self._clocks = relative(CLOCK) + [cap**_CLOCK_UNDER_CAP for cap in relative(CAP)]
        self._memory_clocks = relative(MEMORY_CLOCK)
        self._most_ranks = factors.ranks.max()
        self._most_cores = (factors.ranks * factors.threads).max()
        self._node = float(max([factors.cores_a_node.max(), *domains]))
        self._domain, self._socket = self._topology(domains, rng)
        has_network = np.ptp(factors.nodes) > 0

        # Times are relative to that of the parallel work on the most cores.
        self._serial = between(0.01, 2 if has_network else 1) * rarely(10, 300)
        self._overhead = between(0.03, 5) if has_network else between(0.005, 0.5)
        self._overhead_growth = between(0.2, 1)
        self._network_share = rng.uniform(0, 1, DRAWS) * has_network
        self._thread_loss = between(0.005, 0.15) * rarely(5, 50)
        self._straddling_loss = between(0.01, 0.3)
        self._halo_loss = between(0.005, 0.3)
        self._traffic = between(0.15, 3)
        self._saturation = between(0.3, 1)  # the share of a domain's cores that fills its bandwidth
        self._is_packed = rng.random(DRAWS) < (0.3 if has_network else 0.7)
        self._clock_weights = rng.dirichlet(np.full(max(len(self._clocks), 1), 0.7), DRAWS).T

        # Powers are relative to that of a full node at its highest clocks.
        self._idle = between(0.2, 0.75)
        self._memory_power = between(0.05, 0.3)
        self._lowest_voltage = between(0.55, 0.95)
        self._counts_idle_sockets = rng.random(DRAWS) < 0.6

    def _topology(self, domains: Sequence[int], rng: np.random.Generator) -> tuple[Floats, Floats]:
        """The cores of a domain and of a socket. Unknown ones are likely parts of the node."""
        if known := sorted(domains):
            return np.full(DRAWS, float(known[0])), np.full(DRAWS, float(known[-2:][0]))
        sockets = rng.choice([1, 2, 2, 2], DRAWS)
        socket = np.where(self._node % sockets == 0, self._node / sockets, self._node)
        parts = rng.choice([1, 2, 4], DRAWS)
        return np.where(
            (socket % parts == 0) & (socket >= 4 * parts), socket / parts, socket
        ), socket

    def draws(self, cases: Indexes) -> tuple[Floats, Floats]:
        """The logarithms of time and of energy, with a row for each case and a column a draw."""
        factors = self._factors
        nodes, ranks, threads, busy = (
            each[cases, None]
            for each in (factors.nodes, factors.ranks, factors.threads, factors.cores_a_node)
        )
        speed, switching = np.ones((len(cases), DRAWS)), np.ones((len(cases), DRAWS))
        for clocks, weight in zip(self._clocks, self._clock_weights, strict=False):
            clock = clocks[cases, None]
            speed += weight * (1 / clock - 1)
            switching += weight * (clock * np.maximum(clock, self._lowest_voltage) ** 2 - 1)
        speed = 1 / speed
        memory = np.ones((len(cases), 1))
        for clocks in self._memory_clocks:
            memory = memory * clocks[cases, None]

        work = self._most_cores / (ranks * threads)
        straddles = self._domain % threads > 0
        threading = (1 + self._thread_loss * (threads - 1).clip(0)) * (
            1 + self._straddling_loss * straddles
        )
        crowding = np.where(self._is_packed, np.minimum(busy / self._domain, 1), busy / self._node)
        waiting = self._traffic * np.maximum(crowding, self._saturation) / memory
        growth = (
            self._network_share * (nodes - 1).clip(0) / factors.nodes.max()
            + (1 - self._network_share) * ranks / self._most_ranks
        )
        time = (
            work * threading * np.cbrt(speed**-3 + waiting**3)
            + self._serial / speed
            + self._overhead * growth**self._overhead_growth
        )

        sockets_on = np.minimum(np.ceil(busy / self._socket) * self._socket / self._node, 1)
        counted = np.where(self._counts_idle_sockets | ~self._is_packed, 1, sockets_on)
        power = (
            self._idle * counted
            + (1 - self._idle) * switching * busy / self._node
            + self._memory_power * memory * counted
        )
        log_time = np.log(time) + self._halo_loss * self.lopsidedness[cases, None]
        return log_time, log_time + np.log(power * nodes)
