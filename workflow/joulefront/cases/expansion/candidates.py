"""The layouts that are worth trying on a kind of node."""

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from joulefront.machine.topology import Core, domain_widths
from joulefront.units import doublings

MOST = 36


class Candidate(NamedTuple):
    ranks: int  # on each node
    threads: int
    bind: str


def _widths(cores: list[Core], vary: str) -> list[int]:
    """The thread counts to try: one, a few, the cores of each kind of domain, and all."""
    domains = domain_widths(cores)
    few = next(
        (width for width in (4, 2, 3) if width < domains[-1] and domains[-1] % width == 0), 1
    )
    choices = {"ranks": {1}, "threads": {len(cores)}, "hybrid": {1, few, *domains, len(cores)}}
    return sorted(choices[vary])


def _full(cores: list[Core], vary: str) -> Iterator[Candidate]:
    count, cpus = len(cores), sum(len(core.cpus) for core in cores)
    is_even = len({len(core.cpus) for core in cores}) == 1
    for width in _widths(cores, vary):
        ranks = count // width
        yield Candidate(ranks, width, "compact")
        if cpus > count and width == 1 and vary != "threads":
            yield Candidate(cpus, 1, "compact-smt")
        elif cpus > count and (is_even or ranks == 1):
            yield Candidate(ranks, cpus // ranks, "compact-smt")


def _partly_filled(cores: list[Core], vary: str, share: Fraction) -> Iterator[Candidate]:
    """Compact lets whole domains sleep. Spread keeps all their caches and memory channels."""
    count, used = len(cores), int(len(cores) * share)
    has_domains = len({core[:3] for core in cores}) > 1
    for width in _widths(cores, vary):
        if width == count:
            yield Candidate(1, used, "compact")
        elif used % width == 0:
            yield Candidate(used // width, width, "compact")
        if has_domains and width == 1 and count % used == 0 and used > 1:
            yield Candidate(used, 1, "spread")
        elif has_domains and (width * share).denominator == 1 and used > 1:
            yield Candidate(count // width, int(width * share), "spread")


def on_cpus(cores: list[Core], vary: str, most: int = MOST) -> list[Candidate]:
    """Layouts that fill a node, and then emptier ones, for as long as they fit within `most`."""
    found = dict.fromkeys(_full(cores, vary))
    shares = [Fraction(1, 2), Fraction(1, 4), Fraction(3, 4)]
    shares += [Fraction(1, 2**power) for power in range(3, len(cores).bit_length())]
    for share in (share for share in shares if len(cores) * share >= 1):
        if len(more := found | dict.fromkeys(_partly_filled(cores, vary, share))) > most:
            break
        found = more
    return sorted(found)


def on_gpus(cores: list[Core], vary: str, most_ranks: int) -> list[Candidate]:
    """Some or all of the cards, each rank with one core, a few, or its cards' share of them."""
    share = max(len(cores) // most_ranks, 1)
    threads = [1] if vary == "ranks" else sorted({1, min(4, share), share})
    return [
        Candidate(ranks, count, "spread" if ranks == most_ranks > 1 else "compact")
        for ranks in ([1] if vary == "threads" else doublings(most_ranks))
        for count in threads
    ]
