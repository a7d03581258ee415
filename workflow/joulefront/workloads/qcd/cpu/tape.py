"""Record calls of kernels and of MPI, and run them in one parallel region. See tape.c.

In cache a kernel takes a few microseconds, about as long as Python takes to call it. So a solver's
iteration is called once with `Traced` coefficients, which writes it on a tape, and C repeats it.
"""

import ctypes
import os
import struct
from collections.abc import Sequence
from functools import cache
from typing import Any, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from joulefront.machine.topology import usable_cpus
from joulefront.workloads.qcd.backend import Loop, Repeated, Scalars
from joulefront.workloads.qcd.cpu.library import Routine, address, tape_library
from joulefront.workloads.qcd.phases import PHASES, SECONDS
from joulefront.workloads.ranks import mpi

# As in tape.c.
_ARITHMETIC = {np.add: 0, np.subtract: 1, np.multiply: 2, np.divide: 3, np.greater: 4}
_COPY, _KERNEL, _MPI_CALL, _MEET, _STOP_UNLESS = range(5, 10)
_ARGUMENTS, _MOST_SUMS = 12, 16
_LINES = [struct.Struct(f"{6 + n}q{8 * (_ARGUMENTS - n)}x") for n in range(_ARGUMENTS + 1)]
_TAPE = struct.Struct("11q")
_CPUS = len(usable_cpus())  # before OpenMP binds this thread to one of them


class Traced(NDArrayOperatorsMixin):
    """Coefficients in a tape's registers. Arithmetic on them is written on the tape."""

    def __init__(self, tape: "Tape", first: int, count: int) -> None:
        self._tape, self.first, self.size = tape, first, count

    def __getitem__(self, part: slice) -> "Traced":
        registers = range(self.first, self.first + self.size)[part]
        return Traced(self._tape, registers.start, len(registers))

    def __bool__(self) -> bool:
        raise TypeError("a step that is being recorded cannot look at its coefficients")

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any) -> "Traced":
        if ufunc is np.negative:
            ufunc, inputs = np.multiply, (-1, self)
        elif ufunc is np.invert:  # truth is 0 or 1
            ufunc, inputs = np.subtract, (1, self)
        return self._tape.calculate(_ARITHMETIC[ufunc], *inputs)


@cache
def mpi_routine(name: str, phase: str) -> Routine:
    """The function that mpi4py itself would call: a preloaded one comes first."""
    function = getattr(ctypes.CDLL(None), name, None) or ctypes.CDLL(mpi().__file__)[name]
    return Routine.of(function, phase)


def _may_spin(threads: int) -> bool:
    """Our barrier is the faster, but a user's choice of how threads wait is OpenMP's to follow."""
    is_passive = os.environ.get("OMP_WAIT_POLICY", "").strip().lower() == "passive"
    return threads <= _CPUS and not is_passive and "GOMP_SPINCOUNT" not in os.environ


class Tape:
    """Calls wait here until `finish`, or while a loop is recorded, until its end.

    An argument is an integer, a contiguous array, or `Traced`.
    """

    def __init__(self) -> None:
        library = tape_library()
        self._run_in_c, self._spins = library.run, _may_spin(library.omp_get_max_threads())
        self._header, self._seconds = np.zeros(_TAPE.size // 8, np.int64), np.zeros(len(PHASES))
        self._addresses = address(self._header), address(self._seconds)
        self.sums = Traced(self, 0, _MOST_SUMS)  # a kernel adds its thread's part to these
        self._clear()

    def _clear(self) -> None:
        self._lines, self._registers, self.is_recording = bytearray(), _MOST_SUMS, False
        self._held: list[object] = []  # the arrays that the lines point to
        self._phases: set[int] = set()
        self._last_phase = 0

    def _new(self, count: int) -> Traced:
        self._registers += count
        return Traced(self, self._registers - count, count)

    def _write(
        self, operation: int, function: int, out: Traced, arguments: Sequence[Any] = ()
    ) -> None:
        words, in_registers = list(arguments), 0
        for n, value in enumerate(arguments):
            if type(value) is Traced:
                words[n], in_registers = value.first, in_registers | 1 << n
            elif type(value) is np.ndarray:
                self._held.append(value)
                words[n] = address(value)
        head = operation, function, self._last_phase, out.first, out.size, in_registers
        self._lines += _LINES[len(words)].pack(*head, *words)

    def calculate(self, operation: int, left: Any, right: Any) -> Traced:
        a, b = (x if type(x) is Traced else np.array(x, np.float64, ndmin=1) for x in (left, right))
        out = self._new(max(a.size, b.size) if a.size and b.size else 0)
        self._write(operation, 0, out, (a, a.size > 1, b, b.size > 1))
        return out

    def _call(self, operation: int, routine: Routine, arguments: Sequence[Any]) -> None:
        self._last_phase = routine.phase
        self._phases.add(routine.phase)
        self._write(operation, routine.address, self.sums, arguments)

    def kernel(self, routine: Routine, *arguments: Any) -> None:
        """Every thread calls it, and goes on without waiting for the others."""
        self._call(_KERNEL, routine, arguments)

    def mpi_call(self, routine: Routine, *arguments: Any) -> None:
        """The first thread calls it."""
        self._call(_MPI_CALL, routine, arguments)

    def meet(self, sums: int = 0) -> Traced:
        """The threads wait for each other, and add up so many of their `sums`."""
        out = self._new(sums)
        self._write(_MEET, 0, out)
        return out

    def finish(self, sums: int = 0) -> Scalars:
        """`meet`; and unless a loop is being recorded, run the calls and return the sums."""
        total = self.meet(sums)
        if self.is_recording:
            return cast(Scalars, total)
        try:
            self._run(1, values := np.empty(sums))  # no other registers are in use
        finally:
            self._clear()
        return values

    def _run(self, repeats: int, state: Scalars, log: Scalars | None = None) -> int:
        header, seconds = self._addresses
        lines = ctypes.addressof(ctypes.c_char.from_buffer(self._lines))
        code = lines, len(self._lines) // _LINES[0].size, self._registers, repeats
        logged = (0, 0) if log is None else (address(log), log.shape[1])
        numbers = address(state), state.size, *logged, seconds, self._spins, 0
        _TAPE.pack_into(self._header.data, 0, *code, *numbers)
        done: int = self._run_in_c(header)
        for phase in self._phases:
            SECONDS[PHASES[phase]] += self._seconds.item(phase)
            self._seconds[phase] = 0
        if error := self._header.item(-1):
            raise mpi().Exception(error)
        return done

    def _record(self, loop: Loop) -> list[Traced]:
        self.is_recording = True
        state: list[Any] = [self._new(len(values)) for values in loop.state]
        if loop.goes_on:
            going: Any = loop.goes_on(*state)
            self._write(_STOP_UNLESS, 0, going)
        # One part of the state may take the old value of another, so all are copied out first.
        results = [self.calculate(_COPY, new, 0) for new in loop.step(*state)]
        for old, new in zip(state, results, strict=True):
            self._write(_COPY, 0, old, (new, new.size > 1, new, 0))
        return state

    def repeat(self, loop: Loop, limit: int, at_once: int) -> Repeated:
        """Python gets a turn every `at_once` steps, in which it can handle a signal."""
        values, done, log = np.concatenate([*loop.state, []]), 0, list[Any]()
        try:
            state = self._record(loop)
            while done < limit:
                rows = np.empty((min(at_once, limit - done), loop.logged))
                count = self._run(len(rows), values, rows)
                done += count
                if loop.logged:
                    log.extend(rows[:count, :, None])
                if count < len(rows):
                    break
        finally:
            self._clear()
        parts = [values[part.first - _MOST_SUMS :][: part.size] for part in state]
        return Repeated(done, parts, log)
