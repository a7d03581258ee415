"""The guided search on three recorded sets of sweeps, beside its rivals; and its speed."""

import csv
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from bench import Figure
from bench.bags_estimate import DATA
from bench.replay_rivals import Trial, e_bats, plain_baseline, random_search
from bench.replay_synthetic import clocks, molecular_dynamics, poor_scaling, rank_counts
from joulefront.search.guide import Guide, Observed, Space
from joulefront.search.guide_replay import Sweep, replay

SLACKS = (1.2, 2, 5)  # deadlines, over the fastest case's time
TRIALS_A_SET = 200  # at least; a set with fewer sweeps gets more seeds
RIVALS = {"plain baseline": plain_baseline, "random search": random_search, "E-BaTS": e_bats}
Row = dict[str, str]


def read_sweeps(
    name: str,
    apart: Sequence[str],
    by: Sequence[str],
    figures: Callable[[Row], tuple[float, float]],
) -> list[Sweep]:
    """One sweep for each value of the columns `apart`. Repeated rows count by their median."""
    if not (path := DATA / "sweeps" / name).exists():
        raise SystemExit(f"no {path}: set JOULEFRONT_TEST_DATA")
    found: dict[tuple[str, ...], dict[tuple[float, ...], list[tuple[float, float]]]]
    found = defaultdict(lambda: defaultdict(list))
    with path.open() as file:
        for row in csv.DictReader(file):
            sweep = found[tuple(row[column] for column in apart)]
            sweep[tuple(float(row[column]) for column in by)].append(figures(row))
    sweeps = []
    for sweep in found.values():
        factors = [dict(zip(by, case, strict=True)) for case in sorted(sweep)]
        time_s, energy_j = np.array([np.median(sweep[case], axis=0) for case in sorted(sweep)]).T
        nodes = np.array([each.get("nodes", 1) for each in factors])
        sweeps.append(Sweep(factors, time_s, energy_j, nodes))
    return sweeps


def recorded_sets() -> dict[str, list[Sweep]]:
    return {
        "ARCHER2 MD": read_sweeps(
            "archer2_md_nodes_x_ranks_x_threads.csv",
            ("code", "atoms"),
            ("nodes", "ranks_per_node", "threads"),
            lambda row: (float(row["job_elapsed_s"]), float(row["job_energy_j"])),
        ),
        "SPEChpc ranks": read_sweeps(
            "spechpc_tiny_ranks.csv",
            ("cluster", "app"),
            ("ranks",),
            lambda row: (float(row["time_s"]), float(row["package_j"]) + float(row["dram_j"])),
        ),
        "GPU clocks": read_sweeps(
            "gpu_core_x_memory_clock.csv",
            ("gpu", "app"),
            ("core_mhz", "memory_mhz"),
            lambda row: (s := float(row["time_ms"]) / 1000, s * float(row["power_w"])),
        ),
    }


class Result(NamedTuple):
    is_good: bool  # within the deadline, and within 5% of the least energy that is
    is_late: bool
    cost: float  # in runs of the best case


def _judged(sweep: Sweep, deadline: float, case: int, cost: float) -> Result:
    best = sweep.optimum(deadline)
    assert best is not None
    is_late = bool(sweep.time_s[case] > deadline)
    is_close = bool(sweep.energy_j[case] <= 1.05 * sweep.energy_j[best])
    return Result(is_close and not is_late, is_late, cost / sweep.node_seconds(best))


def trials(sweeps: Sequence[Sweep]) -> dict[str, list[Result]]:
    """Each rival may spend half a run of the best case, or what the guided search did if more."""
    seeds = range(math.ceil(TRIALS_A_SET / len(sweeps) / len(SLACKS)))
    results = defaultdict(list)
    for seed, (_, sweep, slack) in enumerate(product(seeds, sweeps, SLACKS)):
        deadline = slack * float(sweep.time_s.min())
        ours = replay(sweep, deadline, seed)
        results["guided"].append(_judged(sweep, deadline, ours.recommended, ours.cost))
        allowance = ours.cost * max(1, 0.5 / results["guided"][-1].cost)
        for name, rival in RIVALS.items():
            trial = Trial(sweep, deadline, seed, allowance)
            results[name].append(_judged(sweep, deadline, rival(trial), trial.cost))
        trial = Trial(sweep, deadline, seed, math.inf, most_probes=20)
        results["baseline, 20 probes"].append(
            _judged(sweep, deadline, plain_baseline(trial), trial.cost)
        )
    return results


def _summary(results: Sequence[Result]) -> tuple[float, float, float]:
    good, late, cost = np.array(results, dtype=float).T
    return 100 * good.mean(), 100 * late.mean(), float(np.median(cost))


def _compared(name: str, results: dict[str, list[Result]], good: float) -> Iterator[Figure]:
    summaries = {search: _summary(each) for search, each in results.items()}
    ours = summaries.pop("guided")

    def note(column: int, form: str) -> str:
        return "; ".join(f"{rival} {each[column]:{form}}" for rival, each in summaries.items())

    count = f"{len(results['guided'])} trials; "
    yield Figure(
        f"{name}: % within 5% of the least energy", ours[0], good, None, count + note(0, ".0f")
    )
    yield Figure(f"{name}: % that miss the deadline", ours[1], None, 5, note(1, ".1f"))
    yield Figure(
        f"{name}: median cost, in runs of the best case", ours[2], None, 0.5, note(2, ".2f")
    )


def _speed() -> Iterator[Figure]:
    levels: dict[str, Sequence[object]] = {
        "nodes": [1, 2, 4, 8, 16],
        "ranks_per_node": [1, 2, 4, 8, 16],
        "threads": [1, 2, 4, 8],
        "bind": ["core", "socket"],
        "cpu_mhz": range(1200, 3200, 200),
        "cpu_cap_w": range(120, 270, 30),
        "wait": ["spin", "sleep"],
        "solver": ["cg", "gmres", "bicgstab", "amg", "direct"],
    }
    factors = [dict(zip(levels, each, strict=True)) for each in product(*levels.values())]
    pools = [each["nodes"] for each in factors]
    rng, seen = np.random.default_rng(0), []
    for case in rng.permutation(len(factors))[:50].tolist():
        time_s, energy_j = 1000 * rng.lognormal(0, 0.3, 2)
        seen.append(Observed(case, 0.01, time_s, energy_j, 0.03, 0.1))
    start = time.perf_counter()
    guide = Guide(Space(factors, pools, deadline=1000))
    pool = guide.wave(seen[:-1], 2)[0]
    first = time.perf_counter()
    guide.next_probe(seen, pool, 2)
    later = time.perf_counter()
    cases = f"{len(factors):,} cases"
    yield Figure(f"{cases}: seconds to set up and choose a probe", first - start, at_most=1)
    yield Figure(f"{cases}: seconds to choose the next, after 50", later - first, at_most=1)


def _made_up() -> Iterator[Figure]:
    """The constants were chosen on the first 120 seeds, so these are others."""
    for make in (molecular_dynamics, rank_counts, clocks, poor_scaling):
        results = []
        for seed, slack in product(range(1000, 1030), SLACKS):
            sweep = make(seed)
            deadline = slack * float(sweep.time_s.min())
            found = replay(sweep, deadline, seed)
            results.append(_judged(sweep, deadline, found.recommended, found.cost))
        good, late, cost = _summary(results)
        name = f"made-up {make.__name__.replace('_', ' ')}: % within 5%"
        yield Figure(name, good, note=f"{late:.1f}% late; median cost {cost:.2f}")


def figures() -> Iterator[Figure]:
    everything: dict[str, list[Result]] = defaultdict(list)
    for name, sweeps in recorded_sets().items():
        results = trials(sweeps)
        yield from _compared(name, results, 85)
        for search, each in results.items():
            everything[search] += each
    yield from _compared("all three sets", everything, 95)
    yield from _made_up()
    yield from _speed()
