"""A solver's coefficients, kept on the device so that the host need not wait for them."""

import struct
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

from joulefront.native.gpu.array import DeviceArray
from joulefront.native.gpu.device import Device
from joulefront.native.gpu.kernel import Kernel
from joulefront.workloads.qcd.gpu.sources import MOST_SCALARS, PROGRAM_LINES

# As in common.cu.
_OPERATIONS = {np.add: 0, np.subtract: 1, np.multiply: 2, np.divide: 3, np.greater: 4}
_LINE = struct.Struct("QiiQqdQqd")
_SUBTRACTED_FROM = {np.negative: 0, np.invert: 1}  # truth is 0 or 1
_ROWS_AT_ONCE = 1024


class Calculator:
    """Collects arithmetic, and queues it as one launch when a result is first needed."""

    def __init__(self, device: Device, kernel: Kernel) -> None:
        self.device, self._kernel = device, kernel
        self.spare: list[DeviceArray] = []
        self._program, self._lines = np.zeros(PROGRAM_LINES * _LINE.size, np.uint8), 0

    def empty(self, count: int) -> "DeviceScalars":
        assert count <= MOST_SCALARS
        if not self.spare:
            rows = self.device.empty((_ROWS_AT_ONCE, MOST_SCALARS), np.float64)
            self.spare += (rows[n] for n in range(_ROWS_AT_ONCE))
        return DeviceScalars(self, self.spare.pop(), count)

    def holding(self, values: Any) -> "DeviceScalars":
        if isinstance(values, DeviceScalars):
            return values
        out = self.empty(len(values))
        for n, value in enumerate(values):
            self._append(out.row.pointer + 8 * n, 1, _OPERATIONS[np.add], 0, 0, value, 0, 0, 0)
        return out

    def combine(self, operation: int, *operands: Any) -> "DeviceScalars":
        # These hold their rows until the result has one of its own.
        sides = [self.holding(each) if _is_array(each) else each for each in operands]
        count = max(len(side) for side in sides if isinstance(side, DeviceScalars))
        out = self.empty(count)
        self._append(out.row.pointer, count, operation, *_operand(sides[0]), *_operand(sides[1]))
        return out

    def _append(self, *line: float) -> None:
        if self._lines == PROGRAM_LINES:
            self._flush()
        _LINE.pack_into(self._program.data, self._lines * _LINE.size, *line)
        self._lines += 1

    def _flush(self) -> None:
        if self._lines:
            self._kernel(1, MOST_SCALARS, self._lines, self._program)
            self._lines = 0

    def for_kernel(self, *arrays: Any) -> list[DeviceArray]:
        """Their memory, up to date for the next launch, which must come before other arithmetic."""
        held = [self.holding(values) for values in arrays]
        self._flush()
        return [scalars.row for scalars in held]


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.size > 1


def _operand(side: Any) -> tuple[int, int, float]:
    if isinstance(side, DeviceScalars):
        return side.row.pointer, int(len(side) > 1), 0
    return 0, 0, side.item() if isinstance(side, np.ndarray) else side


class DeviceScalars(NDArrayOperatorsMixin):
    """Like a NumPy array that never changes. What the device cannot work out waits for it."""

    def __init__(
        self, calculator: Calculator, row: DeviceArray, count: int, whole: object = None
    ) -> None:
        self._calculator, self.row, self._count, self._whole = calculator, row, count, whole

    def __del__(self) -> None:
        """One stream does all the work on them, so the row can serve again at once."""
        if self._whole is None:
            self._calculator.spare.append(self.row)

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
