"""Where the pace of a run is heading, by weighing a few shapes that it may follow.

A rise over the first steps may go on evenly, slow down or level off, or it may be noise. Each
shape gets a weight from how well it fits and how likely its size is (Bayesian model averaging).
"""

import math
from typing import NamedTuple

import numpy as np

from joulefront.launch.progress_curve import Floats

# Three in four public logs keep their pace. The rest of the weight is shared equally between the
# shapes that level off and those that go on.
_CHANCE_OF_NONE = 0.75
_LEVELLING = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6)  # time constants, in lengths of the part seen
_POWERS = (0.25, 0.5, 1.0, 1.0)  # an even drift counts twice
_USUAL_CHANGE = 0.3  # the scale of a Cauchy distribution of the change over the whole run
_TAIL = 0.2  # beyond `least` and `most`; the margins for noise and the unseen come on top


class Drift(NamedTuple):
    """What the mean step to come takes beyond the mean of the reference steps, in seconds."""

    likely: float
    least: float
    most: float
    misfit: float  # the variance of the blocks' paces about the best shape


def _integrals(x: Floats, seen: float) -> Floats:
    """The integral of each shape from step 0 to each x."""
    levelling = [x + tau * seen * np.exp(-x / (tau * seen)) for tau in _LEVELLING]
    return np.array([*levelling, *(x * (x / seen) ** power / (power + 1) for power in _POWERS)])


def drift(edges: Floats, paces: Floats, reference_from: float, steps: float) -> Drift:
    """The drift from the `paces` of equal blocks between `edges`, in a run of `steps` steps."""
    seen, pace = float(edges[-1]), float(paces.mean())
    shapes = np.diff(_integrals(edges, seen)) / np.diff(edges)
    places = np.array([reference_from, seen, steps])
    reference, to_come = (np.diff(_integrals(places, seen)) / np.diff(places)).T
    at_end = np.diff(_integrals(np.array([0.999 * steps, steps]), seen))[:, 0] / (0.001 * steps)
    deviations = paces / pace - 1
    least_misfit = 1e-8 * len(paces)  # no clock is finer than this

    def likelihood(misfit: Floats) -> Floats:
        """With the size of the noise unknown, and relative to a constant pace."""
        ratio = (misfit + least_misfit) / (deviations @ deviations + least_misfit)
        return np.asarray(ratio ** (-(len(paces) - 1) / 2))

    shifts, weights, misfits = [np.zeros(1)], [np.array([_CHANCE_OF_NONE])], []
    for index, shape in enumerate(shapes):
        # In these units a size of 1 is a change by the whole pace between start and end.
        unit = at_end[index] - shape[0]
        if unit < 1e-6:
            continue
        centred = (shape - shape.mean()) / unit
        best = centred @ deviations / (centred @ centred)
        misfits.append(max(0.0, deviations @ deviations - best**2 * (centred @ centred)))
        error = math.sqrt((misfits[-1] + least_misfit) / len(paces) / (centred @ centred))
        spread = np.tan(np.linspace(-1.55, 1.55, 201))
        sizes = np.sort(np.concatenate([best + error * spread, _USUAL_CHANGE * spread]))
        chances = np.diff(np.arctan(sizes / _USUAL_CHANGE)) / math.pi
        sizes = (sizes[1:] + sizes[:-1]) / 2
        is_possible = 1 + sizes * (at_end[index] - shape.mean()) / unit > 0.05
        fits = likelihood(misfits[-1] + (sizes - best) ** 2 * (centred @ centred))
        family = _LEVELLING if index < len(_LEVELLING) else _POWERS
        weights.append((1 - _CHANCE_OF_NONE) / 2 / len(family) * chances * fits * is_possible)
        shifts.append(pace * sizes * (to_come[index] - reference[index]) / unit)
    order = np.argsort(np.concatenate(shifts))
    share = np.cumsum(np.concatenate(weights)[order])
    ranks = np.searchsorted(share, share[-1] * np.array([0.5, _TAIL, 1 - _TAIL]))
    likely, least, most = np.concatenate(shifts)[order][ranks].tolist()
    return Drift(likely, least, most, pace**2 * min(misfits) / (len(paces) - 2))
