"""Work out again the energy of NVML's readings that the GPU script has kept."""

import numpy as np
import pytest
from scipy.integrate import cumulative_trapezoid

from joulefront.energy.account import account
from joulefront.energy.channel import COUNTER
from joulefront.energy.marks import TIMED, Region
from joulefront.energy.trace import Trace


def _plain_joules(series, region):
    """By interpolation alone, and its error: each edge is known to a reading and an update."""
    channel = series.channel
    times, values = np.array([each for each in series.readings if each[1] is not None]).T
    if channel.method != COUNTER:
        values = cumulative_trapezoid(values, times, initial=0)
    joules = channel.unit * np.diff(np.interp(region.intervals, times, values)).sum()
    return joules, 2 * (channel.interval_s + channel.update_s) * joules / region.time_s


def assert_replayed(launch):
    """Today's code must give what the run gave, and what a plain sum of the readings gives."""
    trace = Trace.from_json(launch["trace"])
    (region,) = (Region(**each) for each in launch["regions"] if each["name"] == TIMED)
    rows = [row for row in launch["energy"] if row["region"] == TIMED]
    stated = {(row["channel"], row["method"]): row["energy_j"] for row in rows}
    assert trace.series
    for series, row in zip(trace.series, account(trace, [region]), strict=True):
        assert row.energy_j == pytest.approx(stated[row.channel, row.method], rel=1e-3)
        joules, error = _plain_joules(series, region)
        assert row.energy_j == pytest.approx(joules, abs=error)
