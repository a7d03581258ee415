"""Which collectives to time, on which message sizes."""

import re
from dataclasses import dataclass
from decimal import Decimal

from joulefront.errors import BadInput, suggestion

# The bytes of one element of each operation's message; 0 if it has none. See operations.h.
ELEMENT_BYTES = {"barrier": 0, "bcast": 1, "reduce": 8, "allreduce": 8}
DEFAULT_OPERATIONS = ",".join(ELEMENT_BYTES)
DEFAULT_SIZES = "8,64,512,4KiB,32KiB,256KiB,1MiB"
LARGEST_BYTES = 2**30  # MPI counts in an int

_SIZE = re.compile(r"(\d+(?:\.\d+)?)(?:b|([kmg])(?:ib)?)?", re.IGNORECASE | re.ASCII)
_FACTORS = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30}


@dataclass(frozen=True)
class Case:
    operation: str
    size_bytes: int

    def __str__(self) -> str:
        return f"{self.operation}.{self.size_bytes}"


def _words(text: str, what: str) -> list[str]:
    if words := text.replace(",", " ").split():
        return words
    raise BadInput(f"{what}: the list is empty")


def _operation(word: str) -> str:
    name = word.lower().removeprefix("mpi_")
    if name not in ELEMENT_BYTES:
        raise BadInput(
            f"operations: unknown collective '{word}'; {suggestion(name, ELEMENT_BYTES)}"
        )
    return name


def _size(word: str) -> int:
    found = _SIZE.fullmatch(word)
    if not found:  # kB and MB too: some mean powers of 1000 by them, and some of 1024
        raise BadInput(f"sizes: '{word}' is not a size such as 8, 4KiB or 1MiB")
    size = Decimal(found[1]) * _FACTORS[(found[2] or "").lower()]
    if not 1 <= size <= LARGEST_BYTES or size % 1:
        raise BadInput(f"sizes: '{word}' is not a whole number of bytes from 1 to 1GiB")
    return int(size)


def parse_cases(operations: str, sizes: str) -> list[Case]:
    """Each operation on each size, from two lists with commas or spaces between their items."""
    joined = re.sub(r"(?<=\d)\s+(?=[A-Za-z])", "", sizes)  # `4 KiB` is one item
    sizes_bytes = sorted({_size(word) for word in _words(joined, "sizes")})
    cases = []
    for operation in dict.fromkeys(map(_operation, _words(operations, "operations"))):
        element = ELEMENT_BYTES[operation]
        for size in sizes_bytes if element else [0]:
            if element and size % element:
                raise BadInput(
                    f"sizes: {operation} works on {element}-byte numbers, "
                    f"and {size} is not a multiple of {element}"
                )
            cases.append(Case(operation, size))
    return cases
