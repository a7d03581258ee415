"""Search and plan on sweeps whose truth is known."""

import numpy as np
import pytest

from joulefront.bags.plan import node_counts, plan
from joulefront.bags.recorded import RecordedBackend
from joulefront.bags.survey import survey
from joulefront.config.bags import Bag
from joulefront.search import loop
from joulefront.search.bag_space import Configuration, NodeType, configurations, guesses
from joulefront.search.surrogate import Surrogate, expected_improvement

CLOCKS = {"cpu_mhz": list(range(1000, 3001, 250))}
NODE = NodeType("big", cores=8)


def memory_bound(each):
    """Tasks slow each other beyond four, and gain little from a clock that costs much."""
    ghz = dict(each.knobs).get("cpu_mhz", 3000) / 1000
    slowness = (
        (0.7 + 0.9 / ghz) * max(each.at_once / 4, 1) * (3 if each.node_type == "small" else 1)
    )
    return slowness, 60 + each.at_once * (3 + ghz**3)


def surveyed(spread=0.5, tasks=3000, kinds=(NODE,), seed=1, **keys):
    bag = Bag(**{"run": "task", "knobs": CLOCKS} | keys)
    space = configurations(bag, kinds)
    runtimes = np.random.default_rng(0).lognormal(3, spread, tasks).tolist()
    backend = RecordedBackend(
        runtimes, {each: memory_bound(each) for each in space}, 60, 0.02, seed
    )
    backend.started = []

    def probe(request):
        backend.started += request.tasks
        return backend.probe(request)

    return bag, backend, space, loop.search(survey(bag, space, range(tasks), 1, seed), probe)


def excess(backend, space, chosen):
    energies = {each: backend.whole_bag(each, 1).energy_j for each in space}
    return energies[chosen] / min(energies.values())


def test_the_guess_is_all_cores_at_the_highest_clock():
    space = configurations(Bag(run="x", threads=[1, 4, 16], knobs=CLOCKS), [NODE])
    assert {(each.at_once, each.threads) for each in space} == {
        *((n, 1) for n in (1, 2, 4, 8)),
        *((n, 4) for n in (1, 2)),
    }
    assert guesses(space) == [Configuration("big", 8, 1, (("cpu_mhz", 3000),))]


@pytest.mark.parametrize("keys", [{"repeatable": True}, {"spread": 0.1}])
def test_the_search_finds_the_least_energy_under_contention(keys):
    bag, backend, space, found = surveyed(**keys)
    assert excess(backend, space, guesses(space)[0]) > 2
    assert excess(backend, space, found.performances[0].configuration) < 1.03
    assert (len(set(backend.started)) < len(backend.started)) == bag.repeatable


def test_an_exhaustive_search_tries_everything_and_the_papers_turns_no_knob():
    _, _, space, found = surveyed(repeatable=True, search="exhaustive")
    assert {each.configuration for each in found.performances} == set(space)
    _, backend, _, found = surveyed(search="ebats")
    assert {each.configuration.knobs for each in found.performances} == {(("cpu_mhz", 3000),)}
    assert len(set(backend.started)) == len(backend.started)


@pytest.mark.parametrize(
    ("keys", "cause"), [({"tasks": 100}, "too few"), ({"spread": 3}, "differ")]
)
def test_a_search_that_would_not_pay_is_left_out_with_the_reason(keys, cause):
    _, _, space, found = surveyed(**keys)
    assert [each.configuration for each in found.performances] == guesses(space)
    assert "unlikely to pay" in found.advice[0] and cause in found.advice[0]


def test_limits_are_held_against_the_bounds():
    bag, backend, _, found = surveyed(repeatable=True, max_nodes=8)

    def planned(**limits):
        return plan(found, bag.model_copy(update=limits), node_counts(bag, {"big": 1}), 3000)

    free = planned().choice
    for each in planned().front:
        truth = backend.whole_bag(*each.parts[0])
        assert truth.makespan_s <= each.forecast.makespan_upper_s <= 1.4 * truth.makespan_s
        assert truth.energy_j <= each.forecast.energy_upper_j <= 1.4 * truth.energy_j
    hurried = planned(deadline=free.forecast.makespan_s * 1.001).choice
    assert hurried.forecast.makespan_upper_s < free.forecast.makespan_s
    budget_j = 1.1 * free.forecast.energy_upper_j
    fastest = planned(energy_budget=budget_j).choice
    assert fastest.nodes == 8 and fastest.forecast.energy_upper_j <= budget_j
    least_s = planned().front[0].forecast.makespan_s
    assert "no schedule's 95% bound" in planned(deadline=1.001 * least_s).remedy
    assert planned(deadline=0.99 * least_s).choice is None


@pytest.mark.parametrize("search", ["model", "none"])
def test_node_types_are_mixed_where_that_is_sooner(search):
    kinds = NODE, NodeType("small", cores=2)
    bag, _, _, found = surveyed(0.1, kinds=kinds, repeatable=True, search=search)
    planned = plan(found, bag, node_counts(bag, {"big": 1, "small": 2}), 3000)
    types = [
        [(each.node_type, n) for each, n in s.parts] for s in (planned.front[0], planned.choice)
    ]
    assert types == [[("big", 1), ("small", 2)], [("big", 1)]]


def test_the_model_recovers_a_smooth_curve_and_knows_where_it_has_not_looked():
    points = np.linspace(0, 1, 41)[:, None]
    truth, probed, noise = np.sin(6 * points[:, 0]), list(range(0, 21, 2)), np.full(11, 1e-6)
    model = Surrogate(points)
    model.fit(probed, truth[probed], noise)
    mean, error = model.predict(probed, truth[probed], noise)
    assert mean[:21] == pytest.approx(truth[:21], abs=0.03)
    assert error[-1] > 10 * error[:21].max()


def test_the_expected_improvement_is_the_mean_gain_of_random_draws():
    mean, error = np.array([0.5, 1.0, 2.0]), np.array([0.1, 1.0, 0.7])
    draws = np.random.default_rng(0).normal(mean, error, (200_000, 3))
    gains = (1 - draws).clip(0).mean(0)
    assert expected_improvement(1, mean, error) == pytest.approx(gains, abs=0.005)
