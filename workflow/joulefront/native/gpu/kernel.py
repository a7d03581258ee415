"""A compiled kernel, and its launches."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from joulefront.native.gpu.signature import Parameter
from joulefront.units import counted

Extent = int | tuple[int, ...]

_LARGEST_GRID = (2**31 - 1, 65535, 65535)
_LARGEST_BLOCK = (1024, 1024, 64)


class Event(Protocol):
    @property
    def done(self) -> bool: ...
    def synchronize(self) -> None: ...


class Stream(Protocol):
    """The part of a CuPy stream that is used here."""

    @property
    def ptr(self) -> int: ...
    def record(self) -> Event: ...
    def wait_event(self, event: Event, /) -> None: ...
    def synchronize(self) -> None: ...
    def __enter__(self) -> object: ...
    def __exit__(self, *error: object) -> None: ...


def blocks_for(items: int, per_block: int) -> int:
    return -(-items // per_block)


class Kernel:
    def __init__(
        self, name: str, digest: str, function: Any, parameters: list[Parameter], stream: Stream
    ) -> None:
        self.name = name
        self.digest = digest  # of its source
        # Many registers, or __launch_bounds__, lower it below 1024.
        self.most_threads: int = function.max_threads_per_block
        self._function = function
        self._parameters = parameters
        self._stream = stream
        self._checked_shapes: dict[tuple[Extent, Extent], tuple[tuple[int, ...], ...]] = {}

    def __call__(
        self,
        grid: Extent,
        block: Extent,
        *arguments: object,
        shared_bytes: int = 0,
        stream: Stream | None = None,
    ) -> None:
        self.bind(grid, block, *arguments, shared_bytes=shared_bytes, stream=stream)()

    def bind(
        self,
        grid: Extent,
        block: Extent,
        *arguments: object,
        shared_bytes: int = 0,
        stream: Stream | None = None,
    ) -> Callable[[], None]:
        """Check a launch once, and return a function that queues it each time that it is called."""
        grid, block = self._checked_shapes.get((grid, block)) or self._shape(grid, block)
        values = self._values(arguments)
        function, queue = self._function, stream or self._stream

        def launch(_arrays: object = arguments) -> None:  # the default keeps the arrays allocated
            with queue:
                function(grid, block, values, shared_mem=shared_bytes)

        return launch

    def _shape(self, grid: Extent, block: Extent) -> tuple[tuple[int, ...], ...]:
        blocks = self._extent("grid", grid, _LARGEST_GRID)
        threads = self._extent("block", block, _LARGEST_BLOCK)
        if math.prod(threads) > self.most_threads:
            raise ValueError(f"{self.name}: block {threads} exceeds {self.most_threads} threads")
        return self._checked_shapes.setdefault((grid, block), (blocks, threads))

    def _extent(self, what: str, extent: Extent, largest: tuple[int, ...]) -> tuple[int, ...]:
        """Check a grid or a block. Given an empty grid, CuPy would launch one block."""
        sizes = extent if isinstance(extent, tuple) else (extent,)
        fitting = all(0 < size <= most for size, most in zip(sizes, largest, strict=False))
        if not (fitting and 0 < len(sizes) <= len(largest)):
            raise ValueError(f"{self.name}: {what} {sizes} is not between 1 and {largest}")
        return tuple(map(int, sizes))

    def _values(self, arguments: Sequence[object]) -> tuple[object, ...]:
        if len(arguments) != len(self._parameters):
            wanted = counted(len(self._parameters), "argument")
            raise TypeError(f"{self.name} takes {wanted}, not {len(arguments)}")
        values: list[object] = []
        for parameter, argument in zip(self._parameters, arguments, strict=True):
            try:
                values.append(parameter.convert(argument))
            except TypeError as error:
                raise TypeError(f"{self.name}, argument {len(values) + 1}: {error}") from None
        return tuple(values)
