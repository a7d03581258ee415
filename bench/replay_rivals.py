"""The searches that the guided one is set beside. None is held to three waves.

Each gets an allowance in node-seconds, finishes the probe that overruns it, and returns its choice
and all its probes.
"""

import math
from dataclasses import dataclass, field
from typing import cast

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import ndtr

from joulefront.search.bag_space import Configuration
from joulefront.search.ebats import ebats
from joulefront.search.guide import Observed, Probe
from joulefront.search.guide_factors import CLOCK, MEMORY_CLOCK, Factors
from joulefront.search.guide_replay import NoisyProber, Sweep
from joulefront.search.guide_standings import UPPER_END, Standings
from joulefront.search.prober import Performance, Prober, Probing
from joulefront.search.surrogate import Floats, expected_improvement

SHARE = 0.02
_RANDOM_STARTS = 3


@dataclass
class Trial:
    sweep: Sweep
    deadline: float
    seed: int
    allowance: float
    most_probes: float = math.inf
    seen: list[Observed] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._prober = NoisyProber(self.sweep, self.seed)
        self.rng = np.random.default_rng([self.seed, 1])

    @property
    def cost(self) -> float:
        return sum(each.cost for each in self.seen)

    @property
    def is_over(self) -> bool:
        return self.cost >= self.allowance or len(self.seen) >= self.most_probes

    def probe(self, case: int) -> Observed:
        self.seen.append(self._prober.probe(Probe(case, SHARE, False)))
        return self.seen[-1]

    def winner(self) -> int:
        """By the guided search's own rule."""
        winner = Standings(self.sweep.space(self.deadline), self.seen).winner
        assert winner is not None
        return winner


def random_search(trial: Trial) -> int:
    while not trial.is_over:
        for case in trial.rng.permutation(len(trial.sweep.factors)).tolist():
            if not trial.is_over:
                trial.probe(case)
    return trial.winner()


def _regression(points: Floats, seen: list[Observed], values: Floats) -> tuple[Floats, Floats]:
    """A linear and a Matérn kernel, with the likeliest of a grid of reaches and sizes."""
    probed, centred = [each.case for each in seen], values - values.mean()
    distance = np.linalg.norm(points[:, None] - points[probed], axis=2) * 5**0.5
    linear, noise = 1 + points @ points[probed].T, np.diag([each.error**2 for each in seen])
    fits = []
    for reach in (0.1, 0.3, 1, 3):
        matern = (1 + distance / reach + (distance / reach) ** 2 / 3) * np.exp(-distance / reach)
        for size in (0.03, 0.1, 0.3, 1):
            cross = linear + size**2 * matern
            factor = cho_factor(cross[probed] + noise, check_finite=False)
            weights = cho_solve(factor, centred, check_finite=False)
            misfit = centred @ weights / 2 + np.log(np.diag(factor[0])).sum()
            fits.append((misfit, size, cross, factor, weights))
    _, size, cross, factor, weights = min(fits, key=lambda fit: fit[0])
    variance = 1 + (points**2).sum(1) + size**2 - (cross * cho_solve(factor, cross.T).T).sum(1)
    return values.mean() + cross @ weights, np.sqrt(np.maximum(variance, 1e-10))


def plain_baseline(trial: Trial) -> int:
    """Gaussian processes, and expected improvement times the chance of meeting the deadline."""
    places = [
        f.places[f.levels] for f in Factors(trial.sweep.factors).varying if f.places is not None
    ]
    points = np.column_stack(places) - 0.5
    for case in trial.rng.permutation(len(points))[:_RANDOM_STARTS].tolist():
        trial.probe(case)
    while True:
        time, time_error = _regression(points, trial.seen, np.log([p.time_s for p in trial.seen]))
        energy, error = _regression(points, trial.seen, np.log([p.energy_j for p in trial.seen]))
        room = (math.log(trial.deadline) - time) / time_error
        probed = [each.case for each in trial.seen]
        safe = [case for case in probed if room[case] >= UPPER_END]
        best = min(safe, key=energy.__getitem__) if safe else max(probed, key=room.__getitem__)
        if trial.is_over:
            return best
        gains = expected_improvement(energy[best], energy, error) if safe else 1
        trial.probe(int((gains * ndtr(room)).argmax()))


class _SweepProber:
    """Gives the bags' E-BaTS a sweep to climb. Each number of nodes is a node type of its own."""

    def __init__(self, trial: Trial) -> None:
        self._trial, self.rng = trial, trial.rng
        factors = Factors(trial.sweep.factors)
        clocks = factors.settings(CLOCK) + factors.settings(MEMORY_CLOCK)
        self.cases = {
            Configuration(
                node_type=str(factors.nodes[case]),
                at_once=round(factors.ranks[case] / factors.nodes[case]),
                threads=round(factors.threads[case]),
                knobs=tuple((str(number), each[case]) for number, each in enumerate(clocks)),
            ): case
            for case in range(factors.count)
        }

    def can_spare(self, tasks: int) -> bool:
        return True

    def measure_mean(self, configuration: Configuration, tasks: int) -> Probing[Performance]:
        yield from ()
        seen = self._trial.probe(self.cases[configuration])
        task_s = seen.time_s * configuration.at_once
        return Performance(configuration, task_s, seen.energy_j / seen.time_s, seen.error)


def e_bats(trial: Trial) -> int:
    """It stops by its own rule, since an allowance would keep it from whole node counts."""
    prober = _SweepProber(trial)
    strategy = ebats(cast(Prober, prober), list(prober.cases))
    next(strategy, None)  # this prober answers at once, so the strategy runs to its end
    return trial.winner()
