import math
import random
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from joulefront.config.programs import Limits
from joulefront.decision.choice import decide
from joulefront.decision.front import Option, pareto
from joulefront.stats.stopping import is_narrow

NOISE = [1.0, 1.02, 0.98, 1.01, 0.99, 1.03, 0.97, 1.0]


def _option(label, time_s, energy_j, shift=0):
    noise = NOISE[shift:] + NOISE[:shift]
    times, energies = ({n: x * share for n, share in enumerate(noise)} for x in (time_s, energy_j))
    return Option(label, label, times, energies)


OPTIONS = [
    _option("fast", 10, 1000),
    _option("balanced", 11, 800),
    _option("frugal", 20, 600),
    _option("frugal too", 21, 603, shift=1),
    _option("poor", 30, 2000),
]


def _labels(options):
    return [option.label for option in options]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 8), st.integers(1, 8)), max_size=20))
def test_the_front_is_what_nothing_dominates(points):
    options = [Option(n, "", {0: t}, {0: e}) for n, (t, e) in enumerate(points)]
    expected = {
        n
        for n, (t, e) in enumerate(points)
        if not any(u <= t and f <= e and (u, f) != (t, e) for u, f in points)
    }
    assert {option.key for option in pareto(options)} == expected


def test_winners_come_with_their_ties():
    decision = decide(OPTIONS, Limits())
    assert _labels(decision.front) == ["fast", "balanced", "frugal"]
    assert _labels(decision.fastest) == ["fast"]
    assert _labels(decision.least_edp) == ["balanced"]
    assert _labels(decision.recommended) == ["frugal", "frugal too"]


@pytest.mark.parametrize(
    ("limits", "choice"),
    [
        ({"deadline": "15s"}, "balanced"),
        ({"deadline": "10.5s"}, "fast"),
        ({"energy_budget": "0.7kJ"}, "frugal"),
        ({"power_limit": "29W"}, "frugal too"),
    ],
)
def test_the_choice_respects_each_limit(limits, choice):
    assert decide(OPTIONS, Limits(**limits)).choice.label == choice


def test_a_case_that_meets_a_deadline_only_in_the_median_gives_way():
    decision = decide(OPTIONS, Limits(deadline=20.1))
    assert (decision.choice.label, decision.too_risky.label) == ("balanced", "frugal")
    assert decision.risk.value < 0.05


def test_where_no_case_is_safe_the_least_risk_wins():
    options = [_option("closer", 10.1, 500), _option("close", 10, 900)]
    decision = decide(options, Limits(deadline=10.15))
    assert decision.choice.label == "close"
    assert 0.2 < decision.risk.value < decision.risk.high


def test_even_three_launches_can_show_a_risk():
    erratic = Option(0, "erratic", {0: 8, 1: 9, 2: 12}, {0: 80, 1: 90, 2: 120})
    steady = Option(1, "steady", {0: 5, 1: 5.1, 2: 5}, {0: 200, 1: 204, 2: 200})
    assert decide([erratic, steady], Limits(deadline=10)).choice is steady


@pytest.mark.parametrize(
    "limits", [{"deadline": "25s"}, {"energy_budget": "1.5kJ"}, {"power_limit": "90W"}]
)
def test_limits_hold_for_the_whole_command(limits):
    slow_start, other = _option("slow start", 10, 500), _option("other", 12, 700)
    slow_start.whole, other.whole = _option("", 30, 3000), _option("", 13, 800)
    assert decide([slow_start, other], Limits()).choice is slow_start
    assert decide([slow_start, other], Limits(**limits)).choice is other
    assert "start-up counts" in decide([slow_start], Limits(**limits)).remedy


def test_a_tie_in_energy_goes_to_the_faster_and_then_to_the_plainer():
    slow, fancy = _option("slow", 15, 600), _option("fancy", 10, 602, shift=1)
    plain, hungry = _option("plain", 10.05, 603, shift=3), _option("hungry", 5, 700)
    fancy.intricacy, plain.intricacy = (1,), (0,)
    assert _labels(decide([slow, fancy, hungry], Limits()).recommended) == ["fancy", "slow"]
    assert decide([slow, fancy, plain, hungry], Limits()).choice is plain
    clearly_slower = _option("plain", 11, 603, shift=3)
    assert decide([slow, fancy, clearly_slower], Limits()).choice is fancy


_SHAPES = {
    "lognormal": lambda rng, spread: math.exp(rng.gauss(0, spread)),
    "skewed": lambda rng, spread: 1 + spread * (rng.expovariate(1) - math.log(2)),
    "slow mode": lambda rng, spread: (
        math.exp(rng.gauss(0, spread / 2)) * (1 + 3 * spread * (rng.random() < 0.3))
    ),
}


@pytest.mark.parametrize("spread", [0.01, 0.05])
@pytest.mark.parametrize("shape", _SHAPES)
def test_the_next_run_of_the_choice_misses_its_deadline_at_most_once_in_twenty(shape, spread):
    """The hard case: every slower case saves energy, and many lie just under the deadline."""
    rng, draw = random.Random(5), _SHAPES[shape]
    future = [draw(rng, spread) for _ in range(1000)]
    misses, margins = [], []
    for _ in range(200):
        options = []
        for step in range(10):
            typical, times = 1 - spread * (step + rng.random()), []
            while len(times) < 30 and not is_narrow(times, 0.03):
                times.append(typical * draw(rng, spread))
            energies = {n: time * 2**step for n, time in enumerate(times)}
            options.append(Option(typical, "", dict(enumerate(times)), energies))
        typical = decide(options, Limits(deadline=1)).choice.key
        misses.append(fmean(typical * share > 1 for share in future))
        margins.append((1 - typical) / spread)
    assert fmean(misses) <= 0.05
    assert fmean(margins) < 6  # and not by always taking the fastest


def test_if_nothing_fits_it_says_what_would():
    decision = decide(OPTIONS, Limits(deadline=12, energy_budget=700))
    assert decision.choice is None
    assert "frugal would fit if the deadline were 20.1 s" in decision.remedy
    assert "balanced would fit if the energy budget were 804 J" in decision.remedy
