"""How often the 95% limits hold under the runner's stopping rule, on simulated timings."""

import math
import random
from collections.abc import Callable, Iterator
from functools import cache
from statistics import fmean, median

from bench import Figure
from joulefront.stats.intervals import Estimate, Ratio, estimate, ratio, risk_above
from joulefront.stats.stopping import is_narrow

PRECISION, MOST_LAUNCHES = 0.03, 30
SPREADS = (0.01, 0.02, 0.03, 0.05, 0.08, 0.12)

Noise = Callable[[random.Random], float]
NOISES: dict[str, Noise] = {
    "lognormal": lambda rng: rng.gauss(0, 1),
    "gamma": lambda rng: rng.gammavariate(2, 0.7),
    "shifted exponential": lambda rng: rng.expovariate(1),
    "10% outliers": lambda rng: rng.gauss(0, 1) + (rng.random() < 0.1) * rng.expovariate(0.1),
    "30% in a slow mode": lambda rng: rng.gauss(0, 0.5) + (rng.random() < 0.3) * 3,
}


@cache
def _population(shape: str) -> list[float]:
    """Stands for the distribution, so that its true median and quantiles are known exactly."""
    rng = random.Random(shape)
    noise = sorted(NOISES[shape](rng) for _ in range(20_001))
    centre = median(noise)
    return [value - centre for value in noise]


@cache
def timings(shape: str, spread: float) -> list[float]:
    """Rising timings with a median of 1."""
    if shape == "lognormal":
        return [math.exp(spread * noise) for noise in _population(shape)]
    return [1 + spread * noise for noise in _population(shape)]


def study(cases: list[list[float]], drift: float, rng: random.Random) -> list[dict[int, float]]:
    """Shuffled rounds in which each case stops by itself, as the machine slows by `drift`.

    A study's length is not known in advance, so the drift is spread over the mean length of
    such studies without drift.
    """
    length = fmean(sum(map(len, study(cases, 0, rng))) for _ in range(2)) if drift else 1
    launches: list[dict[int, float]] = [{} for _ in cases]
    running, clock = list(range(len(cases))), 0
    for turn in range(MOST_LAUNCHES):
        rng.shuffle(running)
        for case in running:
            launches[case][turn] = rng.choice(cases[case]) * (1 + drift * min(1, clock / length))
            clock += 1
        running = [i for i in running if not is_narrow([*launches[i].values()], PRECISION)]
        if not running:
            break
    return launches


def _holds(found: Estimate | Ratio) -> bool:
    return found.low is not None and found.high is not None and found.low <= 1 <= found.high


def median_coverage(shape: str, spread: float, trials: int) -> float:
    rng = random.Random(f"{shape} {spread}")
    studies = (study([timings(shape, spread)], 0, rng) for _ in range(trials))
    return fmean(_holds(estimate(case.values())) for (case,) in studies)


def ratio_coverage(shape: str, spreads: tuple[float, float], paired: bool, trials: int) -> float:
    """Paired cases share a drifting machine; unpaired ones come from two steady studies."""
    rng = random.Random(f"{shape} {spreads}")
    cases = [timings(shape, spread) for spread in spreads]
    held = 0
    for _ in range(trials):
        a, b = study(cases, 0.1 * paired, rng)
        held += _holds(ratio(a, b if paired else {-1 - turn: time for turn, time in b.items()}))
    return held / trials


def risk_coverage(shape: str, spread: float, trials: int) -> float:
    """The worst coverage of the bound, over limits with a true risk from 50% down to 0.1%."""
    rng = random.Random(f"{shape} {spread}")
    times = timings(shape, spread)
    cases = [[*study([times], 0, rng)[0].values()] for _ in range(trials)]
    return min(
        fmean(risk_above(case, times[int(len(times) * (1 - risk))]).high >= risk for case in cases)
        for risk in (0.5, 0.4, 0.3, 0.2, 0.1, 0.05, 0.01, 0.001)
    )


def figures() -> Iterator[Figure]:
    pairs = ((0.01, 0.01), (0.03, 0.03), (0.01, 0.08), (0.08, 0.08))
    for shape in NOISES:
        worst = {
            "median": min(median_coverage(shape, spread, 2000) for spread in SPREADS),
            "ratio under drift": min(ratio_coverage(shape, pair, True, 1000) for pair in pairs),
            "unpaired ratio": min(ratio_coverage(shape, pair, False, 1000) for pair in pairs),
            "risk bound": min(risk_coverage(shape, spread, 1000) for spread in SPREADS),
        }
        for name, share in worst.items():
            yield Figure(f"coverage of the {name}, {shape}", share, at_least=0.93)
