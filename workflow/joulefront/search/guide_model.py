"""One Gaussian process for the logarithms of time and energy of all cases.

Its prior is a sum: the scaling laws, an effect of each factor, effects of the factors together,
and a quirk of each single case. Each part but the laws exists twice. One changes the time, and the
energy with it. The other changes only the power. The size of each part is learnt from the probes.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from joulefront.search.guide_factors import NODES, OTHER, Factors, Indexes
from joulefront.search.guide_laws import DRAWS, Laws
from joulefront.search.guide_standings import Standings
from joulefront.search.surrogate import Floats

# The sizes that are expected before any probe, as standard deviations of log time and log power.
_KNOWN_FACTOR, _OTHER_FACTOR = (0.08, 0.04), (0.25, 0.06)
_TOGETHER, _OTHERS_TOGETHER = (0.07, 0.025), (0.15, 0.04)
_QUIRK = (0.05, 0.03)
_LEVEL = 3.0  # the probes alone say how long the program runs, and at what power
_REACH = 0.6  # of a factor's range: levels this far apart are correlated by a half
_PRIOR_WEIGHT = 5.0  # an expected size counts as much as this many observed effects
_TAILS = 4.0  # the degrees of freedom of the quirks' t distribution
_ROUNDS = 4
_KEPT = 5000  # the laws are computed once for a space of up to this many cases


class Belief(NamedTuple):
    """Means, variances and the covariance of the logarithms, with an entry for each case."""

    time: Floats
    energy: Floats
    time_variance: Floats
    energy_variance: Floats
    covariance: Floats


def _matern(distance: Floats) -> Floats:
    """The Matérn kernel of smoothness 3/2."""
    scaled = distance * (3**0.5 / _REACH)
    return (1 + scaled) * np.exp(-scaled)


def _paired(time: Floats, power: Floats) -> Floats:
    """The covariance of times followed by energies, from those of time and of power."""
    rows, columns = time.shape
    both = np.tile(time, (2, 2))
    both[rows:, columns:] += power
    return both


class Prior:
    """What is believed of a space before any probe."""

    def __init__(self, factors: Factors, laws: Laws) -> None:
        self._factors, self._laws = factors, laws
        everything = np.arange(factors.count)
        some = everything if factors.count <= _KEPT else everything[:: factors.count // 500]
        draws = np.array(laws.draws(some))
        self._centres = draws.mean(axis=1, keepdims=True)
        self._kept = draws - self._centres if factors.count <= _KEPT else None
        has_others = sum(factor.role == OTHER for factor in factors.varying) > 1
        sizes = [_OTHER_FACTOR if f.role == OTHER else _KNOWN_FACTOR for f in factors.varying]
        sizes += [_TOGETHER, _OTHERS_TOGETHER if has_others else _TOGETHER, _QUIRK]
        self.variances = np.array(sizes).T ** 2  # a row for time and one for power

    def laws(self, cases: Indexes) -> tuple[Floats, Floats]:
        """The means of the times followed by the energies, and a root of their covariance."""
        if self._kept is None:
            draws = np.array(self._laws.draws(cases)) - self._centres
        else:
            draws = self._kept[:, cases]
        draws = draws.reshape(-1, DRAWS)
        mean = draws.mean(axis=1)
        levels = _LEVEL * np.repeat([[1, 0], [1, 1]], len(cases), axis=0)
        return mean, np.hstack([(draws - mean[:, None]) / DRAWS**0.5, levels])

    def oddness(self, cases: Indexes) -> Floats:
        """The variance of each case's quirk, over the usual. Odd rank counts have larger ones."""
        return np.asarray(1 + 3 * self._laws.lopsidedness[cases])

    def correlations(self, rows: Indexes, columns: Indexes) -> Floats:
        """One matrix for each part but the quirks, in the order of `variances`."""
        parts = np.empty((self.variances.shape[1] - 1, len(rows), len(columns)))
        in_a_node, across_nodes = np.ones(parts.shape[1:]), np.ones(parts.shape[1:])
        for part, factor in zip(parts, self._factors.varying, strict=False):
            gaps = factor.gaps(rows, columns)
            part[:] = 1 - gaps if factor.places is None else _matern(gaps)
            together = across_nodes if factor.role == NODES else in_a_node
            together *= 1 - 0.6 * gaps if factor.places is None else part
        parts[-2], parts[-1] = in_a_node * across_nodes, in_a_node
        return parts


class Model:
    """The prior, updated with the probes. There must be at least one."""

    def __init__(self, prior: Prior, standings: Standings) -> None:
        self._prior, self._probed = prior, standings.cases
        count = len(self._probed)
        mean, self._root = prior.laws(self._probed)
        misses = np.concatenate([standings.time, standings.energy]) - mean
        self._levels = misses.reshape(2, count).mean(axis=1)
        misses -= np.repeat(self._levels, count)
        fixed = self._root @ self._root.T + np.diag(np.tile(1 / standings.precision, 2))
        parts = prior.correlations(self._probed, self._probed)

        self._variances = prior.variances
        self._outlying = np.ones((2, count))  # each probed case's quirk, over the usual variance
        for rounds_left in range(_ROUNDS, -1, -1):
            covariance = fixed + self._departures(self._probed, self._probed, parts)
            factor = cho_factor(covariance, lower=True, check_finite=False)
            self._inverse = cho_solve(factor, np.eye(2 * count), check_finite=False)
            self._weights = self._inverse @ misses
            if rounds_left:
                self._resize(parts)

    def _resize(self, parts: Floats) -> None:
        """One step of MacKay's fixed-point rule towards the likeliest size of each part.

        Each case's quirk is sized too, so that one outlier does not mislead about its neighbours.
        """
        count = len(self._probed)
        both, inverse = self._weights.reshape(2, count), self._inverse.reshape(2, count, 2, count)
        weights = np.array([both.sum(axis=0), both[1]])
        traces = np.array([inverse.sum(axis=(0, 2)), inverse[1, :, 1]])
        flat = parts.reshape(len(parts), -1).T
        fits = (weights[:, :, None] * weights[:, None]).reshape(2, -1) @ flat
        effects = traces.reshape(2, -1) @ flat
        own = self._outlying * self._prior.oddness(self._probed)
        own_fits, own_effects = own * weights**2, own * traces.diagonal(axis1=1, axis2=2)
        quirk = self._variances[:, -1:]
        self._outlying = (_TAILS + self._outlying * quirk * own_fits) / (
            _TAILS + quirk * own_effects
        )
        expected = _PRIOR_WEIGHT * self._prior.variances
        self._variances = (
            expected + self._variances**2 * np.column_stack([fits, own_fits.sum(axis=1)])
        ) / (_PRIOR_WEIGHT + self._variances * np.column_stack([effects, own_effects.sum(axis=1)]))

    def _quirks(self, cases: Indexes) -> Floats:
        """The variance of each case's quirk, with a row for time and one for power."""
        places = np.searchsorted(self._probed, cases).clip(max=len(self._probed) - 1)
        outlying = np.where(self._probed[places] == cases, self._outlying[:, places], 1)
        return np.asarray(self._variances[:, -1:] * outlying * self._prior.oddness(cases))

    def _departures(self, rows: Indexes, columns: Indexes, parts: Floats | None = None) -> Floats:
        """The covariance of all that the laws leave out. `parts` are the prior's correlations."""
        if parts is None:
            parts = self._prior.correlations(rows, columns)
        sums = self._variances[:, :-1] @ parts.reshape(len(parts), -1)
        quirks = np.equal.outer(rows, columns) * self._quirks(columns)[:, None]
        return _paired(*(sums.reshape(quirks.shape) + quirks))

    def _conditioned(self, cases: Indexes) -> tuple[Floats, Floats, Floats]:
        """The means, the root of the laws' covariance, and the covariance with the probed cases."""
        mean, root = self._prior.laws(cases)
        cross = root @ self._root.T + self._departures(cases, self._probed)
        return mean + np.repeat(self._levels, len(cases)) + cross @ self._weights, root, cross

    def predict(self, cases: Indexes) -> Belief:
        count = len(cases)
        mean, root, cross = self._conditioned(cases)
        left = np.hstack([root, -cross @ self._inverse]).reshape(2, count, -1)
        right = np.hstack([root, cross]).reshape(2, count, -1)
        time, power = self._variances[:, :-1].sum(axis=1, keepdims=True) + self._quirks(cases)

        def moment(first: int, second: int) -> Floats:
            return np.asarray(np.einsum("ij,ij->i", left[first], right[second]) + time)

        variances = np.maximum([moment(0, 0), moment(1, 1) + power], 1e-10)
        return Belief(mean[:count], mean[count:], variances[0], variances[1], moment(0, 1))

    def sample(self, cases: Indexes, normals: Floats) -> tuple[Floats, Floats]:
        """Possible times and energies: a row for each case, and a column for each of `normals`."""
        mean, root, cross = self._conditioned(cases)
        covariance = root @ root.T + self._departures(cases, cases)
        covariance += 1e-6 * np.eye(len(mean)) - cross @ self._inverse @ cross.T
        drawn = mean[:, None] + np.linalg.cholesky(covariance) @ normals[: len(mean)]
        return drawn[: len(cases)], drawn[len(cases) :]
