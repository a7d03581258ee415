"""The best rational approximation of x^power on an interval, in relative error, by Remez's method.

Interpolation is too ill-conditioned for doubles, so it is done in decimals. Zeros and poles are
not, and all else uses those.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal, localcontext
from functools import cache
from itertools import zip_longest

import numpy as np
from numpy.typing import NDArray
from scipy.special import ellipj, ellipkm1

from joulefront.errors import BadInput

Reals = NDArray[np.float64]
Polynomial = list[Decimal]  # the constant first

_DIGITS = 120
_GRID_PER_SWING = 32
_MOST_DEGREE, _MOST_STEPS = 60, 20


@dataclass(frozen=True)
class Rational:
    """r(x) = constant + the sum of residue / (x + shift). The shifts ascend."""

    constant: float
    residues: tuple[float, ...]
    shifts: tuple[float, ...]
    error: float  # the largest of |r(x) / x^power - 1|

    def __call__(self, x: Reals) -> Reals:
        terms = np.array(self.residues) / (x[..., None] + np.array(self.shifts))
        return np.asarray(self.constant + terms.sum(axis=-1))


@cache
def approximate(power: float, low: float, high: float, error: float) -> Rational:
    """With the fewest poles that reach `error`. The power is from -1 to below 1, and not 0."""
    if power == -1:
        return Rational(0, (1,), (0,), 0)
    high = max(high, 4 * low)  # on a narrow interval, even one pole could be better than doubles
    for degree in range(1, _MOST_DEGREE + 1):
        expected = _expected_error(power, low, high, degree)
        if expected < 1.2 * error and (found := _best(power, low, high, degree)).error <= error:
            return found
        if expected < error / 10:
            break
    raise BadInput(
        f"no rational approximation of x^{power:g} on [{low:g}, {high:g}] reaches an error of "
        f"{error:g} in double precision; allow a larger error, or a heavier quark"
    )


def _expected_error(power: float, low: float, high: float, degree: int) -> float:
    """The asymptotic form, which is good to a few percent from the first degrees on."""
    fall = math.pi * float(ellipkm1(1 - low / high) / ellipkm1(low / high))
    return 4 * math.sin(math.pi * abs(power)) * math.exp(-(2 * degree + 1) * fall)


def _best(power: float, low: float, high: float, degree: int) -> Rational:
    # For the square root, Zolotarev's solution has its extremes at 1 / dn^2 of equal steps.
    steps = np.linspace(0, ellipkm1(low / high) / 2, (2 * degree + 1) * _GRID_PER_SWING // 2 + 1)
    half = low / ellipj(steps, 1 - low / high)[2] ** 2
    grid = np.concatenate([half, low * high / half[-2::-1]])
    reference = np.arange(0, len(grid), _GRID_PER_SWING)
    level = _expected_error(power, low, high, degree)
    for _ in range(_MOST_STEPS):
        with localcontext(prec=_DIGITS):
            found = _levelled(power, grid[reference], level)
        errors = found(grid) / grid**power - 1
        swings = np.split(np.arange(len(grid)), np.flatnonzero(np.diff(errors > 0)) + 1)
        extremes = np.array([swing[abs(errors[swing]).argmax()] for swing in swings])
        heights = abs(errors[extremes])
        if len(extremes) != len(reference) or heights.max() < 1.01 * heights.min():
            break
        reference, level = extremes, found.error
    # An extreme between two points of the grid is higher than they are, by 0.2% at most.
    error = 1.002 * float(heights.max()) if min(found.shifts) > 0 else math.inf
    return replace(found, error=error)


def _levelled(power: float, points: Reals, guess: float) -> Rational:
    """The one whose errors at the 2n + 2 points are equal in size and alternate in sign.

    Of the levels that allow this, only the lowest leaves no pole between the points. So the search
    starts below it, and tests the middle point, where that solution weighs most.
    """
    xs, middle = [Decimal(x) for x in points], len(points) // 2
    tested = xs.pop(middle)
    with localcontext(prec=_DIGITS // 3):
        exact = [Decimal(x) ** Decimal(power) for x in points]

    def fit(level: Decimal) -> tuple[Polynomial, Polynomial, Decimal]:
        values = [f * (1 + level * (-1) ** i) for i, f in enumerate(exact)]
        wanted = values.pop(middle)
        top, bottom = _interpolant(xs, values)
        return top, bottom, _value(top, tested) / _value(bottom, tested) - wanted

    before, level = (Decimal(math.copysign(share * guess, power)) for share in (0.89, 0.9))
    miss_before = fit(before)[2]
    for _ in range(_MOST_STEPS):  # of the secant method
        top, bottom, miss = fit(level)
        step = miss * (level - before) / (miss - miss_before)
        if abs(step / level) < 1e-4:
            break
        before, miss_before, level = level, miss, level - step
    poles = _negative_roots(bottom)
    residues = [float(_value(top, pole) / _value(_slope(bottom), pole)) for pole in poles]
    shifts = tuple(float(-pole) for pole in poles)
    return Rational(float(top[-1] / bottom[-1]), tuple(residues), shifts, float(abs(level)))


def _interpolant(xs: Sequence[Decimal], values: Sequence[Decimal]) -> tuple[Polynomial, Polynomial]:
    """Thiele's continued fraction through the points, as a numerator and a denominator."""
    terms = list(values)
    for k in range(len(xs) - 1):
        terms[k + 1 :] = [(xs[i] - xs[k]) / (terms[i] - terms[k]) for i in range(k + 1, len(xs))]
    top, bottom = [terms[-1]], [Decimal(1)]
    for x, term in zip(xs[-2::-1], terms[-2::-1], strict=True):
        columns = zip_longest(top, bottom, [Decimal(0), *bottom], fillvalue=Decimal(0))
        top, bottom = [term * a - x * b + raised for a, b, raised in columns], top
    return top, bottom


def _value(polynomial: Polynomial, x: Decimal) -> Decimal:
    total = Decimal(0)
    for coefficient in reversed(polynomial):
        total = total * x + coefficient
    return total


def _slope(polynomial: Polynomial) -> Polynomial:
    return [n * coefficient for n, coefficient in enumerate(polynomial)][1:]


def _negative_roots(polynomial: Polynomial) -> list[Decimal]:
    """From the right of all real roots, Newton's method descends to the nearest without fail."""
    roots, x = [], Decimal(0)
    while len(polynomial) > 1:
        slope = _slope(polynomial)
        for _ in range(_DIGITS):
            x -= (step := _value(polynomial, x) / _value(slope, x))
            if abs(step) < abs(x) * Decimal("1e-25"):
                break
        roots.append(x)
        quotient = [polynomial[-1]]
        for coefficient in polynomial[-2:0:-1]:
            quotient.append(coefficient + x * quotient[-1])
        polynomial = quotient[::-1]
    return roots
