"""What every kind of sensor gives the sampler, and the reading of sysfs files."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from joulefront.energy.channel import Channel

OK = "ok"
DENIED = "denied"
ABSENT = "absent"

REAL_SYSFS = Path("/sys")


@dataclass(frozen=True)
class SensorSettings:
    sysfs: Path = REAL_SYSFS
    interval_s: float | None = None  # None: each sensor's own
    meter_command: tuple[str, ...] | None = None  # prints watts, and exits
    meter_boundary: str = "node"


@dataclass(frozen=True)
class Status:
    """Whether one kind of sensor can be used here."""

    source: str
    state: str  # OK, DENIED or ABSENT
    reason: str  # if OK, what was found
    fix: str = ""  # the line to send an administrator


@dataclass(frozen=True)
class Probe:
    channel: Channel
    read: Callable[[], float]  # raises, with the reason, when there is no valid reading
    thread: str | None = None  # a read that may block names a thread, which no launch waits for


@dataclass(frozen=True)
class Discovery:
    status: Status
    probes: Sequence[Probe] = ()
    close: Callable[[], None] = lambda: None


class Unavailable(Exception):
    """A device cannot be used, for the reason in the message."""

    def __init__(self, reason: str, fix: str = "", state: str = ABSENT) -> None:
        super().__init__(reason)
        self.fix = fix
        self.state = state


def unusable(source: str, reason: str, fix: str = "", state: str = ABSENT) -> Discovery:
    return Discovery(Status(source, state, reason, fix))


def describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return ": ".join(filter(None, [str(error.filename or ""), error.strerror.lower()]))
    return str(error) or type(error).__name__


def failing(channel: Channel, reason: str) -> Probe:
    """Stands for a part that cannot be read, so that no sum without it counts as whole."""

    def read() -> float:
        raise ValueError(reason)

    return Probe(channel, read)


def works(probe: Probe) -> bool:
    try:
        probe.read()
    except (OSError, ValueError):
        return False
    return True


def tried(source: str, probes: Sequence[Probe], fix: str, if_none: str = "") -> Discovery:
    """Read each probe once, since only that tells whether it is permitted.

    Those that fail are kept, so that a sum knows which of its parts is missing. `if_none` is the
    reason to give if there is no probe at all.
    """
    working, errors = [], []
    for probe in probes:
        try:
            probe.read()
            working.append(probe.channel.name)
        except (OSError, ValueError) as error:
            errors.append(error)
    denial = next((error for error in errors if isinstance(error, PermissionError)), None)
    if denial:
        status = Status(source, DENIED, describe(denial), fix)
    elif working:
        faults = [describe(error) for error in errors]
        status = Status(source, OK, "; ".join([", ".join(dict.fromkeys(working)), *faults]))
    else:
        status = Status(source, ABSENT, describe(errors[0]) if errors else if_none)
    return Discovery(status, probes)


def read_file(path: Path | str) -> str:
    """Opened anew each time, so that a sensor which goes and comes back is found again."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_CLOEXEC)
    try:
        return os.read(descriptor, 4096).decode(errors="replace").strip()
    finally:
        os.close(descriptor)


def read_integer(path: Path | str) -> int:
    text = read_file(path)
    try:
        return int(text)
    except ValueError:
        raise ValueError(f"{path}: {text[:30]!r} is not a number") from None


def text_or_empty(path: Path) -> str:
    try:
        return read_file(path)
    except OSError:
        return ""


def positive_or_none(path: Path) -> int | None:
    text = text_or_empty(path)
    return int(text) or None if text.isdecimal() else None
