"""The configuration search on recorded sweeps and real bags, against the exhaustive truth."""

import csv
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bench import Figure
from bench.bags_estimate import DATA, real_bags
from joulefront.bags.plan import plan
from joulefront.bags.recorded import RecordedBackend
from joulefront.bags.spending import Spent
from joulefront.bags.survey import survey
from joulefront.config.bags import Bag
from joulefront.search.bag_space import Configuration, guesses
from joulefront.search.loop import search
from joulefront.search.prober import BatchRequest, BatchResult

NODES, NOISE = 4, 0.02
LOOSE, TIGHT = 2.0, 1.2  # deadlines, over the fastest configuration's makespan
LARGE = 1000
_KERNEL = ("block_size_y", "block_size_z", "M_PER_BLOCK", "N_PER_BLOCK", "NBUFFER")

Sweep = dict[Configuration, tuple[float, float]]  # time, over the least; and watts


def _sweeps() -> dict[str, Sweep]:
    found: dict[str, Sweep] = defaultdict(dict)
    with (DATA / "sweeps/cpu_cores_x_freq_parsec.csv").open() as file:
        for row in csv.DictReader(file):
            each = Configuration("", 1, int(row["cores"]), (("cpu_mhz", float(row["freq_mhz"])),))
            found[row["app"]][each] = float(row["time_per_item_s"]), float(row["power_w"])
    with (DATA / "sweeps/rtx4000ada_gemm_clock_sweep.csv").open() as file:
        for row in csv.DictReader(file):
            clock = (("gpu_mhz", float(row["nvml_gr_clock"])),)
            each = Configuration("", 1, 1, clock, tuple((name, row[name]) for name in _KERNEL))
            time_s = float(row["time"]) / 1000
            found["RTX 4000 Ada"][each] = time_s, float(row["ps_energy"]) / time_s
    for sweep in found.values():
        least = min(time for time, _ in sweep.values())
        sweep |= {each: (time / least, watts) for each, (time, watts) in sweep.items()}
    return found


class Result(NamedTuple):
    """In per cent, but for the last."""

    excess: float  # of the chosen configuration's energy, over the best within the deadline
    guess: float
    cost: float  # the greater of time and energy, against the exhaustive search's
    waste: float  # against one bag's energy
    is_late: bool


def _trial(
    sweep: Sweep,
    runtimes: list[float],
    seed: int,
    slack: float,
    counts_planning: bool = False,
    **keys: Any,
) -> Result:
    """Unless the planning counts, the deadline is for the run, as it is for the best one."""
    idle_w = 0.8 * min(watts for _, watts in sweep.values())  # the sweeps do not record it
    backend, space = RecordedBackend(runtimes, sweep, idle_w, NOISE, seed), list(sweep)
    slowness, watts = np.array(list(sweep.values())).T
    # With one task a node, the schedule is the same on every configuration, and only stretches.
    fastest = backend.whole_bag(space[slowness.argmin()], NODES)
    times, busy_s = fastest.makespan_s * slowness, sum(runtimes) * slowness
    energies = busy_s * watts + (NODES * times - busy_s) * idle_w
    bag = Bag.model_validate({"run": "task", "deadline": slack * fastest.makespan_s} | keys)
    best = np.where(slowness <= slack, energies, np.inf).argmin()

    weight = 1 if counts_planning else 1e-9

    def probe(request: BatchRequest) -> BatchResult:
        result = backend.probe(request)
        return replace(result, time_s=weight * result.time_s)

    found = search(survey(bag, space, range(len(runtimes)), NODES, seed), probe)
    rest, spent = len(runtimes) - len(backend.finished), Spent(weight * backend.spent_s)
    planned = plan(found, bag, {"": [NODES]}, rest, spent)
    chosen = space.index((planned.choice or planned.front[0]).parts[0][0])
    done = sum(runtimes[task] for task in backend.finished) / sum(runtimes)
    return Result(
        excess=100 * (energies[chosen] / energies[best] - 1),
        guess=100 * (energies[space.index(guesses(space)[0])] / energies[best] - 1),
        cost=100 * max(backend.spent_s / busy_s.sum(), backend.spent_j / (busy_s * watts).sum()),
        waste=100 * (backend.spent_j - done * busy_s[best] * watts[best]) / energies[best],
        is_late=bool(spent.time_s / fastest.makespan_s + slowness[chosen] * (1 - done) > slack),
    )


def figures() -> Iterator[Figure]:
    bags = [bag.seconds for bag in real_bags().values()]
    everything: list[tuple[int, Result]] = []
    hurried: list[Result] = []
    for number, (name, sweep) in enumerate(_sweeps().items()):

        def on_bags(
            every: int,
            slack: float,
            sweep: Sweep = sweep,
            first: int = 100 * number,
            **keys: Any,
        ) -> list[Result]:
            return [
                _trial(sweep, b, first + n, slack, **keys)
                for n, b in enumerate(bags)
                if n % every == 0
            ]

        ours = on_bags(1, LOOSE, repeatable=True)
        everything += zip(map(len, bags), ours, strict=True)
        hurried += (counted := on_bags(1, LOOSE, repeatable=True, counts_planning=True))
        rivals = {
            "with the planning": counted,
            "tight deadline": on_bags(3, TIGHT, repeatable=True),
            "no repeats": on_bags(1, LOOSE),
            "E-BaTS": on_bags(1, LOOSE, search="ebats"),
        }
        note = f"guess {np.median([each.guess for each in ours]):.1f}; " + "; ".join(
            f"{rival} {np.median([each.excess for each in results]):.1f}"
            for rival, results in rivals.items()
        )
        note += f"; wasted {np.median([each.waste for each in ours]):.0f}"
        excess = float(np.median([each.excess for each in ours]))
        yield Figure(f"{name}: median % over the best energy", excess, at_most=2, note=note)
    results = [result for _, result in everything]
    late = f"late in {sum(each.is_late for each in results)} of {len(results)}"
    cost = max(each.cost for each in results)
    yield Figure("most % of the exhaustive search's time or energy", cost, at_most=3, note=late)
    missed = sum(each.is_late for each in hurried)
    yield Figure(f"late with the planning, of {len(hurried)}", missed)
    wastes = [result.waste for tasks, result in everything if tasks >= LARGE]
    note = f"median {np.median(wastes):.1f}"
    yield Figure("most % of a large bag's energy wasted", max(wastes), at_most=25, note=note)
