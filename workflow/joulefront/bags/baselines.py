"""The searches that the guided one is set against."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from joulefront.bags.probing import Prober, Reading
from joulefront.bags.space import Configuration, guesses

_STEP, _TASKS_A_SLOT, _AGREEMENT = 4, 4, 0.03


def exhaustive(prober: Prober, space: Sequence[Configuration]) -> list[Reading]:
    """One probe of each, for as long as there are tasks."""
    guessed = guesses(space)
    ordered = [*guessed, *(each for each in space if each not in guessed)]
    return [prober.read(each) for each in ordered if prober.can_probe(each)]


def ebats(prober: Prober, space: Sequence[Configuration]) -> list[Reading]:
    """Our reconstruction of E-BaTS (2015), from its prototype's source and not from the paper.

    On each node type it climbs towards the highest throughput, by 4 cores in use from 4, and
    restarts at random until the two best tops agree within 3%. Every level gets its own tasks,
    over 4 a slot. It turns no knob and tries no alternative.
    """
    return [reading for guess in guesses(space) for reading in _climbs(prober, space, guess)]


def _climbs(prober: Prober, space: Sequence[Configuration], guess: Configuration) -> list[Reading]:
    alike = (c for c in space if replace(c, at_once=guess.at_once, threads=guess.threads) == guess)
    levels = {each.cores: each for each in sorted(alike, key=lambda each: each.at_once)}
    seen: dict[int, Reading] = {}

    def nearest(cores: int) -> int:
        return min(levels, key=lambda level: (abs(level - cores), level))

    def pace_s(level: int) -> float:
        size = _TASKS_A_SLOT * levels[level].at_once + 1
        if level not in seen and len(prober.untried) - size >= prober.count / 3:
            stint = prober.run(levels[level], prober.fresh(size))
            mean_s, error = float(np.mean(stint.seconds)), float(np.std(stint.seconds))
            error /= mean_s * size**0.5 or 1
            is_usable = any(stint.finished) and mean_s > 0
            seen[level] = Reading(levels[level], mean_s, stint.busy_w, error, is_usable)
        return seen[level].pace_s if level in seen and seen[level].is_usable else np.inf

    tops: list[float] = []
    for start in [nearest(_STEP), *prober.rng.permutation(list(levels)).tolist()]:
        here = start
        while (
            step := min((here, nearest(here - _STEP), nearest(here + _STEP)), key=pace_s)
        ) != here:
            here = step
        tops = sorted([*tops, pace_s(here)])
        if len(tops) > 1 and tops[1] < (1 + _AGREEMENT) * tops[0]:
            break
    return list(seen.values())
