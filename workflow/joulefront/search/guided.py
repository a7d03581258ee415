"""The guided search of a bag: a model picks each probe, until none would pay for itself."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr

from joulefront.search.bag_space import Configuration, guesses
from joulefront.search.prober import (
    NOISE,
    UNLIKELY_TO_PAY,
    Performance,
    Prober,
    Probing,
    SearchSkipped,
)
from joulefront.search.surrogate import Floats, Surrogate, expected_improvement, features

LEAST_WAVES = 60  # of a full node; in a smaller bag, a few probes cost more than 10% of it
_COARSEST = 0.15  # probes with a larger error cannot be told apart
_MOST_WASTE = 0.2  # of one bag's energy
_FULL_SEARCH = 1000  # a smaller bag may waste as much as one this large, out of its savings
_MOST_PROBES = 300
_LOOK_AHEAD = 15  # a probe also prepares later ones, so it is worth more than its own gain
_HOPELESS = 2.0  # times the best one's energy
_BOLDEST = 4.0  # the model is too sure of itself, so at first its errors are multiplied by this
_REFIT_GROWTH = 1.25


def least_energy(measured: Sequence[Performance], most_pace_s: float) -> Performance:
    """The least energy among those that are fast enough, or else the fastest."""
    return min(measured, key=lambda each: (max(each.pace_s, most_pace_s), each.task_j))


class _Estimates:
    """The energy and the pace of every configuration, as the model estimates them."""

    def __init__(self, space: Sequence[Configuration]) -> None:
        self._space, self._index = space, {each: index for index, each in enumerate(space)}
        points, self.factors = features(
            [[c.node_type, c.at_once, c.threads, *dict(c.alternatives).values()] for c in space],
            [[value for _, value in each.knobs] for each in space],
        )
        self._model, self._fitted = Surrogate(points), 2
        unused = np.log([each.cores for each in space])
        # Until shown otherwise, cores left idle cost time, and about half as much energy.
        self._expected = np.outer(unused.max() - unused, [1 / 3, 2 / 3])

    def update(self, measured: list[Performance]) -> list[Performance]:
        """Returns the figures of the usable configurations, with the noise smoothed out."""
        probed = np.array([self._index[each.configuration] for each in measured])
        values = np.log([(each.task_j, each.pace_s) for each in measured])
        is_usable = np.array([each.is_usable for each in measured])
        least = values[is_usable].min(0)
        values -= least
        values[~is_usable] = np.maximum(values[~is_usable], math.log(_HOPELESS)) + 0.25
        # Very bad figures are damped, so that they do not roughen the model near the good ones.
        values[:, 0] = np.log1p(values[:, 0])
        values -= self._expected[probed]
        offset = values.mean(0)
        noise = np.array([each.error**2 + NOISE**2 for each in measured]) + 0.005 * ~is_usable
        if len(measured) >= _REFIT_GROWTH * self._fitted:
            self._model.fit(probed.tolist(), values[:, 0] - offset[0], noise)
            self._fitted = len(measured)
        means, self._error = self._model.predict(probed.tolist(), values - offset, noise)
        self._score, log_pace = (means + offset + self._expected).T
        self.task_j = np.exp(np.expm1(self._score.clip(max=3)) + least[0])
        self.pace_s = np.exp(log_pace + least[1])
        self._broken = probed[~is_usable]
        return [self._smoothed(index) for index in np.setdiff1d(probed, self._broken)]

    def _smoothed(self, index: int) -> Performance:
        each, pace_s = self._space[index], float(self.pace_s[index])
        busy_w = float(self.task_j[index]) / pace_s
        return Performance(each, pace_s * each.at_once, busy_w, float(self._error[index]))

    def gains(self, best: Performance, most_pace_s: float, boldness: float) -> Floats:
        """The share of its energy that a probe of each configuration is expected to save."""
        error = boldness * self._error
        # While nothing is fast enough, whatever is faster than the best may still be of use.
        in_time = ndtr(np.log(max(most_pace_s, best.pace_s) / self.pace_s) / error)
        least = self._score[self._index[best.configuration]]
        gain = expected_improvement(least, self._score, error)
        # A probe adds little where the model's error is already below the noise.
        gain *= 1 - NOISE / np.hypot(self._error / math.sqrt(2), NOISE)
        gain[self._broken] = 0
        return np.asarray(gain * in_time)


def guided(prober: Prober, space: Sequence[Configuration]) -> Probing[list[Performance]]:
    """Costs and savings are counted in tasks on the best configuration."""
    yield from prober.pilot(space, LEAST_WAVES)
    if (error := prober.error(guesses(space)[0])) > _COARSEST:
        raise SearchSkipped(
            f"{UNLIKELY_TO_PAY}: the tasks differ so much that a probe errs by {error:.0%}. If "
            "they are safe to repeat, say `repeatable`."
        )
    measured, most_pace_s = [], prober.most_pace_s
    for guess in guesses(space):
        measured.append((yield from prober.measure(guess)))
    if not any(each.is_usable for each in measured):
        return measured
    estimates, sizes = _Estimates(space), np.array([prober.size(each) for each in space])
    fewest, most = min(2 * estimates.factors + 2, len(space)), min(_MOST_PROBES, 6 * len(space))
    while smoothed := estimates.update(measured):
        best = least_energy(smoothed, most_pace_s)
        saved = prober.count * (measured[0].task_j / best.task_j - 1)
        allowed = max(_MOST_WASTE * prober.count, min(_MOST_WASTE * _FULL_SEARCH, saved))
        if prober.wasted(best) > allowed / 3:
            yield from prober.learn_mean_size(best)
        left = 1 - prober.wasted(best) / allowed
        gains = estimates.gains(best, most_pace_s, 1 + (_BOLDEST - 1) * min(max(2 * left, 0), 1))
        relative = estimates.task_j / best.task_j
        # A task that is not repeated is work done, so only its excess is a cost.
        excess = relative.clip(1, _HOPELESS) if prober.is_paired else (relative - 0.9).clip(0.1)
        chosen = int(np.argmax(gains / (sizes * excess)))
        cost, stake = sizes[chosen] * excess[chosen], allowed / _MOST_WASTE
        pays = len(measured) < fewest or _LOOK_AHEAD * gains[chosen] * stake > cost
        is_spent = cost > left * allowed or len(measured) >= most
        if is_spent or not pays or not prober.can_probe(space[chosen]):
            break
        watts = estimates.task_j[chosen] / estimates.pace_s[chosen]
        hopeless_s = _HOPELESS * max(best.task_j / watts, best.pace_s)
        is_proven = any(each.configuration == space[chosen] for each in smoothed)
        limit_s = None if is_proven else hopeless_s
        measured.append((yield from prober.measure(space[chosen], limit_s)))
    return smoothed
