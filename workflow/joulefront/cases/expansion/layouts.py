"""The layouts that a program's lists of nodes, ranks, threads and GPUs allow."""

from collections.abc import Iterator
from dataclasses import astuple
from itertools import product

from joulefront.cases.expansion import candidates
from joulefront.cases.expansion.scaling import ladder
from joulefront.cases.target import Target
from joulefront.config.programs import LAYOUT_FACTORS, Experiment
from joulefront.config.reading import Keys, Mistake
from joulefront.config.settling import at
from joulefront.machine.binding import Binding
from joulefront.machine.layout import Layout
from joulefront.units import counted

Placement = tuple[Layout, str | None]  # with its `bind`


def obstacle(placement: Placement, settings: Experiment, target: Target) -> str | None:
    """Why the placement cannot run here."""
    layout, bind = placement
    if layout.ranks % layout.nodes:
        return f"{counted(layout.ranks, 'rank')} cannot be spread evenly over {layout.nodes} nodes"
    if (why := target.obstacle(layout, settings.oversubscribe)) or bind in (None, "none"):
        return why
    return Binding(str(bind), layout, target.cores(layout.device)).obstacle()


def _derived(settings: Experiment, target: Target) -> Iterator[Placement]:
    vary, counts = str(settings.layout), list(product(settings.nodes or [1], settings.gpus))
    for nodes, gpus in counts:
        device = Layout(gpus=gpus).device
        cores, most_ranks = target.cores(device), gpus and target.shape(device).gpus // gpus
        if most_ranks:
            found = candidates.on_gpus(cores, vary, most_ranks)
        elif gpus:  # to be refused, with the reason
            found = [candidates.Candidate(1, 1, "compact")]
        else:
            found = candidates.on_cpus(cores, vary, candidates.MOST // len(counts))
        for ranks, threads, bind in found:
            yield Layout(nodes, nodes * ranks, threads, gpus), bind


def _asked(settings: Experiment, target: Target) -> Iterator[Layout]:
    for threads, gpus in product(settings.threads, settings.gpus):
        if settings.scaling:
            yield from ladder(
                settings.scaling, threads, gpus, target.shape(Layout(gpus=gpus).device)
            )
        else:
            for nodes, ranks in product(settings.nodes or [1], settings.ranks or [0]):
                yield Layout(nodes, ranks or nodes, threads, gpus)


def layouts(settings: Experiment, target: Target, keys: Keys) -> tuple[list[Placement], list[str]]:
    """The layouts that fit, and why the others do not.

    Crossing lists makes corners that nobody meant, such as most ranks with most threads. They
    are left out. A listed value that fits with no other is a mistake.
    """
    binds: list[str | None] = [*settings.bind] if settings.bind else [None]
    with at(*keys, "scaling"):
        asked = (
            _derived(settings, target)
            if settings.layout
            else product(_asked(settings, target), binds)
        )
    obstacles = {each: obstacle(each, settings, target) for each in asked}
    if settings.scaling and (reason := next(filter(None, obstacles.values()), None)):
        raise Mistake((*keys, "scaling"), reason)
    fitting = [each for each, why in obstacles.items() if not why]
    fitting.sort(key=lambda each: astuple(each[0]))
    unusable = [
        (factor, value)
        for factor in (("nodes", "gpus") if settings.layout else LAYOUT_FACTORS)
        for value in getattr(settings, factor) or []
        if all(getattr(layout, factor) != value for layout, _ in fitting)
    ]
    if unusable:
        factor, value = max(unusable, key=lambda pair: pair[1])
        reason = next(why for each, why in obstacles.items() if getattr(each[0], factor) == value)
        raise Mistake((*keys, factor), str(reason))
    for bind in set(binds) - {bind for _, bind in fitting} if settings.bind else ():
        reason = next(why for each, why in obstacles.items() if each[1] == bind)
        raise Mistake((*keys, "bind"), str(reason))
    return fitting, [why for why in obstacles.values() if why and not settings.layout]
