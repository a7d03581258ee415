"""Our reconstruction of E-BaTS (2015), from its prototype's source and not from the paper.

On each node type it climbs towards the highest throughput, in steps of 4 busy cores from 4, and
restarts at random until the two best tops agree within 3%. Every level gets tasks of its own, more
than 4 for each slot. It turns no knob and tries no alternative.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from joulefront.search.bag_space import Configuration, guesses
from joulefront.search.prober import Performance, Prober, Probing

_STEP, _TASKS_A_SLOT, _AGREEMENT = 4, 4, 0.03


def ebats(prober: Prober, space: Sequence[Configuration]) -> Probing[list[Performance]]:
    measured = []
    for guess in guesses(space):
        measured += yield from _climbs(prober, space, guess)
    return measured


def _climbs(
    prober: Prober, space: Sequence[Configuration], guess: Configuration
) -> Probing[list[Performance]]:
    alike = (c for c in space if replace(c, at_once=guess.at_once, threads=guess.threads) == guess)
    levels = {each.cores: each for each in sorted(alike, key=lambda each: each.at_once)}
    seen: dict[int, Performance] = {}

    def nearest(cores: int) -> int:
        return min(levels, key=lambda level: (abs(level - cores), level))

    def pace_s(level: int) -> float:
        return seen[level].pace_s if level in seen and seen[level].is_usable else np.inf

    tops: list[float] = []
    for step in [nearest(_STEP), *prober.rng.permutation(list(levels)).tolist()]:
        here = None
        while step != here:
            here = step
            around = here, nearest(here - _STEP), nearest(here + _STEP)
            for level in around:
                size = _TASKS_A_SLOT * levels[level].at_once + 1
                if level not in seen and prober.can_spare(size):
                    seen[level] = yield from prober.measure_mean(levels[level], size)
            step = min(around, key=pace_s)
        tops = sorted([*tops, pace_s(step)])
        if len(tops) > 1 and tops[1] < (1 + _AGREEMENT) * tops[0]:
            break
    return list(seen.values())
