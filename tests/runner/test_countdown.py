"""The time left that is shown, for recorded and constructed sequences of estimates."""

from itertools import pairwise

import pytest

from joulefront.runner.countdown import Countdown, rounded_duration, time_left

# The second of each report and its estimate, from a job with two steady cases and a noisy one.
RECORDED = """
    7.7 33.0  8.5 32.4  9.2 29.8  9.7 25.2  10.2 21.4  10.6 26.1  11.0 25.7  11.5 25.2  12.3 24.3
    12.7 21.0  13.1 16.6  13.9 9.8  14.4 15.2  15.2 14.4  15.6 14.0  16.2 16.6  17.0 15.7  17.4 15.9
    18.2 15.1  18.6 11.7  19.0 10.7  19.8 15.1  20.2 10.0  21.0 15.1  21.6 11.7  22.5 13.5  23.0 9.4
    23.7 10.8  24.3 9.2  25.0 9.4  25.8 9.4  26.3 6.8  27.2 7.8  27.6 5.3  28.1 5.3  29.3 4.1
    31.8 1.7
"""
RECORDED_END_S = 33.5


def _shown(estimate_at, seconds):
    countdown = Countdown()
    return [(countdown.update(now, estimate_at(now)), countdown.share_done) for now in seconds]


@pytest.mark.parametrize("stretch", [1, 20])
def test_a_recorded_job_counts_down_although_its_estimates_jump(stretch):
    numbers = [stretch * float(word) for word in RECORDED.split()]
    reports = list(zip(numbers[::2], numbers[1::2], strict=True))

    def estimate_at(now):
        then, left_s = max(report for report in reports if report[0] <= now)
        return left_s - (now - then)

    seconds = range(8 * stretch, 32 * stretch)
    raw = list(map(estimate_at, seconds))
    shown, shares = zip(*_shown(estimate_at, seconds), strict=True)
    assert sum(later > earlier for earlier, later in pairwise(raw)) >= 5
    assert all(later <= earlier for earlier, later in pairwise(shown))
    assert list(shares) == sorted(shares) and shares[-1] > 0.8

    def error(series):
        truth = (stretch * RECORDED_END_S - now for now in seconds)
        return sum(abs(a - b) for a, b in zip(series, truth, strict=True))

    assert error(shown) < 1.25 * error(raw)


def test_a_right_estimate_is_shown_as_it_is():
    shown = _shown(lambda now: 600 - now, range(600))
    assert [left_s for left_s, _ in shown] == pytest.approx(list(range(600, 0, -1)))
    assert shown[300][1] == pytest.approx(0.5)


@pytest.mark.parametrize("end_s", [1500, 9000])
def test_a_lasting_revision_is_taken_in_by_small_steps(end_s):
    shown = _shown(lambda now: (3600 if now < 100 else end_s) - now, range(800))
    left = [left_s for left_s, _ in shown]
    assert left[-1] == pytest.approx(end_s - 799, rel=0.06)
    assert all(abs(later / earlier - 1) < 0.02 for earlier, later in pairwise(left))


def test_a_brief_spike_does_not_raise_it():
    shown = _shown(lambda now: 9000 if 100 < now < 130 else 1000 - now, range(300))
    assert all(later[0] <= earlier[0] for earlier, later in pairwise(shown))


def test_an_unknown_or_spent_estimate_is_left_out():
    shown = _shown([None, 1, 0, -1].__getitem__, range(4))
    assert [time_left(left_s) for left_s, _ in shown] == ["", "about 5 s left", "", ""]


def test_durations_are_round():
    seconds = (1, 33, 57, 100, 3580, 7700, 90000)
    expected = ["5 s", "35 s", "1 min", "2 min", "1 h", "2 h 10 min", "25 h"]
    assert list(map(rounded_duration, seconds)) == expected
