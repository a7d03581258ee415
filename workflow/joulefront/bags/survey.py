"""All that is measured before a bag is planned: the search, then a sample on its winner."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from joulefront.bags import baselines, search
from joulefront.bags.estimate import FIRST_BATCH, Sample, batches
from joulefront.bags.probing import Prober, Reading
from joulefront.bags.space import Batch, Configuration, ProbeBackend, guesses
from joulefront.config.bags import Bag
from joulefront.errors import JoulefrontError
from joulefront.units import counted

_LEAST_WAVES = 60  # of a full node; in a smaller bag, a few probes cost more than 10% of it
_USUAL_PROBES, _USUAL_SAVING = 40, 0.05
_COARSEST = 0.15  # the error of one probe, beyond which probes cannot be told apart
_BOUND_ALLOWANCE = 1.25  # a typical bound over its estimate, before the sample gives the real one


class NothingFinished(JoulefrontError):
    """Not one task of the sample finished."""


@dataclass(frozen=True)
class Survey:
    readings: list[Reading]  # of the bag's mean task; the first is of the sampled configuration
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
    rig: ProbeBackend,
    bag: Bag,
    space: Sequence[Configuration],
    tasks: Sequence[int],
    nodes: int,
    seed: int = 0,
) -> Survey:
    """`nodes` is the most that the bag may run on."""
    prober = Prober(rig, tasks, bag.repeatable, seed)
    readings, most_pace_s, advice = _search(prober, bag, space, nodes)
    readings = [each for each in readings if each.is_usable]
    best = search.least_energy(readings, most_pace_s) if readings else None
    chosen = best.configuration if best else guesses(space)[0]
    searched = len(prober.stints)
    stints, sequential = _sample(prober, chosen, bag)
    seconds = [each for stint in stints for each in stint.seconds]
    if not any(any(stint.finished) for stint in stints):
        raise NothingFinished(f"none of {counted(len(seconds), 'sampled task')} finished")
    mean_s = float(np.mean(seconds))
    busy_w = float(np.average([s.busy_w for s in stints], weights=[s.time_s for s in stints]))
    sampled = Reading(chosen, mean_s, busy_w, 0.0)
    others = [
        replace(
            each,
            task_s=each.task_s * mean_s / best.task_s,
            busy_w=each.busy_w * busy_w / best.busy_w,
            error=math.hypot(each.error, best.error),
        )
        for each in readings
        if best and each is not best
    ]
    # A node type that no search has seen needs figures too.
    known = {each.configuration.node_type for each in [sampled, *others]}
    for guess in guesses(space):
        if guess.node_type not in known and len(prober.untried) > len(seconds):
            stint = prober.run(guess, prober.fresh(len(seconds)))
            error = Sample(seconds, 0).variation * math.sqrt(2 / len(seconds))
            if any(stint.finished):
                others.append(Reading(guess, float(np.mean(stint.seconds)), stint.busy_w, error))
    return Survey(
        readings=[sampled, *others],
        idle_w={stint.configuration.node_type: stint.idle_w for stint in prober.stints},
        sampled_s=seconds,
        sequential=sequential,
        censored=sum(not finished for stint in stints for finished in stint.finished),
        probes=searched,
        time_s=sum(stint.time_s for stint in prober.stints),
        energy_j=sum(stint.energy_j for stint in prober.stints),
        wasted_j=_wasted_j(prober.stints[:searched], sampled, others),
        advice=advice,
    )


def warning(bag: Bag, space: Sequence[Configuration], tasks: int) -> str:
    """What can be said against a search before it starts. Repeated tasks are its main cost."""
    widest = max(each.at_once for each in space)
    cost = min(_USUAL_PROBES, 4 * len(space)) * widest / tasks
    searches = bag.search == "model" and len(space) > 1 and tasks >= _LEAST_WAVES * widest
    if not (searches and bag.repeatable and cost > _USUAL_SAVING):
        return ""
    return (
        f"The search will repeat about {cost:.0%} of the bag, so it is unlikely to pay for itself "
        "unless all cores at the highest clock is a poor choice. `search: none` skips it."
    )


def _search(
    prober: Prober, bag: Bag, space: Sequence[Configuration], nodes: int
) -> tuple[list[Reading], float, list[str]]:
    """The readings, the slowest pace that meets the deadline, and why nothing was searched."""
    guess, widest = guesses(space)[0], max(each.at_once for each in space)
    most_pace_s = (bag.deadline or math.inf) * nodes / prober.count / _BOUND_ALLOWANCE
    unlikely = (
        "A search is unlikely to pay for itself, so the plan takes all cores at the highest clock"
    )
    if bag.search == "none" or len(space) == 1:
        return [], most_pace_s, []
    if bag.search == "ebats":
        return baselines.ebats(prober, space), most_pace_s, []
    least = (_LEAST_WAVES if bag.search == "model" else 6) * widest
    if prober.count < max(least, 0 if bag.repeatable else 2 * FIRST_BATCH):
        return [], most_pace_s, [f"{unlikely}: {counted(prober.count, 'task')} are too few."]
    if not prober.pilot(guess, widest):
        return [], most_pace_s, ["Too few of the first tasks finished to compare configurations."]
    most_pace_s *= prober.typical_s / float(np.mean(prober.stints[0].seconds))
    if bag.search == "exhaustive":
        return baselines.exhaustive(prober, space), most_pace_s, []
    if (error := prober.error(guess)) > _COARSEST:
        cause = f"the tasks differ so much that a probe errs by {error:.0%}"
        return (
            [],
            most_pace_s,
            [f"{unlikely}: {cause}. If they are safe to repeat, say `repeatable`."],
        )
    return search.guided(prober, space, most_pace_s), most_pace_s, []


def _sample(prober: Prober, chosen: Configuration, bag: Bag) -> tuple[list[Batch], bool]:
    """Up to the bag's share, but enough for a bound; and whether it stopped for being precise."""
    least = max(min(FIRST_BATCH, math.ceil(prober.count / 3)), 2 * chosen.at_once)
    most = max(round(bag.sample * prober.count), least)
    stints: list[Batch] = []
    # Each batch ends with slots standing idle, so none is shorter than a few waves.
    for batch in batches(prober.untried, FIRST_BATCH, most, prober.rng, least=5 * chosen.at_once):
        stints.append(prober.run(chosen, batch))
        seconds = [each for stint in stints for each in stint.seconds]
        if len(seconds) < most and Sample(seconds, len(prober.untried), True).is_precise:
            return stints, True
        is_late = sum(stint.time_s for stint in stints) > (bag.deadline or math.inf) / 2
        if is_late or not any(stints[0].finished):
            break
    return stints, False


def _wasted_j(stints: list[Batch], sampled: Reading, others: list[Reading]) -> float:
    """Each finished task is credited once, with what it would have taken where the sample ran."""
    mean_s = {each.configuration: each.task_s for each in [sampled, *others]}
    worth_j: dict[int, float] = {}
    for stint in stints:
        for task, seconds, finished in zip(stint.tasks, stint.seconds, stint.finished, strict=True):
            size = seconds / mean_s.get(stint.configuration, math.inf)
            worth_j[task] = size * sampled.task_j if finished else 0
    return max(sum(stint.energy_j for stint in stints) - sum(worth_j.values()), 0)
