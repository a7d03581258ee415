"""A solver's coefficients, kept on the device so that the host need not wait for them."""

import struct
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

from joulefront.native.gpu.array import DeviceArray
from joulefront.native.gpu.device import Device
from joulefront.native.gpu.kernel import Kernel, blocks_for
from joulefront.workloads.qcd.gpu.sources import MOST_SCALARS, PROGRAM_LINES, SUMMING_THREADS, WARP

# As in common.cu.
_OPERATIONS = {np.add: 0, np.subtract: 1, np.multiply: 2, np.divide: 3, np.greater: 4}
_SUM = 5
_LINE = struct.Struct("QiiQqdQqd")
_SUBTRACTED_FROM = {np.negative: 0, np.invert: 1}  # truth is 0 or 1
_ROWS_AT_ONCE = 1024


class Calculator:
    """Collects sums and arithmetic, and queues them as one launch when a result is first needed."""

    def __init__(self, device: Device, kernel: Kernel, most_partials: int) -> None:
        self.device, self._kernel = device, kernel
        self._spare: list[DeviceArray] = []
        self._program = np.zeros(PROGRAM_LINES * _LINE.size, np.uint8)
        self._lines: list[tuple[float, ...]] = []
        self._threads = MOST_SCALARS
        # With two, a hop can follow `advance` with no launch between them.
        self._partials = [device.empty(most_partials, np.float64) for _ in range(2)]
        self._unread: set[DeviceArray] = set()

    def partials(self) -> DeviceArray:
        """Where the blocks of the next kernels are to leave their sums, for `add_up`."""
        self._partials.reverse()
        if self._partials[0] in self._unread:
            self._flush()
        return self._partials[0]

    def add_up(self, blocks: int, columns: int) -> "DeviceScalars":
        """The sums that so many blocks have left in the last `partials`."""
        out, partials = self.empty(columns), self._partials[0]
        groups = min(blocks, SUMMING_THREADS // columns)
        self._append(out.row.pointer, columns, _SUM, partials.pointer, blocks, 0, 0, groups, 0)
        self._threads = max(self._threads, WARP * blocks_for(groups * columns, WARP))
        self._unread.add(partials)
        return out

    def release(self, row: DeviceArray) -> None:
        """One stream does all the work on a row, so it can serve again at once."""
        if self._lines and self._lines[-1][0] == row.pointer:
            self._lines.pop()  # nobody wants that result, such as the norm of a plain hop
        self._spare.append(row)

    def empty(self, count: int) -> "DeviceScalars":
        assert count <= MOST_SCALARS
        if not self._spare:
            rows = self.device.empty((_ROWS_AT_ONCE, MOST_SCALARS), np.float64)
            self._spare += (rows[n] for n in range(_ROWS_AT_ONCE))
        return DeviceScalars(self, self._spare.pop(), count)

    def holding(self, values: Any) -> "DeviceScalars":
        if isinstance(values, DeviceScalars):
            return values
        out = self.empty(len(values))
        for n, value in enumerate(values):
            self._append(out.row.pointer + 8 * n, 1, _OPERATIONS[np.add], 0, 0, value, 0, 0, 0)
        return out

    def combine(self, operation: int, a: Any, b: Any) -> "DeviceScalars":
        # These hold their rows until the result has one of its own.
        a, b = self.holding(a) if _is_array(a) else a, self.holding(b) if _is_array(b) else b
        (left, a_count), (right, b_count) = _operand(a), _operand(b)
        out = self.empty(count := max(a_count, b_count))
        self._append(out.row.pointer, count, operation, *left, *right)
        return out

    def _append(self, *line: float) -> None:
        if len(self._lines) == PROGRAM_LINES:
            self._flush()
        self._lines.append(line)

    def _flush(self) -> None:
        lines, self._lines = self._lines, []
        for n, line in enumerate(lines):
            _LINE.pack_into(self._program.data, n * _LINE.size, *line)
        if lines:
            self._kernel(1, self._threads, len(lines), self._program)
        self._threads = MOST_SCALARS
        self._unread.clear()

    def for_kernel(self, *arrays: Any) -> list[DeviceArray]:
        """Their memory, up to date for the next launch, which must come before other arithmetic."""
        held = [self.holding(values) for values in arrays]
        self._flush()
        return [scalars.row for scalars in held]


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.size > 1


def _operand(side: Any) -> tuple[tuple[int, int, float], int]:
    """As in common.cu, and how many numbers it has on the device."""
    if isinstance(side, DeviceScalars):
        return (side.row.pointer, (count := len(side)) > 1, 0), count
    return (0, 0, side.item() if isinstance(side, np.ndarray) else side), 0


class DeviceScalars(NDArrayOperatorsMixin):
    """Like a NumPy array that never changes. What the device cannot work out waits for it."""

    def __init__(
        self, calculator: Calculator, row: DeviceArray, count: int, whole: object = None
    ) -> None:
        self._calculator, self.row, self._count, self._whole = calculator, row, count, whole

    def __del__(self) -> None:
        if self._whole is None:
            self._calculator.release(self.row)

    def __len__(self) -> int:
        return self._count

    @cached_property
    def _values(self) -> NDArray[np.float64]:
        (row,) = self._calculator.for_kernel(self)
        return self._calculator.device.download(row[: self._count])

    def __array__(self, dtype: object = None, copy: object = None) -> NDArray[np.float64]:
        return self._values

    def __getattr__(self, name: str) -> Any:
        if name not in ("all", "any", "max", "tolist"):
            raise AttributeError(name)
        return getattr(self._values, name)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, int):
            return self._values[index]
        row = self.row[: self._count][index]
        return DeviceScalars(self._calculator, row, len(row), whole=self)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if method == "__call__" and not options:
            if ufunc in _SUBTRACTED_FROM:
                ufunc, inputs = np.subtract, (_SUBTRACTED_FROM[ufunc], self)
            if ufunc in _OPERATIONS:
                return self._calculator.combine(_OPERATIONS[ufunc], *inputs)
        return getattr(ufunc, method)(*map(np.asarray, inputs), **options)
