"""Seeded simulations at the spreads where stopping hurts most; `make bench` runs the full grid."""

import random
import sys

import pytest

from joulefront.stats.intervals import risk_above
from support import ROOT

sys.path.append(str(ROOT))
from bench import coverage


@pytest.mark.parametrize("shape", coverage.NOISES)
class TestUnderTheStoppingRule:
    @pytest.mark.parametrize("spread", [0.02, 0.05, 0.08])
    def test_median(self, shape, spread):
        assert coverage.median_coverage(shape, spread, 1500) >= 0.93

    @pytest.mark.parametrize("paired", [True, False])
    def test_ratio(self, shape, paired):
        assert coverage.ratio_coverage(shape, (0.02, 0.05), paired, 600) >= 0.93

    def test_risk(self, shape):
        assert coverage.risk_coverage(shape, 0.03, 1000) >= 0.93


@pytest.mark.parametrize("risk", [0.3, 0.1, 0.01, 0.001])
@pytest.mark.parametrize("power", [2, 4, 20])
def test_the_risk_bound_holds_on_power_law_tails(power, risk):
    rng = random.Random(1)
    limit = risk ** (-1 / power)
    samples = ([rng.paretovariate(power) for _ in range(6)] for _ in range(1000))
    held = sum(risk_above(six, limit).high >= risk for six in samples)
    assert held >= 930
