"""Made-up sweeps, on which the search's constants were chosen.

Their formulas differ from the search's scaling laws on purpose, and they have holes and outliers.
"""

import math
from itertools import product

import numpy as np

from joulefront.search.guide_replay import Sweep


def _sweep(rows: list[tuple[dict[str, object], float, float]]) -> Sweep:
    factors, time_s, power_w = zip(*rows, strict=True)
    nodes = np.array([each.get("nodes", 1) for each in factors], dtype=float)
    return Sweep(factors, np.array(time_s), np.array(time_s) * power_w, nodes)


def _between(rng: np.random.Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def molecular_dynamics(seed: int) -> Sweep:
    """Nodes, ranks and threads, from one job a case."""
    rng = np.random.default_rng([1, seed])
    cores = int(rng.choice([64, 96, 128]))
    sizes = [1, 2, 4, 8, 16, 32, 64][: rng.integers(5, 8)]
    knee = _between(rng, 2, 100)  # the nodes at which communication takes as long as the work
    growth, by_ranks = rng.uniform(0.8, 1.5), rng.uniform(0.1, 0.8)
    thread_loss, contention = _between(rng, 0.005, 0.1), rng.uniform(0, 0.5)
    helper = rng.choice([0, 1]) * rng.uniform(0.3, 1)  # a rank gives a thread to communication
    quirk, idle = _between(rng, 0.02, 0.1), rng.uniform(0.45, 0.75)
    layouts = [
        (cores // threads // part, threads, rng.normal(0, 0.04))
        for threads, part in product([1, 2, 4, 8, 16, 32], [1, 2, 4])
    ]
    if rng.random() < 0.5:
        layouts += [(cores // t, t - 1, rng.normal(0, 0.04)) for t in (4, 8, 16, 32)]
    if seed % 2:  # every number of nodes, but only full ones
        sizes = list(range(1, rng.integers(6, 25)))
        layouts = [(cores // t, t, rng.normal(0, 0.08)) for t in (1, 2, 4, 8, 16, 32, cores // 2)]
        knee /= 2
    start_s = rng.choice([0, 1]) * _between(rng, 2, 60)  # it draws power, but is not timed
    rows = []
    for nodes, (ranks, threads, effect) in product(sizes, layouts):
        if not ranks or rng.random() < 0.15:
            continue
        fill = ranks * threads / cores
        work = (1 + contention * fill) * (1 + thread_loss * threads) / (nodes * fill)
        work *= (1 + helper / threads) * (1.15 if threads > 16 else 1)
        talk = (nodes / knee) ** growth / nodes * (4 * ranks / cores) ** by_ranks
        slip = rng.exponential(0.4) if rng.random() < 0.08 else 0
        time_s = 1000 * (work + talk) * math.exp(effect + quirk * rng.standard_t(5) + slip)
        watts = 500 * (idle + (1 - idle) * fill**0.7 * (0.7 + 0.3 * work / (work + talk)))
        watts *= math.exp(0.03 * rng.standard_t(4))
        watts *= 1 + start_s * rng.lognormal(0, 0.3) * (ranks * nodes / cores) ** 0.3 / time_s
        factors = {"nodes": nodes, "ranks_per_node": ranks, "threads": threads}
        rows.append((dict[str, object](factors), time_s, nodes * watts))
    return _sweep(rows)


def rank_counts(seed: int) -> Sweep:
    """Every rank count of a node with two sockets. A socket without a rank is not counted."""
    rng = np.random.default_rng([2, seed])
    domain, domains = [(12, 4), (16, 4), (13, 8), (20, 4), (32, 2), (14, 4)][rng.integers(6)]
    socket = domain * domains // 2
    saturates = _between(rng, 0.3, 3) * domain
    serial, halo = _between(rng, 1e-4, 6e-3), _between(rng, 0.002, 0.1)
    quirk, idle = _between(rng, 0.005, 0.06), rng.uniform(0.3, 0.65)
    is_dynamic, grid = rng.random() < 0.3, int(_between(rng, 60, 2000))
    rows = []
    for ranks in range(1, domain * domains + 1):
        side = max(n for n in range(1, math.isqrt(ranks) + 1) if ranks % n == 0)
        other = ranks // side
        full, rest = divmod(ranks, domain)
        speed = ranks * min(1, saturates / min(ranks, domain))
        if is_dynamic:
            speed = full * min(domain, saturates) + min(rest, saturates)
        imbalance = math.ceil(grid / side) * math.ceil(grid / other) * ranks / grid**2
        time_s = imbalance / speed * (1 + halo * (side + other) / 4) + serial
        time_s *= 3000 * math.exp(quirk * rng.standard_t(4))
        watts = 250 * (idle * math.ceil(ranks / socket) + (1 - idle) * ranks / socket)
        watts += 15 * speed / min(domain, saturates)
        rows.append((dict[str, object](ranks=ranks), time_s, watts * rng.lognormal(0, 0.01)))
    return _sweep(rows)


def clocks(seed: int) -> Sweep:
    """A GPU's core and memory clocks."""
    rng = np.random.default_rng([3, seed])
    cores = np.linspace(rng.uniform(0.4, 0.8), 1, rng.integers(4, 8))
    memories = np.linspace(rng.uniform(0.4, 0.8), 1, rng.integers(3, 7))
    traffic, overlap = _between(rng, 0.1, 5), rng.uniform(1.5, 8)
    static, exponent = rng.uniform(0.2, 0.6), rng.uniform(1, 4)
    rows = []
    for core, memory in product(cores, memories):
        time_s = (core**-overlap + (traffic / memory) ** overlap) ** (1 / overlap)
        watts = static + 0.2 * memory + (0.3 + 0.5 / (core * time_s)) * 0.6 * core**exponent
        factors = dict[str, object](core_mhz=round(1800 * core), memory_mhz=round(5000 * memory))
        rows.append(
            (factors, time_s * rng.lognormal(0, 0.01), 200 * watts * rng.lognormal(0, 0.02))
        )
    return _sweep(rows)


def poor_scaling(seed: int) -> Sweep:
    """A small problem, for which a few threads of one node are about the best."""
    rng = np.random.default_rng([4, seed])
    parallel, loss = _between(rng, 0.05, 10), _between(rng, 0.002, 0.1)
    spread, idle = _between(rng, 0.1, 10), rng.uniform(0.3, 0.9)
    sizes = [1, 2, 4, 8] if seed % 2 else [1]
    rows = []
    for nodes, threads, way in product(sizes, [1, 2, 4, 8, 16, 32, 64], "ab"):
        time_s = 1 + spread / nodes + parallel / (nodes * threads) + loss * threads
        time_s *= (1.1 if way == "a" else 1) * rng.lognormal(0, 0.02)
        factors = dict[str, object](nodes=nodes, threads=threads, way=way)
        rows.append((factors, 100 * time_s, nodes * 400 * (idle + (1 - idle) * threads / 64)))
    return _sweep(rows)
