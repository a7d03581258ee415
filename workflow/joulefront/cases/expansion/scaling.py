"""The layouts of a declared scaling study, and the work that grows with them."""

import math
import re
from collections.abc import Mapping, Sequence

from joulefront.config.programs import Scaling
from joulefront.errors import BadInput
from joulefront.machine.layout import Layout
from joulefront.schedulers.base import Shape
from joulefront.units import doublings


def ladder(scaling: Scaling, threads: int, gpus: int, node: Shape) -> list[Layout]:
    """From the smallest layout to the largest, doubling."""
    full = node.gpus // gpus if gpus else node.cores // threads
    per_node = scaling.ranks_per_node or max(full, 1)
    if scaling.max_nodes:
        counts = doublings(scaling.max_nodes, scaling.start)
        return [Layout(nodes, nodes * per_node, threads, gpus) for nodes in counts]
    assert scaling.max_ranks
    return [
        Layout(_fewest_nodes(ranks, per_node), ranks, threads, gpus)
        for ranks in doublings(scaling.max_ranks, scaling.start)
    ]


def _fewest_nodes(ranks: int, per_node: int) -> int:
    least = math.ceil(ranks / per_node)
    nodes = next(n for n in range(least, ranks + 1) if ranks % n == 0)
    if nodes > 2 * least:
        raise BadInput(
            f"{ranks} ranks would fit on {least} nodes, but spread evenly only over {nodes}"
        )
    return nodes


def scale_of(scaling: Scaling, layout: Layout) -> int:
    """How many times the smallest layout's work a layout gets."""
    return (layout.nodes if scaling.max_nodes else layout.ranks) // scaling.start


def grown(work: Mapping[str, str], names: Sequence[str], scale: int) -> dict[str, str]:
    """Multiply the product of the named sizes by `scale`, keeping their shape as even as can be.

    A size is a whole number, or several such as `16x16x16x32`. Of equals the last grows first.
    """
    sizes = []
    for name in names:
        if not re.fullmatch(r"\d+(x\d+)*", work[name], re.ASCII):
            raise BadInput(f"{name} cannot grow: '{work[name]}' is not a size like 1000 or 8x8x8")
        sizes += [(name, int(extent)) for extent in work[name].split("x")]
    growth = [1] * len(sizes)
    for prime in _prime_factors(scale):
        growth[min(reversed(range(len(sizes))), key=growth.__getitem__)] *= prime
    extents: dict[str, list[str]] = {name: [] for name in names}
    for (name, extent), factor in zip(sizes, growth, strict=True):
        extents[name].append(str(extent * factor))
    return {**work, **{name: "x".join(each) for name, each in extents.items()}}


def _prime_factors(number: int) -> list[int]:
    """Largest first."""
    factors, prime = [], 2
    while number > 1:
        if number % prime:
            prime += 1
        else:
            factors.append(prime)
            number //= prime
    return factors[::-1]
