"""The exhaustive search of a bag's configurations."""

from collections.abc import Sequence

from joulefront.search.bag_space import Configuration, guesses
from joulefront.search.prober import Performance, Prober, Probing


def exhaustive(prober: Prober, space: Sequence[Configuration]) -> Probing[list[Performance]]:
    """Probe each configuration once, the guesses first, for as long as there are tasks."""
    yield from prober.pilot(space)
    measured = []
    for configuration in dict.fromkeys([*guesses(space), *space]):
        if prober.can_probe(configuration):
            measured.append((yield from prober.measure(configuration)))
    return measured
