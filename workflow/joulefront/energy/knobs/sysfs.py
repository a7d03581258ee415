"""Knobs that are files of sysfs."""

import errno
import os
from collections.abc import Iterable
from pathlib import Path

from joulefront.energy.knobs.base import Knob, KnobStatus
from joulefront.energy.sensors.base import DENIED, OK, describe, read_integer

# Without O_NOFOLLOW a link in a constructed tree could lead to a real device.
_WRITING = os.O_WRONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_CLOEXEC


def write_file(path: str, value: int) -> None:
    descriptor = os.open(path, _WRITING | os.O_TRUNC)
    try:
        os.write(descriptor, b"%d\n" % value)
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None
    finally:
        os.close(descriptor)


class FileKnob(Knob):
    def read(self, target: str) -> int:
        return read_integer(target)

    def write(self, target: str, value: int) -> None:
        write_file(target, value)

    def is_inside(self, folder: Path) -> bool:
        return folder.resolve().is_relative_to(self.sysfs)

    def access(
        self, files: Iterable[str], found: str, fix: str, low: float | None, high: float | None
    ) -> KnobStatus:
        """Opening a file for writing changes nothing, and tells whether that is permitted."""
        for file in files:
            try:
                os.close(os.open(file, _WRITING))
            except PermissionError as error:
                return KnobStatus(self.name, DENIED, describe(error), fix, low, high)
            except OSError as error:
                if error.errno != errno.EROFS:
                    raise
                reason = f"{self.sysfs} is mounted read-only, as in a container; run on the host"
                return KnobStatus(self.name, DENIED, reason, fix, low, high)
        return KnobStatus(self.name, OK, found, "", low, high)
