"""The forecast of when a case will have been launched enough."""

import numpy as np
import pytest

from joulefront.stats.stopping import is_narrow, samples_needed


def test_samples_needed_is_near_where_the_rule_stops():
    rng = np.random.default_rng(0)
    series = [list(rng.normal(1, 0.05, 200)) for _ in range(40)]
    stops = [next(n for n in range(1, 200) if is_narrow(each[:n], 0.03)) for each in series]
    guesses = [samples_needed(each[:10], 0.03) for each in series]
    assert np.median(guesses) == pytest.approx(np.median(stops), rel=0.4)
