"""All that is measured before a bag is planned: the search, then a sample on its winner."""

import math
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module

import msgspec
import numpy as np

from joulefront.bags.estimate import Sample, batches
from joulefront.bags.timed_prober import TimedProber
from joulefront.config.bags import Bag
from joulefront.errors import JoulefrontError
from joulefront.search.bag_space import Configuration, guesses
from joulefront.search.guided import LEAST_WAVES, least_energy
from joulefront.search.prober import (
    FIRST_BATCH,
    BatchResult,
    Performance,
    Prober,
    Probing,
    SearchSkipped,
)
from joulefront.units import counted

_USUAL_PROBES, _USUAL_SAVING = 40, 0.05


class NothingFinished(JoulefrontError):
    """Not one task of the sample finished."""


class Survey(msgspec.Struct, frozen=True):
    # These are for the bag's mean task. The first is of the configuration that ran the sample.
    performances: list[Performance] = msgspec.field(name="readings")
    idle_w: dict[str, float]  # by node type
    sampled_s: list[float]
    sequential: bool
    censored: int
    probes: int
    time_s: float
    energy_j: float
    wasted_j: float  # beyond what the finished tasks take on the sampled configuration
    advice: list[str]

    def sample(self, unseen: int) -> Sample:
        return Sample(self.sampled_s, unseen, self.sequential)


def survey(
    bag: Bag,
    space: Sequence[Configuration],
    tasks: Sequence[int],
    nodes: int,
    seed: int = 0,
    spent_s: float = 0,
) -> Probing[Survey]:
    """A strategy for `search.loop`. `nodes` is the most that the bag may run on."""
    prober = TimedProber(tasks, bag.repeatable, (bag.deadline or math.inf) - spent_s, nodes, seed)
    try:
        measured, advice = (yield from _search(bag.search, prober, space)), []
    except SearchSkipped as reason:
        measured, advice = [], [str(reason)]
    best = least_energy(measured, prober.most_pace_of_the_rest_s) if measured else None
    chosen = best.configuration if best else guesses(space)[0]
    probes = len(prober.batches)
    sequential = yield from _sample(prober, chosen, bag)
    sample = prober.batches[probes:]
    seconds = [each for batch in sample for each in batch.seconds]
    if not any(any(batch.finished) for batch in sample):
        raise NothingFinished(f"none of {counted(len(seconds), 'sampled task')} finished")
    mean_s = float(np.mean(seconds))
    busy_w = float(np.average([b.busy_w for b in sample], weights=[b.time_s for b in sample]))
    performances = [Performance(chosen, mean_s, busy_w, 0.0)]
    performances += [
        replace(
            each,
            task_s=each.task_s * mean_s / best.task_s,
            busy_w=each.busy_w * busy_w / best.busy_w,
            error=math.hypot(each.error, best.error),
        )
        for each in measured
        if best and each is not best
    ]
    # A node type that no search has seen needs figures too.
    known = {each.configuration.node_type for each in performances}
    for guess in guesses(space):
        if guess.node_type not in known and len(prober.untried) > len(seconds):
            other = yield from prober.measure_mean(guess, len(seconds))
            if other.is_usable:
                error = float(np.std(seconds)) / (mean_s or 1) * math.sqrt(2 / len(seconds))
                performances.append(replace(other, error=error))
    return Survey(
        performances=performances,
        idle_w={batch.configuration.node_type: batch.idle_w for batch in prober.batches},
        sampled_s=seconds,
        sequential=sequential,
        censored=sum(not finished for batch in sample for finished in batch.finished),
        probes=probes,
        time_s=sum(batch.time_s for batch in prober.batches),
        energy_j=sum(batch.energy_j for batch in prober.batches),
        wasted_j=_wasted_j(prober.batches[:probes], performances),
        advice=advice,
    )


def warning(bag: Bag, space: Sequence[Configuration], tasks: int) -> str:
    """A warning if the search is likely to repeat more of the bag than it can save."""
    widest = max(each.at_once for each in space)
    cost = min(_USUAL_PROBES, 4 * len(space)) * widest / tasks
    searches = bag.search == "model" and len(space) > 1 and tasks >= LEAST_WAVES * widest
    if not (searches and bag.repeatable and cost > _USUAL_SAVING):
        return ""
    return (
        f"The search will repeat about {cost:.0%} of the bag, so it is unlikely to pay for itself "
        "unless all cores at the highest clock is a poor choice. `search: none` skips it."
    )


def _search(
    name: str, prober: Prober, space: Sequence[Configuration]
) -> Probing[list[Performance]]:
    """Run the function NAME of search/NAME.py. `Bag.search` lists the names."""
    if name == "none" or len(space) == 1:
        return []
    name = "guided" if name == "model" else name
    measured = yield from getattr(import_module(f"joulefront.search.{name}"), name)(prober, space)
    return [each for each in measured if each.is_usable]


def _sample(prober: TimedProber, chosen: Configuration, bag: Bag) -> Probing[bool]:
    """Run the bag's share, or enough for a bound. Returns whether precision ended it early."""
    least = max(min(FIRST_BATCH, math.ceil(prober.count / 3)), 2 * chosen.at_once)
    most = max(round(bag.sample * prober.count), least)
    sample: list[BatchResult] = []
    # Each batch ends with slots standing idle, so none is shorter than a few waves.
    for tasks in batches(prober.untried, FIRST_BATCH, most, prober.rng, least=5 * chosen.at_once):
        sample.append((yield from prober.run(chosen, tasks)))
        seconds = [each for batch in sample for each in batch.seconds]
        if len(seconds) < most and Sample(seconds, len(prober.untried), True).is_precise:
            return True
        if not (prober.has_time_to_sample(sample) and any(sample[0].finished)):
            break
    return False


def _wasted_j(probes: list[BatchResult], performances: list[Performance]) -> float:
    """Each finished task is credited once, with what it would have taken where the sample ran."""
    mean_s = {each.configuration: each.task_s for each in performances}
    worth_j: dict[int, float] = {}
    for batch in probes:
        for task, seconds, finished in zip(batch.tasks, batch.seconds, batch.finished, strict=True):
            size = seconds / mean_s.get(batch.configuration, math.inf)
            worth_j[task] = size * performances[0].task_j if finished else 0
    return max(sum(batch.energy_j for batch in probes) - sum(worth_j.values()), 0)
