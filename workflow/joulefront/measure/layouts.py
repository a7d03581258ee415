"""The layouts that a program's lists of nodes, ranks, threads and GPUs allow."""

from itertools import product

from joulefront.config.programs import LAYOUT_FACTORS, Experiment
from joulefront.config.reading import Keys, Mistake
from joulefront.measure.case import Layout
from joulefront.measure.target import Target
from joulefront.units import counted


def _obstacle(layout: Layout, settings: Experiment, target: Target) -> str | None:
    if layout.ranks % layout.nodes:
        return f"{counted(layout.ranks, 'rank')} cannot be spread evenly over {layout.nodes} nodes"
    return target.obstacle(layout, settings.oversubscribe)


def layouts(settings: Experiment, target: Target, keys: Keys) -> tuple[list[Layout], list[str]]:
    """The layouts that fit, and why the others do not.

    Crossing lists makes corners that nobody meant, such as most ranks with most threads. They
    are left out. A listed value that fits with no other is a mistake.
    """
    levels = settings.nodes or [1], settings.ranks or [0], settings.threads, settings.gpus
    obstacles = {
        layout: _obstacle(layout, settings, target)
        for nodes, ranks, threads, gpus in product(*levels)
        for layout in [Layout(nodes, ranks or nodes, threads, gpus)]
    }
    fitting = [layout for layout, obstacle in obstacles.items() if not obstacle]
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
