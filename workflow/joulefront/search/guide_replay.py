"""The guided search on a recorded sweep, in the same waves as on a cluster.

A probe runs a share of a case's work, and costs that share of its time on each of its nodes. Its
error falls with the square root of the share.
"""

import math
from collections.abc import Generator, Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from joulefront.search.guide import WAVES, Guide, Observed, Probe, Space
from joulefront.search.loop import search
from joulefront.search.surrogate import Floats

LEAST_SHARE = 0.01
_ERROR, _AT_SHARE = 0.02, 0.02


@dataclass(frozen=True)
class Sweep:
    """The recorded time and energy of each case. Only a `NoisyProber` shows them to a search."""

    factors: Sequence[Mapping[str, object]]
    time_s: Floats
    energy_j: Floats
    nodes: Floats

    def space(self, deadline: float | None) -> Space:
        pools: list[Hashable] = self.nodes.tolist()
        return Space(self.factors, pools, deadline=deadline, least_share=LEAST_SHARE)

    def optimum(self, deadline: float | None) -> int | None:
        """The case of least energy within the deadline, if any is within it."""
        within = self.time_s <= (deadline or math.inf)
        return int(np.where(within, self.energy_j, np.inf).argmin()) if within.any() else None

    def node_seconds(self, case: int) -> float:
        return float(self.time_s[case] * self.nodes[case])


class NoisyProber:
    """A backend whose probes return the recorded figures, each with a log-normal error."""

    def __init__(self, sweep: Sweep, seed: int) -> None:
        self._sweep, self._rng = sweep, np.random.default_rng(seed)

    def probe(self, probe: Probe) -> Observed:
        case, share, confirms = probe
        error = _ERROR * math.sqrt(_AT_SHARE / share)
        recorded = np.array([self._sweep.time_s[case], self._sweep.energy_j[case]])
        time_s, energy_j = (recorded * self._rng.lognormal(0, error, 2)).tolist()
        cost = share * self._sweep.node_seconds(case)
        return Observed(case, share, time_s, energy_j, error, cost, confirms=confirms)


def in_waves(
    guide: Guide, budget: float = math.inf
) -> Generator[Probe, Observed, list[list[Observed]]]:
    """A strategy that returns the probes of each wave. A job sees no other job of its wave."""
    waves: list[list[Observed]] = []
    for number in range(1, WAVES + 1):
        earlier = [each for wave in waves for each in wave]
        waves.append([])
        for pool in guide.wave(earlier, number, budget):
            seen = list(earlier)
            while probe := guide.next_probe(seen, pool, number, budget):
                seen.append((yield probe))
                budget -= seen[-1].cost
            waves[-1] += seen[len(earlier) :]
    return waves


@dataclass(frozen=True)
class Replayed:
    recommended: int
    waves: list[list[Observed]]

    @property
    def probes(self) -> list[Observed]:
        return [each for wave in self.waves for each in wave]

    @property
    def cost(self) -> float:
        return sum(each.cost for each in self.probes)


def replay(sweep: Sweep, deadline: float | None, seed: int) -> Replayed:
    guide = Guide(sweep.space(deadline))
    waves = search(in_waves(guide), NoisyProber(sweep, seed).probe)
    recommended = guide.recommended([each for wave in waves for each in wave])
    assert recommended is not None
    return Replayed(recommended, waves)
