"""How often the bounds from a sample hold on real bags, and how close they are."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bench import Figure
from joulefront.bags.runtimes import Runtimes, read_runtimes
from joulefront.bags.sampling import SamplingReplay

DATA = Path(os.environ.get("JOULEFRONT_TEST_DATA", Path(__file__).parents[2] / "shared/data"))
SEEDS = 400


def real_bags() -> dict[str, Runtimes]:
    paths = sorted(DATA.glob("bags/runtimes/*.csv"))
    if not paths:
        raise SystemExit(f"no bags under {DATA}: set JOULEFRONT_TEST_DATA")
    return {path.stem: read_runtimes(path) for path in paths}


def _covering(name: str, ratios: dict[str, list[float]], at_least: int | None) -> Figure:
    held = {bag: np.mean(np.array(each) >= 1 - 1e-12) for bag, each in ratios.items()}
    worst = min(held, key=held.__getitem__)
    count = sum(share >= 0.95 for share in held.values())
    note = f"of {len(held)}; worst: {worst}, {held[worst]:.0%}"
    return Figure(f"{name}: bags covered in 95% of seeds", int(count), at_least, note=note)


def _excess(ratios: dict[str, list[float]]) -> float:
    return 100 * (float(np.median([np.median(each) for each in ratios.values()])) - 1)


def figures() -> Iterator[Figure]:
    bags, rng = real_bags(), np.random.default_rng(1)
    narrow = [
        name
        for name, bag in bags.items()
        if len(bag.seconds) >= 350 and round(np.std(bag.seconds) / np.mean(bag.seconds), 2) <= 0.2
    ]
    for slots in (32, 256):
        replays = {name: SamplingReplay(bag, slots) for name, bag in bags.items()}
        trials = {n: [each.trial(0.1, rng) for _ in range(SEEDS)] for n, each in replays.items()}
        spans = {n: [t.makespan_upper_s / replays[n].makespan_s for t in trials[n]] for n in bags}
        yield _covering(f"makespan, {slots} slots", spans, len(bags) - 1)
        yield Figure(f"makespan, {slots} slots: bound on the median bag, % high", _excess(spans))
    works = {n: [t.work_upper_s / replays[n].work_s for t in trials[n]] for n in bags}
    yield _covering("work, 10% sample", works, len(bags) - 1)
    yield Figure("work: bound on the median bag, % high", _excess(works), at_most=25)
    yield Figure(
        "work: bound on the median narrow bag, % high", _excess({n: works[n] for n in narrow})
    )

    errors = []
    for replay in map(replays.__getitem__, narrow):
        estimates = np.array([replay.sample(0.15, rng)[1].work_s for _ in range(SEEDS)])
        errors.append(100 * float(np.quantile(abs(estimates / replay.work_s - 1), 0.95)))
    name = "narrow bags, 15% sample: worst 95th-centile error, %"
    yield Figure(name, max(errors), at_most=5, note=f"of {len(narrow)} bags")

    stops = {n: [r.sample(1, rng, True)[1] for _ in range(SEEDS)] for n, r in replays.items()}
    works = {n: [s.work_upper_s / replays[n].work_s for s in stops[n]] for n in bags}
    yield _covering("work, sequential", works, len(bags))
    shares = {n: 100 * np.median([s.size for s in stops[n]]) / len(bags[n].seconds) for n in bags}
    note = f"narrow bags: {', '.join(f'{shares[name]:.0f}' for name in narrow)}"
    yield Figure("sequential: % of the median bag", np.median([*shares.values()]), note=note)
