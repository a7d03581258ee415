"""The guided search on constructed programs, whose best case is known."""

import math
from collections import Counter
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from joulefront.search.guide import Guide, Observed, Probe, Space
from joulefront.search.guide_factors import Factors, role_of
from joulefront.search.guide_replay import in_waves
from joulefront.search.loop import search


def grid(**levels):
    return [dict(zip(levels, each, strict=True)) for each in product(*levels.values())]


def space_of(cases, **keys):
    return Space(cases, [case.get("nodes", 1) for case in cases], **keys)


def tune(space, program, seed=0, noise=0.02, budget=math.inf):
    """`program` gives a case's seconds and joules, or None if it fails."""
    rng, guide = np.random.default_rng(seed), Guide(space)

    def probe(asked):
        case = space.factors[asked.case]
        if (figures := program(case)) is None:
            return Observed(asked.case, asked.share, math.nan, math.nan, 0, 1, failed=True)
        assert space.least_share <= asked.share <= 1
        error = noise * math.sqrt(space.least_share / asked.share)
        time_s, energy_j = figures * rng.lognormal(0, error, 2)
        cost = (asked.share * figures[0] + space.start_s) * case.get("nodes", 1)
        return Observed(
            asked.case, asked.share, time_s, energy_j, error, cost, False, asked.confirms
        )

    waves = search(in_waves(guide, budget), probe)
    seen = [each for wave in waves for each in wave]
    return guide.recommended(seen), seen, waves


def solver(case):
    nodes, threads, clock = case["nodes"], case["threads"], case.get("cpu_mhz", 3000) / 3000
    time_s = 1000 * ((1 + 0.03 * threads) / nodes * (0.5 + 0.5 / clock) + 0.3 / threads**0.5)
    return time_s, time_s * nodes * (200 + 300 * clock**3)


SOLVER = [
    case | {"ranks": case["nodes"] * 32 // case["threads"]}
    for case in grid(nodes=[1, 2, 4, 8], threads=[1, 2, 4, 8, 16], cpu_mhz=[1500, 2200, 3000])
]
FOUR = [{"ranks": ranks, "threads": 2 // ranks, "wait": wait} for ranks in (1, 2) for wait in "ab"]


def least(cases, program, is_allowed=lambda time_s, energy_j: True):
    return min(each[1] for each in map(program, cases) if each and is_allowed(*each))


@pytest.mark.parametrize(
    ("limit", "is_allowed"),
    [
        ({}, lambda time_s, energy_j: True),
        ({"deadline": 330}, lambda time_s, energy_j: time_s <= 330),
        ({"deadline": 900}, lambda time_s, energy_j: time_s <= 900),
        ({"deadline": 900, "margin": 0.2}, lambda time_s, energy_j: time_s <= 750),
        ({"power_limit": 270}, lambda time_s, energy_j: energy_j / time_s <= 270),
    ],
)
def test_it_finds_the_least_energy_within_the_limits_from_few_cases(limit, is_allowed):
    winner, seen, _ = tune(space_of(SOLVER, **limit), solver)
    time_s, energy_j = solver(SOLVER[winner])
    assert is_allowed(time_s, energy_j)
    assert energy_j <= 1.05 * least(SOLVER, solver, is_allowed)
    assert len({each.case for each in seen}) < len(SOLVER) / 2
    assert sum(each.cost for each in seen) < 0.7 * time_s * SOLVER[winner]["nodes"]
    assert any(each.confirms and each.case == winner and each.share >= 0.03 for each in seen)


def test_under_an_impossible_deadline_it_names_a_case_near_the_fastest():
    winner, _, _ = tune(space_of(SOLVER, deadline=50), solver)
    assert solver(SOLVER[winner])[0] < 1.15 * min(solver(case)[0] for case in SOLVER)


def test_a_program_that_does_not_scale_overturns_the_scaling_laws():
    cases = grid(threads=range(1, 65))
    winner, _, _ = tune(space_of(cases), lambda case: (100, 100 * (50 + 3 * case["threads"])))
    assert cases[winner]["threads"] <= 2


def test_the_current_case_is_first_in_its_job_however_bad():
    current = SOLVER.index({"nodes": 8, "threads": 1, "cpu_mhz": 3000, "ranks": 256})
    _, _, waves = tune(space_of(SOLVER, current=current), solver)
    assert next(each.case for each in waves[0] if SOLVER[each.case]["nodes"] == 8) == current


def test_one_pool_needs_one_wave():
    cases = [case for case in SOLVER if case["nodes"] == 2]
    winner, _, waves = tune(space_of(cases), solver)
    assert any(each.confirms and each.case == winner for each in waves[0])
    assert waves[1:] == [[], []]


def test_an_exhaustive_search_probes_every_case_in_the_first_wave():
    _, _, waves = tune(space_of(SOLVER, exhaustive=True), solver)
    assert {each.case for each in waves[0]} == set(range(len(SOLVER)))


def test_more_probed_cases_than_the_model_takes_keep_their_own_figures():
    cases = grid(threads=range(1, 301))
    seen = [Observed(n, 0.01, 1000 / (n + 1), 2000 - 5 * n, 0.001, 1) for n in range(300)]
    guide = Guide(space_of(cases, exhaustive=True))
    assert guide.next_probe(seen, 1, 1) == Probe(299, 0.03, True)
    assert guide.expected(seen).energy_j == pytest.approx([p.energy_j for p in seen], rel=0.01)


@pytest.mark.parametrize("tie_errors", [0, 1])
def test_four_tied_cases_of_100_minutes_are_tuned_within_5(tie_errors):
    keys = {"least_share": 0.0025, "confirm_share": 0.015, "start_s": 1, "tie_errors": tie_errors}
    for seed in range(10):
        winner, seen, _ = tune(space_of(FOUR, **keys), lambda case: (6000, 6e5), seed)
        assert {each.case for each in seen} == {0, 1, 2, 3}
        assert sum(each.cost for each in seen) < 300
        assert not tie_errors or any(each.confirms and each.case == winner for each in seen)


def test_a_winner_that_loses_by_its_longer_probe_is_succeeded():
    seen = [Observed(n, 0.01, 100, joules, 0.02, 1) for n, joules in enumerate([70, 100, 150, 200])]
    guide = Guide(space_of(FOUR))
    assert guide.next_probe(seen, 1, 1) == Probe(0, 0.03, True)
    seen.append(Observed(0, 0.03, 100, 190, 0.01, 3, confirms=True))
    assert guide.next_probe(seen, 1, 1) == Probe(1, 0.03, True)


def test_the_recommendation_rests_on_each_cases_own_probes():
    guide = Guide(space_of(FOUR, deadline=100))
    safe, close = Observed(0, 0.01, 90, 500, 0.03, 1), Observed(1, 0.01, 98, 300, 0.03, 1)
    assert guide.recommended([]) is None
    assert guide.recommended([safe, close]) == 0
    assert guide.recommended([safe, close, replace(close, error=0.01)]) == 1
    assert guide.recommended([replace(safe, time_s=120), close]) == 1
    assert guide.recommended([safe, close, replace(safe, failed=True)]) == 1
    assert guide.recommended([replace(safe, energy_j=0), close]) == 1


def test_a_near_deadline_is_worth_further_probes_only_if_much_is_at_stake():
    def probes_of_the_close_case(energy_j):
        figures = [(97, energy_j), (60, 1000), (60, 2000), (60, 2000)]
        space = space_of(FOUR, deadline=100)
        runs = [
            tune(space, lambda case: figures[FOUR.index(case)], seed, 0.03) for seed in range(9)
        ]
        return Counter(winner for winner, _, _ in runs)[0], sum(
            each.share for _, seen, _ in runs for each in seen if each.case == 0
        )

    (wins, much), (_, little) = probes_of_the_close_case(500), probes_of_the_close_case(1100)
    assert wins >= 6
    assert much > 2 * little


def test_a_probe_is_hopeless_only_far_behind_the_winner_or_beyond_a_limit():
    guide = Guide(space_of(FOUR, deadline=200, current=3))
    seen = [Observed(0, 0.01, 100, 1000, 0.02, 1)]
    assert guide.is_hopeless(seen, 1, 100, 1500, 0.02)
    assert guide.is_hopeless(seen, 1, 300, None, 0.02)
    assert not guide.is_hopeless(seen, 1, 150, None, 0.02)
    assert not guide.is_hopeless(seen, 1, 100, 1100, 0.02)
    assert not guide.is_hopeless(seen, 1, 100, 1500, 0.3)
    assert not guide.is_hopeless(seen, 3, 900, 9000, 0.02)
    assert not guide.is_hopeless([], 1, 900, 9000, 0.02)
    assert not guide.is_hopeless([replace(seen[0], time_s=400)], 1, 300, 9000, 0.02)


@pytest.mark.parametrize("budget", [80, 120, 200])
def test_a_budget_is_kept_and_has_room_for_the_longer_probe(budget):
    cases = [case for case in SOLVER if case["nodes"] == 1]
    winner, seen, _ = tune(space_of(cases), solver, budget=budget)
    assert sum(each.cost for each in seen) <= budget
    assert any(each.confirms and each.case == winner for each in seen)


def test_costly_jobs_are_fewer():
    def jobs(job_s):
        _, _, waves = tune(space_of(SOLVER, deadline=700, job_s=job_s), solver)
        return sum(len({SOLVER[each.case]["nodes"] for each in wave}) for wave in waves)

    assert jobs(1e5) < jobs(0)


@pytest.mark.slow
@pytest.mark.parametrize(
    "fails",
    [
        lambda case: case["nodes"] < 4,
        lambda case: case["threads"] != 8,
        lambda case: SOLVER.index(case) % 3 != 1,
    ],
)
def test_it_finds_the_best_among_many_failing_cases(fails):
    def program(case):
        return None if fails(case) else solver(case)

    winner, _, _ = tune(space_of(SOLVER), program)
    assert program(SOLVER[winner])[1] <= 1.05 * least(SOLVER, program)


def test_it_gives_up_on_a_program_that_always_fails():
    winner, seen, _ = tune(space_of(grid(threads=range(1, 500))), lambda case: None)
    assert (winner, len(seen), len({each.case for each in seen})) == (None, 40, 40)


def test_a_program_that_is_launched_whole_needs_few_launches():
    winner, seen, _ = tune(space_of(SOLVER, least_share=1, deadline=900), solver)
    assert solver(SOLVER[winner])[1] <= 1.05 * least(SOLVER, solver, lambda s, j: s <= 900)
    assert len(seen) < len(SOLVER) / 2


def test_a_new_guide_goes_on_as_the_old_one_would():
    space = space_of([case for case in SOLVER if case["nodes"] == 4], deadline=450)
    _, seen, _ = tune(space, solver)
    for done, following in enumerate(seen):
        probe = Guide(space).next_probe(seen[:done], 4, 1)
        assert probe == (following.case, following.share, following.confirms)


def test_the_model_predicts_untried_cases_within_its_errors():
    space = space_of(SOLVER, deadline=700)
    _, seen, _ = tune(space, solver)
    expected = Guide(space).expected(seen)
    misses = np.log(np.array(expected[:2]) / np.array([solver(case) for case in SOLVER]).T)
    assert np.median(abs(misses)) < 0.06
    assert np.mean(abs(misses) < 2 * np.array(expected[2:])) > 0.9
    assert np.isnan(Guide(space).expected([]).time_s).all()


@pytest.mark.slow
def test_a_large_space_is_searched_through_a_shortlist():
    cases = grid(nodes=[1], threads=[1, 2, 4, 8], cpu_mhz=range(1000, 3001, 20), way="abcdefghij")

    def program(case):
        time_s, energy_j = solver(case)
        return time_s, energy_j * (0.7 if case["way"] == "g" else 1)

    winner, _, _ = tune(
        space_of([case | {"ranks": 8 // case["threads"]} for case in cases]), program
    )
    assert program(cases[winner])[1] <= 1.05 * least(cases, program)


def test_the_power_is_expected_to_jump_after_a_full_socket():
    cases = grid(ranks=range(1, 49))
    seen = [Observed(47, 0.01, 100, 50_000, 0.02, 1)]

    def jump(domains, cores):
        expected = Guide(space_of(cases, domains=domains)).expected(seen)
        watts = expected.energy_j / expected.time_s
        return watts[cores] / watts[cores - 1]

    assert jump((16, 32, 64), 32) > 1.08 > 1.03 > jump((16, 32, 64), 24)
    assert jump((), 24) > 1.08 > 1.03 > jump((), 32)


def test_factors_are_known_by_their_names():
    names = ["Nodes", "ranks_per_node", "OMP_NUM_THREADS", "cores", "freq_ghz", "memory_mhz"]
    assert [role_of(name) for name in [*names, "gpu_cap_w", "block_size"]] == [
        *("nodes", "ranks a node", "threads", "ranks", "clock", "memory clock", "cap", "other")
    ]
    (clocks,) = Factors([{"cpu_mhz": "2000"}, {}, {"cpu_mhz": 2400}]).settings("clock")
    assert clocks[0] < clocks[2] < clocks[1]


def test_a_factor_of_any_name_counts_ranks_if_its_values_look_so():
    assert Factors(grid(width=range(1, 25))).ranks.max() == 24
    assert Factors(grid(width=range(1, 25), threads=[1])).ranks.max() == 1
    assert Factors(grid(width=range(800, 1600, 100))).ranks.max() == 1


LEVELS = st.sampled_from([None, 0, -1, 1, 2, 3, 64, 1e9, 0.5, "2", "a", "", "nan", True])
NAMES = st.sampled_from(["ranks", "threads", "gpus", "cpu_mhz", "gpu_mhz", "cpu_cap_w", "way"])


@settings(max_examples=40, deadline=None)
@given(
    cases=st.lists(st.dictionaries(NAMES, LEVELS), min_size=1, max_size=12),
    pools=st.integers(1, 4),
    noise=st.sampled_from([0, 0.02, 1]),
    share=st.sampled_from([0.002, 0.05, 1]),
    limit=st.sampled_from([{}, {"deadline": 1}, {"energy_budget": 1e-3}, {"power_limit": 1}]),
    seed=st.integers(0, 99),
)
def test_any_search_ends_and_never_asks_again_for_a_failed_case(
    cases, pools, noise, share, limit, seed
):
    cases = [case | {"nodes": 1 + number % pools} for number, case in enumerate(cases)]
    rng = np.random.default_rng(seed)

    def erratic(case):
        return None if rng.random() < 0.15 else tuple(rng.lognormal(0, 2, 2))

    winner, seen, _ = tune(space_of(cases, least_share=share, **limit), erratic, seed, noise)
    assert len(seen) <= pools * (15 * len(cases) + 5)
    failed = set()
    for each in seen:
        assert each.case not in failed
        failed |= {each.case} if each.failed else set()
    assert winner in ({each.case for each in seen} - failed or {None})
