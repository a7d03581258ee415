"""The projection, on constructed runs whose ends are known."""

import math

import numpy as np
import pytest
from bench.projection_runs import STEADY, UNSTEADY, constructed
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from joulefront.decision.projection import project, rate_error, remaining, steady_from
from joulefront.launch.progress import Curve


def curve_of(step_times, start_s=5.0):
    times = start_s + np.concatenate([[0], np.cumsum(step_times)])
    return Curve(list(range(len(times))), times.tolist())


def errors(kind, seen, steps=20_000, trials=30):
    """The likely, least and most time left over the true one, less 1, in each trial."""
    rng = np.random.default_rng(2)
    runs = [constructed(kind, steps, seen, rng) for _ in range(trials)]
    return np.array([np.array(remaining(c, c.steps[-1], steps)) / left - 1 for c, left in runs]).T


def test_the_total_includes_the_start_up_once():
    total, low, high = project(curve_of([30, 4, *[0.5] * 100], start_s=60), 10_000)
    assert total == pytest.approx(60 + 34 + 0.5 * 9998)
    assert 0.9 * total < low < total < high < 1.1 * total


@pytest.mark.parametrize("name", sorted(set(STEADY) - {"correlated noise"}))
def test_a_steady_run_gets_a_close_bound_from_one_percent(name):
    likely, low, high = errors(STEADY[name], 0.01)
    assert np.median(np.abs(likely)) < 0.015
    assert (low <= 0).all() and (high >= 0).all()
    assert np.median(high) < 0.12


@pytest.mark.parametrize("name", UNSTEADY)
def test_the_bound_allows_for_drift_and_slow_steps(name):
    assert np.mean(errors(UNSTEADY[name], 0.05)[2] >= 0) >= 0.8


def test_a_clear_drift_moves_the_projection_itself():
    assert np.median(np.abs(errors(UNSTEADY["pace doubles evenly"], 0.1)[0])) < 0.03  # a line: 0.3


def test_the_interval_narrows_to_nothing():
    step_times = np.random.default_rng(1).normal(1, 0.02, 10_000)
    found = [project(curve_of(step_times[:n]), 10_000) for n in (10, 100, 1000, 5000, 9990, 10_000)]
    widths = [each.high_s - each.low_s for each in found]
    assert widths == sorted(widths, reverse=True)
    assert found[-1] == pytest.approx([5 + step_times.sum()] * 3)
    assert project(curve_of([1, 1, 1]), 2) == (7, 7, 7)


def test_two_or_three_whole_launches():
    two = project(Curve([1000, 3000], [12, 32]), 100_000)
    three = project(Curve([1000, 3000, 9000], [12, 32, 92]), 100_000)
    assert two.total_s == three.total_s == pytest.approx(1002)
    assert 1002 < three.high_s < two.high_s < 1200
    # Where start-up is most of both launches, their difference tells little.
    assert project(Curve([1000, 3000], [112, 114]), 100_000).high_s > 400
    assert project(Curve([1000, 3000], [12, 11.9]), 100_000).high_s > 11.9 / 3000 * 100_000


def test_no_step_no_projection():
    with pytest.raises(ValueError, match="at least one step"):
        project(Curve([0], [1]), 10)


@pytest.mark.parametrize(
    ("step_times", "index"),
    [
        ([1] * 100, 0),
        ([9, 1, 1], 1),
        ([50, 1, 1, 8] + [1] * 96, 4),
        ([1.4] * 30 + [1] * 70, 30),
        ([0.7] * 30 + [1] * 70, 30),
        ([1.4] * 70 + [1] * 30, 70),
        (([6] + [1] * 29) * 4, 0),
        ([1] * 45 + [20] + [1] * 54, 0),
    ],
)
def test_steady_from(step_times, index):
    noise = np.random.default_rng(1).normal(1, 0.01, len(step_times))
    # A noisy step right after the warm-up may go with it.
    assert index <= steady_from(curve_of(step_times * noise)) <= index + (index > 4)


def test_slow_steps_on_a_schedule_count_at_their_period():
    period = [1] * 29 + [31]
    assert project(curve_of(period * 3 + [1] * 28), 30_000).total_s == pytest.approx(
        60_000, rel=0.002
    )


@pytest.mark.parametrize("memory", [0, 0.9])
def test_rate_error_is_the_scatter_between_runs(memory):
    rng = np.random.default_rng(3)
    runs = [1 + 0.02 * lfilter([1], [1, -memory], rng.normal(size=600)) for _ in range(200)]
    for first, last in ((100, 600), (100, 104))[: 1 if memory else 2]:
        scatter = np.std([math.log(run[first:last].sum()) for run in runs])
        stated = np.median([rate_error(curve_of(run), first, last) for run in runs[:40]])
        assert stated == pytest.approx(scatter, rel=0.25)
    assert rate_error(curve_of(runs[0]), 700, 800) == math.inf


@settings(max_examples=150, deadline=None)
@given(
    st.lists(
        st.tuples(st.integers(1, 1000), st.sampled_from([0, 1e-3, 1, 1.01, 2, 900])), min_size=1
    ),
    st.sampled_from([1, 1.0001, 2, 1000, 1e6]),
)
def test_any_curve_gives_an_ordered_interval(intervals, factor):
    steps, times = np.cumsum(intervals, axis=0).T
    curve = Curve(steps.tolist(), (1 + times).tolist())
    total, low, high = project(curve, factor * steps[-1])
    assert curve.times_s[-1] <= low <= total <= high < math.inf
    assert 0 <= steady_from(curve) < max(1, len(steps) - 1)
    assert rate_error(curve, 0, steps[-1]) > 0
