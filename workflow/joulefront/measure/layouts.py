"""The layouts that a program's lists of nodes, ranks, threads and GPUs allow."""

from collections.abc import Iterator
from dataclasses import astuple
from itertools import product

from joulefront.config.programs import LAYOUT_FACTORS, Experiment
from joulefront.config.reading import Keys, Mistake
from joulefront.measure.case import Layout
from joulefront.measure.scaling import ladder
from joulefront.measure.target import Target
from joulefront.units import counted


def _obstacle(layout: Layout, settings: Experiment, target: Target) -> str | None:
    if layout.ranks % layout.nodes:
        return f"{counted(layout.ranks, 'rank')} cannot be spread evenly over {layout.nodes} nodes"
    return target.obstacle(layout, settings.oversubscribe)


def _asked(settings: Experiment, target: Target) -> Iterator[Layout]:
    for threads, gpus in product(settings.threads, settings.gpus):
        if settings.scaling:
            yield from ladder(
                settings.scaling, threads, gpus, target.shape(Layout(gpus=gpus).device)
            )
        else:
            for nodes, ranks in product(settings.nodes or [1], settings.ranks or [0]):
                yield Layout(nodes, ranks or nodes, threads, gpus)


def layouts(settings: Experiment, target: Target, keys: Keys) -> tuple[list[Layout], list[str]]:
    """The layouts that fit, and why the others do not.

    Crossing lists makes corners that nobody meant, such as most ranks with most threads. They
    are left out. A listed value that fits with no other is a mistake.
    """
    obstacles = {each: _obstacle(each, settings, target) for each in _asked(settings, target)}
    if settings.scaling and (reason := next(filter(None, obstacles.values()), None)):
        raise Mistake((*keys, "scaling"), reason)
    fitting = [layout for layout, obstacle in obstacles.items() if not obstacle]
    fitting.sort(key=astuple)
    unusable = [
        (factor, value)
        for factor in LAYOUT_FACTORS
        for value in getattr(settings, factor) or []
        if all(getattr(layout, factor) != value for layout in fitting)
    ]
    if unusable:
        factor, value = max(unusable, key=lambda pair: pair[1])
        reason = next(why for each, why in obstacles.items() if getattr(each, factor) == value)
        raise Mistake((*keys, factor), str(reason))
    return fitting, [why for why in obstacles.values() if why]
