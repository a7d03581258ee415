"""What the files of a cpufreq policy tell about the requests behind them.

Writing a limit replaces the one request that belongs to users. Reading it gives the tightest of
all requests, among them those of the thermal code and the firmware. So the value that is read may
be written back only if none of those can be its cause.
"""

import math
from dataclasses import dataclass
from pathlib import Path

from joulefront.energy.knobs.base import Refused
from joulefront.energy.sensors.base import positive_or_none, read_integer, text_or_empty

FLOOR, CEILING, SPEED = "scaling_min_freq", "scaling_max_freq", "scaling_setspeed"
NO_CEILING = 2**31 - 1  # the request with which Linux starts
INTEL_DRIVERS = ("intel_pstate", "intel_cpufreq")
INTEL_STEP_KHZ = 100_000
_SIGNS_OF_HWP = ("base_frequency", "energy_performance_preference")


def numbers(path: Path) -> list[int]:
    return [int(word) for word in text_or_empty(path).split() if word.isdecimal()]


@dataclass(frozen=True)
class Limits:
    """The limits of one policy, in kHz. Nothing is cached, since others change them too."""

    sysfs: Path
    folder: Path

    def _text(self, name: str) -> str:
        return text_or_empty(self.folder / name)

    def _global(self, name: str) -> str:
        return text_or_empty(self.sysfs / "devices/system/cpu" / name)

    @property
    def ceiling(self) -> int:
        return read_integer(self.folder / CEILING)

    @property
    def is_set_by_hand(self) -> bool:
        return self._text("scaling_governor") == "userspace"

    @property
    def is_turbo_off(self) -> bool:
        """In a way that lowers the top of the range, which it does not in a table of steps."""
        boost = self._text("boost") or self._global("cpufreq/boost")
        is_off = boost == "0" or self._global("intel_pstate/no_turbo") == "1"
        return is_off and not self._text("scaling_available_frequencies")

    @property
    def top(self) -> int:
        """The ceiling that shows while there is no request."""
        if steps := numbers(self.folder / "scaling_available_frequencies"):
            return max(steps)
        base = self._base if self.is_turbo_off else None
        return base or positive_or_none(self.folder / "cpuinfo_max_freq") or self.ceiling

    @property
    def _base(self) -> int | None:
        """The highest clock without turbo.

        Without hardware P-states, intel_pstate tells it only by the share of its steps that are
        turbo, which it rounds up.
        """
        if base := positive_or_none(self.folder / "base_frequency"):
            return base
        steps, percent = (self._global(f"intel_pstate/{n}") for n in ("num_pstates", "turbo_pct"))
        lowest = positive_or_none(self.folder / "cpuinfo_min_freq")
        if not (lowest and steps.isdecimal() and percent.isdecimal()):
            return None
        return lowest + (math.ceil(int(steps) * (100 - int(percent)) / 100) - 1) * INTEL_STEP_KHZ

    def _share_of_top(self, name: str) -> float | None:
        """A limit of intel_pstate's own. Only in its passive mode does that show as a request."""
        percent = self._global(f"intel_pstate/{name}")
        is_passive = self._text("scaling_driver") == "intel_cpufreq"
        return int(percent) / 100 if is_passive and percent.isdecimal() else None

    def other_limit(self) -> str:
        """What may be holding the ceiling down, besides a user's request."""
        for device in self.sysfs.glob("class/thermal/cooling_device*"):
            kind = text_or_empty(device / "type")
            is_for_cpus = kind == "Processor" or "cpufreq" in kind
            if is_for_cpus and positive_or_none(device / "cur_state"):
                return "a thermal limit"
        if (positive_or_none(self.folder / "bios_limit") or self.top) < self.top:
            return "the firmware's limit"
        if (self._share_of_top("max_perf_pct") or 1) < 1:
            return "intel_pstate's max_perf_pct"
        # Without hardware P-states intel_pstate obeys ACPI's limit, and has no file that shows it.
        has_acpi = (self.sysfs / "devices/system/cpu/cpu0/firmware_node").exists()
        is_intel = self._text("scaling_driver") in INTEL_DRIVERS
        if has_acpi and is_intel and not any(map(self._text, _SIGNS_OF_HWP)):
            return "a limit of the firmware, which this driver does not show,"
        return ""

    def has_other_floor(self) -> bool:
        """Whether intel_pstate's min_perf_pct may be the floor that shows."""
        floor = read_integer(self.folder / FLOOR)
        lowest = positive_or_none(self.folder / "cpuinfo_min_freq") or 0
        other = (self._share_of_top("min_perf_pct") or 0) * self.top
        return lowest + INTEL_STEP_KHZ < floor <= other + INTEL_STEP_KHZ

    def request(self, name: str) -> int:
        """The value that, written to this file, puts it back. Refuses if that cannot be known."""
        shown = read_integer(self.folder / name)
        if name == FLOOR:
            other = "intel_pstate's min_perf_pct" * self.has_other_floor()
        else:
            other = self.other_limit() if self.ceiling <= shown < self.top else ""
        if other:
            raise Refused(
                f"{other} may be why {self.folder / name} is {shown / 1e3:g} MHz, so the request"
                " behind it cannot be known or restored, and it is left alone"
            )
        # The top of the range, as a request, would keep turbo off after it is switched on.
        return NO_CEILING if name == CEILING and shown >= self.top and self.is_turbo_off else shown

    def may_hide(self, name: str, request: int, shown: int) -> bool:
        """Whether the file may show this value although that request is in force."""
        if shown >= request:
            return False
        if name != CEILING:
            return shown == self.ceiling
        return shown >= self.top or bool(self.other_limit())
