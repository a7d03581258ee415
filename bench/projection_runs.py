"""Constructed runs whose ends are known, with what real runs show: each kind gives step times."""

from collections.abc import Callable

import numpy as np
from scipy.signal import lfilter

from joulefront.launch.progress_curve import Curve, Floats, thin

Kind = Callable[[Floats, float, np.random.Generator], Floats]


def _noise(x: Floats, size: float, rng: np.random.Generator, memory: float = 0.0) -> Floats:
    series = lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=len(x)))
    return np.asarray(np.exp(size * series))


def _every(x: Floats, share: float) -> Floats:
    period = max(2, round(share * len(x)))
    return np.where(np.arange(1, len(x) + 1) % period, 0.0, period)


# The arguments are the share of the run at each step, the share that is seen, and the generator.
STEADY: dict[str, Kind] = {
    "3% noise": lambda x, seen, rng: _noise(x, 0.03, rng),
    "20% noise": lambda x, seen, rng: _noise(x, 0.2, rng),
    "correlated noise": lambda x, seen, rng: _noise(x, 0.03, rng, 0.9),
    "slow first steps": lambda x, seen, rng: _noise(x, 0.03, rng) + 50 * (x < 2.5 * x[0]),
    "levelling warm-up": lambda x, seen, rng: (
        _noise(x, 0.03, rng) * (1 + np.exp(-x / (seen * rng.uniform(0.03, 0.2))))
    ),
    "cooling clock": lambda x, seen, rng: (
        _noise(x, 0.01, rng) * (1 - 0.1 * np.exp(-x / (seen * rng.uniform(0.03, 0.2))))
    ),
    "tuning at first": lambda x, seen, rng: (
        _noise(x, 0.03, rng) * np.where(x < seen * rng.uniform(0.1, 0.6), 1.4, 1)
    ),
    "periodic slow steps": lambda x, seen, rng: (
        _noise(x, 0.03, rng) + 0.2 * _every(x, seen * rng.uniform(0.05, 0.25))
    ),
}
UNSTEADY: dict[str, Kind] = {
    "slow steps seen once or twice": lambda x, seen, rng: (
        _noise(x, 0.03, rng) + 0.1 * _every(x, seen * rng.uniform(0.35, 0.95))
    ),
    "slow steps at random": lambda x, seen, rng: (
        _noise(x, 0.03, rng) + 0.1 * seen * len(x) / 4 * (rng.random(len(x)) < 4 / seen / len(x))
    ),
    "unseen output, 5% of the time": lambda x, seen, rng: (
        _noise(x, 0.03, rng) + 0.05 * _every(x, min(1, 1.5 * seen))
    ),
    "pace doubles evenly": lambda x, seen, rng: _noise(x, 0.02, rng) * (1 + x),
    "pace grows as a root": lambda x, seen, rng: _noise(x, 0.02, rng) * (1 + 0.5 * np.sqrt(x)),
    "pace halves evenly": lambda x, seen, rng: _noise(x, 0.02, rng) * (1 - x / 2),
    "random walk": lambda x, seen, rng: (
        _noise(x, 0.02, rng) * np.exp(np.cumsum(rng.normal(size=len(x))) * 0.15 / np.sqrt(len(x)))
    ),
}


def constructed(
    kind: Kind, steps: int, seen: float, rng: np.random.Generator
) -> tuple[Curve, float]:
    """The curve of the first steps as a probe would hold it, and the time of all the others."""
    done = np.arange(1.0, steps + 1)
    times = 5 + np.cumsum(kind(done / steps, seen, rng))
    count = round(seen * steps)
    kept = thin(done[:count], times[:count], 1000)
    return Curve(done[kept].tolist(), times[kept].tolist()), float(times[-1] - times[count - 1])
