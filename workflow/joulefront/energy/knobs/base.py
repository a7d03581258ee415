"""The interface of a knob: it plans its writes, makes them, and checks their effect."""

import grp
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple

from joulefront.energy.sensors.base import ABSENT, Unavailable, describe
from joulefront.energy.trace import Trace

RANGE_MARGIN = 0.03  # a request this far outside the range snaps to its end
SETTLE_S = 0.25  # Linux applies a clock limit from a work queue, after the write has returned


@dataclass(frozen=True)
class KnobStatus:
    name: str
    state: str  # "ok", "denied" or "absent"
    reason: str  # if ok, what was found
    fix: str = ""  # the line to send an administrator
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Applied:
    asked: float
    actual: float | None  # what was read back, if all devices agree
    effective: bool
    reason: str  # if effective, how that is known


class Write(NamedTuple):
    """One write, in the device's own unit."""

    target: str  # a file, or a GPU's UUID
    before: int
    after: int


class Refused(Unavailable):
    """The knob cannot be turned, for the reason in the message."""


FAULTS = (Unavailable, OSError, ValueError)


def settles(condition: Callable[[], bool], within_s: float | None = None) -> bool:
    deadline = time.monotonic() + (within_s or SETTLE_S)
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.002)
    return True


def nearest(steps: Iterable[int], value: float) -> int:
    """Halfway between two steps, the lower."""
    return min(steps, key=lambda step: (abs(step - value), step))


def own_group() -> str:
    """The group to which a fix grants access; by number if its name would need quoting."""
    try:
        name = grp.getgrgid(os.getgid()).gr_name
    except KeyError:
        name = ""
    return name if name.replace("-", "_").isidentifier() else str(os.getgid())


class Knob(ABC):
    name: ClassVar[str]
    unit: ClassVar[str]
    scale: ClassVar[float]  # how many of the device's units make one of the user's
    slack: ClassVar[float]  # in the user's unit: how far a device may round what it is given

    def __init__(self, sysfs: Path) -> None:
        self.sysfs = sysfs

    @property
    @abstractmethod
    def lock_folder(self) -> Path:
        """Locked by whoever turns the knob. All users see it, whatever their home or TMPDIR."""

    @abstractmethod
    def probe(self) -> KnobStatus:
        """Whether the knob may be turned, and its range. Raises if the knob is absent."""

    @abstractmethod
    def plan(self, asked: float) -> list[Write]:
        """The writes, in an order that is valid forwards and, to undo them, backwards.

        Raises `Refused` if the present setting cannot be known, and so could not be restored.
        """

    @abstractmethod
    def read(self, target: str) -> int: ...

    @abstractmethod
    def write(self, target: str, value: int) -> None: ...

    @abstractmethod
    def judge(self, asked: float, changes: Sequence[Write]) -> Applied:
        """Check the effect of the writes. Raises `Refused` if they did not take."""

    @staticmethod
    @abstractmethod
    def commands(value: float) -> list[str]:
        """Shell lines that make the setting on any machine that has the knob."""

    def status(self) -> KnobStatus:
        try:
            return self.probe()
        except Unavailable as refusal:
            return KnobStatus(self.name, refusal.state, str(refusal), refusal.fix)
        except FAULTS as error:
            return KnobStatus(self.name, ABSENT, describe(error))

    def show(self, value: float) -> str:
        return f"{value / self.scale:g} {self.unit}"

    def within(self, asked: float, low: int, high: int) -> int:
        """The request in the device's unit, moved into the range if it is just outside."""
        value = asked * self.scale
        if value < low * (1 - RANGE_MARGIN):
            raise Refused(f"{asked:g} {self.unit} is below the lowest setting, {self.show(low)}")
        if value > high * (1 + RANGE_MARGIN):
            raise Refused(f"{asked:g} {self.unit} is above the highest setting, {self.show(high)}")
        return min(max(round(value), low), high)

    def read_back(self, changes: Sequence[Write]) -> list[int]:
        """The values now in force, once they are the planned ones."""
        values: list[int] = []

        def fault() -> str:
            pairs = list(zip(changes, values, strict=True))
            if all(now == c.before for c, now in pairs) and any(now != c.after for c, now in pairs):
                return "the setting was accepted, but reads back unchanged"
            off = [(c, now) for c, now in pairs if abs(now - c.after) > self.slack * self.scale]
            if not off:
                return ""
            change, now = off[0]
            return (
                f"{change.target} reads back {self.show(now)} for {self.show(change.after)}"
                f" ({len(off)} of {len(changes)} settings did not take)"
            )

        def taken() -> bool:
            values[:] = [self.read(change.target) for change in changes]
            return not fault()

        if not settles(taken):
            raise Refused(fault())
        return values

    def agreed(self, values: Sequence[int]) -> float:
        """The one value, in the user's unit, that describes all the devices."""
        if max(values) - min(values) > self.slack * self.scale:
            spread = f"{self.show(min(values))} to {self.show(max(values))}"
            raise Refused(f"the devices have no such step in common: they took {spread}")
        return max(values) / self.scale

    def contradiction(self, value: float, trace: Trace) -> str:
        """How a launch's readings show that this setting did not hold, if they do."""
        return ""

    def is_ours(self, change: Write) -> bool:
        """False if someone else has made another setting since, which must not be undone."""
        now = self.read(change.target)
        return now == change.before or abs(now - change.after) <= self.slack * self.scale

    def is_undone(self, change: Write, was_accepted: bool) -> bool:
        """Whether the original is back, given whether the device accepted the write of it."""
        return self.read(change.target) == change.before

    def restore(self, changes: Sequence[Write]) -> list[str]:
        """Undo the writes, as many as can be. Returns what is still wrong."""
        errors = {}
        for change in reversed(changes):
            try:
                self.write(change.target, change.before)
            except FAULTS as error:
                errors[change.target] = describe(error)
        faults: list[str] = []

        def fault(change: Write) -> str:
            try:
                if self.is_undone(change, change.target not in errors):
                    return ""
                now = self.read(change.target)
            except FAULTS as error:
                return describe(error)
            return errors.get(change.target, f"{change.target} is {now}, and was {change.before}")

        def undone() -> bool:
            faults[:] = filter(None, map(fault, changes))
            return not faults

        settles(undone)
        return faults
