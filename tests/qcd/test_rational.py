"""Rational approximations, against Zolotarev's closed form and Chebyshev's theorem."""

import numpy as np
import pytest
from scipy.special import ellipj, ellipk

from joulefront.errors import BadInput
from joulefront.workloads.qcd.hmc.rational import approximate


@pytest.mark.parametrize("power", [-3 / 4, -1 / 2, -1 / 4, -1 / 64, 1 / 8, 1 / 2])
@pytest.mark.parametrize(("low", "error"), [(1, 1e-3), (0.01, 1e-10), (3e-6, 1e-8)])
def test_the_error_is_met_and_swings_equally_as_only_the_best_one_does(power, low, error):
    found, x = approximate(power, low, 8, error), np.geomspace(low, 8, 20_000)
    errors = found(x) / x**power - 1
    assert 0.99 * found.error < abs(errors).max() <= 1.001 * found.error < 1.001 * error
    extremes = np.sign(errors[abs(errors) > 0.97 * found.error])
    assert 1 + np.count_nonzero(np.diff(extremes)) == 2 * len(found.shifts) + 2
    assert (np.diff([0, *found.shifts]) > 0).all()


def test_the_inverse_square_root_has_zolotarevs_poles():
    found, m = approximate(-0.5, 0.01, 8, 1e-6), 1 - 0.01 / 8
    count = 2 * len(found.shifts) + 1
    sn, cn, _, _ = ellipj(np.arange(1, count, 2) * ellipk(m) / count, m)
    np.testing.assert_allclose(found.shifts, 0.01 * (sn / cn) ** 2, rtol=1e-6)


@pytest.mark.parametrize(("power", "low", "high"), [(-1, 0.01, 8), (-0.5, 1e6, 1e6 + 8)])
def test_trivial_cases(power, low, high):
    x = np.array([low, high])
    np.testing.assert_allclose(approximate(power, low, high, 1e-10)(x), x**power, rtol=1e-10)


def test_what_doubles_cannot_hold_is_refused():
    with pytest.raises(BadInput, match="no rational approximation of x"):
        approximate(0.5, 0.01, 8, 1e-17)
