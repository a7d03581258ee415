"""Which collectives to time, on which message sizes."""

import re
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from joulefront.errors import BadInput, suggestion


class Operation(NamedTuple):
    """See operations.h."""

    element_bytes: int  # 0 if it has no message
    has_blocks: bool  # whether a buffer holds one message for each rank
    emulation: str


OPERATIONS = {
    "barrier": Operation(0, False, "allreduce of one byte"),
    "bcast": Operation(1, False, "scatterv, then allgatherv"),
    "reduce": Operation(8, False, "allreduce"),
    "allreduce": Operation(8, False, "reduce, then bcast"),
    "gather": Operation(1, True, "allgather"),
    "allgather": Operation(1, True, "gather, then bcast"),
    "scatter": Operation(1, True, "bcast of all the blocks"),
    "alltoall": Operation(1, True, "one scatter from each rank"),
}
DEFAULT_SIZES = "8,64,512,4KiB,32KiB,256KiB,1MiB"
DEFAULT_BUFFER_BYTES = 2**21  # at most, so that many ranks do not make the default run long
LARGEST_BYTES = 2**30  # MPI counts in an int

# An emulation must win by both margins.
LOSING_FACTOR, LOSING_US = 1.25, 1.0

_SIZE = re.compile(r"(\d+(?:\.\d+)?)(?:b|([kmg])(?:ib)?)?", re.IGNORECASE | re.ASCII)
_FACTORS = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30}


@dataclass(frozen=True, order=True)
class Collective:
    operation: str
    size_bytes: int
    emulated: bool = False

    def __str__(self) -> str:
        return f"{'emulated.' if self.emulated else ''}{self.operation}.{self.size_bytes}"

    def buffer_bytes(self, ranks: int) -> int:
        return self.size_bytes * (ranks if OPERATIONS[self.operation].has_blocks else 1)


def loses(least_us: float, emulations_most_us: float) -> bool:
    """Whether a collective at its fastest is clearly slower than its emulation at its slowest."""
    return least_us > max(LOSING_FACTOR * emulations_most_us, emulations_most_us + LOSING_US)


def _words(text: str, what: str) -> list[str]:
    if words := text.replace(",", " ").split():
        return words
    raise BadInput(f"{what}: the list is empty")


def _operation(word: str) -> str:
    name = word.lower().removeprefix("mpi_")
    if name not in OPERATIONS:
        raise BadInput(f"operations: unknown collective '{word}'; {suggestion(name, OPERATIONS)}")
    return name


def _size(word: str) -> int:
    found = _SIZE.fullmatch(word)
    if not found:  # kB and MB too: some mean powers of 1000 by them, and some of 1024
        raise BadInput(f"sizes: '{word}' is not a size such as 8, 4KiB or 1MiB")
    size = Decimal(found[1]) * _FACTORS[(found[2] or "").lower()]
    if not 1 <= size <= LARGEST_BYTES or size % 1:
        raise BadInput(f"sizes: '{word}' is not a whole number of bytes from 1 to 1GiB")
    return int(size)


def _check(case: Collective, ranks: int) -> None:
    element = OPERATIONS[case.operation].element_bytes
    if element and case.size_bytes % element:
        raise BadInput(
            f"sizes: {case.operation} works on {element}-byte numbers, "
            f"and {case.size_bytes} is not a multiple of {element}"
        )
    if case.buffer_bytes(ranks) > LARGEST_BYTES:
        raise BadInput(
            f"sizes: {case.operation} holds a message for each rank, "
            f"and {ranks:,} times {case.size_bytes:,} bytes are more than 1GiB"
        )


def parse_cases(operations: str | None, sizes: str | None, ranks: int) -> list[Collective]:
    """Each operation on each size, from two lists with commas or spaces between their items."""
    names = OPERATIONS if operations is None else map(_operation, _words(operations, "operations"))
    # `4 KiB` is one item.
    joined = re.sub(r"(?<=\d)\s+(?=[A-Za-z])", "", DEFAULT_SIZES if sizes is None else sizes)
    sizes_bytes = sorted({_size(word) for word in _words(joined, "sizes")})
    cases = [
        Collective(name, size)
        for name in dict.fromkeys(names)
        for size in (sizes_bytes if OPERATIONS[name].element_bytes else [0])
    ]
    if sizes is None:
        cases = [case for case in cases if case.buffer_bytes(ranks) <= DEFAULT_BUFFER_BYTES]
    for case in cases:
        _check(case, ranks)
    return cases
