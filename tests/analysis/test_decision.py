import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from joulefront.analysis.decision import decide
from joulefront.analysis.front import Option, pareto
from joulefront.config.programs import Limits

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


def test_a_close_deadline_has_a_risk_and_a_safer_choice():
    decision = decide(OPTIONS, Limits(deadline=20.1))
    assert decision.choice.label == "frugal"
    assert 0.25 < decision.risk.value < 0.5 < decision.risk.high
    assert decision.safer.label == "balanced"


def test_if_nothing_fits_it_says_what_would():
    decision = decide(OPTIONS, Limits(deadline=12, energy_budget=700))
    assert decision.choice is None
    assert "frugal would fit if the deadline were 20.1 s" in decision.remedy
    assert "balanced would fit if the energy budget were 804 J" in decision.remedy
