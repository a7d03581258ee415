"""Find the least-energy configuration: a model picks each probe, and stops when none would pay."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr

from joulefront.bags.estimate import Floats
from joulefront.bags.probing import NOISE, Prober, Reading
from joulefront.bags.space import Configuration, guesses
from joulefront.bags.surrogate import Surrogate, features

_MOST_WASTE = 0.2  # of one bag's energy
_FULL_SEARCH = 1000  # a smaller bag is searched as one of this size while the savings pay for it
_MOST_PROBES = 300
_LOOK_AHEAD = 15  # a probe also prepares later ones, so it is worth more than its own gain
_HOPELESS = 2.0  # times the best one's energy
_BOLDEST = 4.0  # the model is surer than it should be, so at first its errors are taken this wide
_REFIT_GROWTH = 1.25


def least_energy(readings: Sequence[Reading], most_pace_s: float) -> Reading:
    """Among those that are fast enough; if none is, the fastest."""
    return min(readings, key=lambda each: (max(each.pace_s, most_pace_s), each.task_j))


class _Beliefs:
    """The energy and the pace of every configuration, after the readings so far."""

    def __init__(self, space: Sequence[Configuration]) -> None:
        self._space, self._index = space, {each: index for index, each in enumerate(space)}
        points, self.factors = features(space)
        self._model, self._fitted = Surrogate(points), 2
        unused = np.log([each.cores for each in space])
        # Until shown otherwise, cores left idle cost time, and about half as much energy.
        self._expected = np.outer(unused.max() - unused, [1 / 3, 2 / 3])

    def update(self, readings: list[Reading]) -> list[Reading]:
        """Returns the usable configurations' readings, with the noise smoothed out."""
        probed = np.array([self._index[each.configuration] for each in readings])
        values = np.log([(each.task_j, each.pace_s) for each in readings])
        is_usable = np.array([each.is_usable for each in readings])
        least = values[is_usable].min(0)
        values -= least
        values[~is_usable] = np.maximum(values[~is_usable], math.log(_HOPELESS)) + 0.25
        # How bad a bad configuration is must not roughen the model where the good ones lie.
        values[:, 0] = np.log1p(values[:, 0])
        values -= self._expected[probed]
        offset = values.mean(0)
        noise = np.array([each.error**2 + NOISE**2 for each in readings]) + 0.005 * ~is_usable
        if len(readings) >= _REFIT_GROWTH * self._fitted:
            self._model.fit(probed.tolist(), values[:, 0] - offset[0], noise)
            self._fitted = len(readings)
        means, self._error = self._model.predict(probed.tolist(), values - offset, noise)
        self._score, log_pace = (means + offset + self._expected).T
        self.task_j = np.exp(np.expm1(self._score.clip(max=3)) + least[0])
        self.pace_s = np.exp(log_pace + least[1])
        self._broken = probed[~is_usable]
        return [self._smoothed(index) for index in np.setdiff1d(probed, self._broken)]

    def _smoothed(self, index: int) -> Reading:
        each, pace_s = self._space[index], float(self.pace_s[index])
        busy_w = float(self.task_j[index]) / pace_s
        return Reading(each, pace_s * each.at_once, busy_w, float(self._error[index]))

    def gains(self, best: Reading, most_pace_s: float, boldness: float) -> Floats:
        """The share of its energy that a probe of each configuration is expected to save."""
        error = boldness * self._error
        # While nothing is fast enough, whatever is faster than the best may still be of use.
        in_time = ndtr(np.log(max(most_pace_s, best.pace_s) / self.pace_s) / error)
        lead = (self._score[self._index[best.configuration]] - self._score) / error
        gain = error * (lead * ndtr(lead) + np.exp(-(lead**2) / 2) / math.sqrt(2 * math.pi))
        # A configuration that is known better than one probe could tell has little more to say.
        gain *= 1 - NOISE / np.hypot(self._error / math.sqrt(2), NOISE)
        gain[self._broken] = 0
        return np.asarray(gain * in_time)


def guided(prober: Prober, space: Sequence[Configuration], most_pace_s: float) -> list[Reading]:
    """Costs and savings are counted in tasks at the best configuration."""
    readings = [prober.read(guess) for guess in guesses(space)]
    if not any(each.is_usable for each in readings):
        return readings
    beliefs, sizes = _Beliefs(space), np.array([prober.size(each) for each in space])
    fewest, most = min(2 * beliefs.factors + 2, len(space)), min(_MOST_PROBES, 6 * len(space))
    while smoothed := beliefs.update(readings):
        best = least_energy(smoothed, most_pace_s)
        saved = prober.count * (readings[0].task_j / best.task_j - 1)
        allowed = max(_MOST_WASTE * prober.count, min(_MOST_WASTE * _FULL_SEARCH, saved))
        if prober.wasted(best) > allowed / 3:
            prober.weigh(best)
        left = 1 - prober.wasted(best) / allowed
        gains = beliefs.gains(best, most_pace_s, 1 + (_BOLDEST - 1) * min(max(2 * left, 0), 1))
        relative = beliefs.task_j / best.task_j
        # A task that is not repeated is work done, so only its excess is a cost.
        excess = relative.clip(1, _HOPELESS) if prober.is_paired else (relative - 0.9).clip(0.1)
        chosen = int(np.argmax(gains / (sizes * excess)))
        cost, stake = sizes[chosen] * excess[chosen], allowed / _MOST_WASTE
        pays = len(readings) < fewest or _LOOK_AHEAD * gains[chosen] * stake > cost
        is_spent = cost > left * allowed or len(readings) >= most
        if is_spent or not pays or not prober.can_probe(space[chosen]):
            break
        watts = beliefs.task_j[chosen] / beliefs.pace_s[chosen]
        hopeless_s = _HOPELESS * max(best.task_j / watts, best.pace_s)
        is_proven = any(each.configuration == space[chosen] for each in smoothed)
        readings.append(prober.read(space[chosen], None if is_proven else hopeless_s))
    return smoothed
