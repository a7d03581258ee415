"""A Gaussian process over a finite set of points, and the gain to expect from probing each."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from scipy.special import ndtr

Floats = NDArray[np.float64]

# Log-normal priors: a factor's reach, as a share of its range; and the spread of a log figure.
_REACH, _SPREAD, _PRIOR_WIDTH = 1.4, 0.3, 1.0
_OFFSET_VARIANCE = 0.25
_QUIRK = 0.01  # how far a single point may depart from any smooth trend


def features(
    factors: Sequence[Sequence[object]], knobs: Sequence[Sequence[float]]
) -> tuple[Floats, int]:
    """The coordinates of each point, and the number of factors and knobs that vary.

    Both arguments have a row for each point. A number counts by its logarithm, and each name gets
    a column. Numeric factors often act through their ratios and products (ranks times threads, a
    tile over a block), so these are columns too. Knobs, such as clocks, are not paired.
    """
    names: list[Floats] = []
    sizes: list[Floats] = []
    varying = [values for values in zip(*factors, strict=True) if len(set(values)) > 1]
    for values in varying:
        if (numbers := _as_numbers(values)) is not None:
            sizes.append(numbers)
        else:
            names += [np.array([0.7 * (v == name) for v in values]) for name in sorted(set(values))]
    turned = [column for column in np.log(knobs).T if np.ptp(column)]
    pairs = [a + sign * b for a, b in combinations(sizes, 2) for sign in (1, -1)]
    spans = [c / np.ptp(c) for c in (*turned, *sizes, *pairs) if np.ptp(c) > 1e-9]
    return np.column_stack([*names, *(c - c.min() for c in spans)]), len(varying) + len(turned)


def _as_numbers(values: Sequence[object]) -> Floats | None:
    try:
        numbers = np.array(values, dtype=float)
    except ValueError:
        return None
    if not (np.isfinite(numbers).all() and np.ptp(numbers)):
        return None
    return np.log(numbers) if numbers.min() > 0 else numbers


def expected_improvement(best: float, mean: Floats, error: Floats) -> Floats:
    """How far below `best` each value is expected to lie, if a value above it counts as 0."""
    lead = (best - mean) / error
    return np.asarray(error * (lead * ndtr(lead) + np.exp(-(lead**2) / 2) / math.sqrt(2 * math.pi)))


def _matern(distance: Floats) -> Floats:
    """The Matérn kernel of smoothness 5/2."""
    return (1 + distance + distance**2 / 3) * np.exp(-distance)


class Surrogate:
    def __init__(self, points: Floats) -> None:
        self._points = points
        self._prior = np.log([*[_REACH] * points.shape[1], _SPREAD])
        self._scales = self._prior  # the logarithms of each factor's reach, then of the spread
        self._known: dict[int, Floats] = {}

    def _covariance(self, index: int) -> Floats:
        """The covariance of one point with all points. It is cached until the next fit."""
        if index not in self._known:
            gaps = (self._points - self._points[index]) ** 2
            distance = np.sqrt(5 * gaps @ np.exp(-2 * self._scales[:-1]))
            variance = math.exp(2 * self._scales[-1])
            self._known[index] = variance * _matern(distance) + _OFFSET_VARIANCE
            self._known[index][index] += _QUIRK**2
        return self._known[index]

    def fit(self, probed: Sequence[int], values: Floats, noise: Floats) -> None:
        """Choose the most probable scales. `noise` holds the variances of the values."""
        points = self._points[list(probed)]
        gaps = (points[:, None] - points) ** 2
        fixed = _OFFSET_VARIANCE + np.diag(noise) + _QUIRK**2 * np.equal.outer(probed, probed)

        def cost(scales: Floats) -> tuple[float, Floats]:
            parts, variance = 5 * gaps * np.exp(-2 * scales[:-1]), math.exp(2 * scales[-1])
            distance = np.sqrt(parts.sum(2))
            signal = variance * _matern(distance)
            factor = cho_factor(signal + fixed, lower=True)
            weights = cho_solve(factor, values)
            slope = (cho_solve(factor, np.eye(len(values))) - np.outer(weights, weights)) / 2
            by_part = slope * variance * (1 + distance) * np.exp(-distance) / 3
            gradient = np.append(np.tensordot(by_part, parts), 2 * (slope * signal).sum())
            off = (scales - self._prior) / _PRIOR_WIDTH
            misfit = values @ weights / 2 + np.log(np.diag(factor[0])).sum()
            return float(misfit + off @ off / 2), gradient + off / _PRIOR_WIDTH

        from scipy.optimize import minimize  # slow to load, and most studies search nothing

        bounds = [(-4, 3)] * len(self._prior)
        self._scales = minimize(cost, self._scales, jac=True, bounds=bounds, tol=1e-3).x
        self._known.clear()

    def predict(
        self, probed: Sequence[int], values: Floats, noise: Floats
    ) -> tuple[Floats, Floats]:
        """At every point, the mean of each column of `values`, and their standard deviation."""
        cross = np.array([self._covariance(index) for index in probed])
        lower = np.linalg.cholesky(cross[:, list(probed)] + np.diag(noise))
        inverse = solve_triangular(lower, np.eye(len(lower)), lower=True)
        whitened = inverse @ cross
        variance = (
            math.exp(2 * self._scales[-1])
            + _OFFSET_VARIANCE
            + _QUIRK**2
            - np.einsum("ij,ij->j", whitened, whitened)
        )
        return whitened.T @ (inverse @ values), np.sqrt(np.maximum(variance, 1e-12))
