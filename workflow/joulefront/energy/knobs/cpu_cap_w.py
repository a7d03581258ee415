"""A power cap on each processor package, through RAPL's long-term limit."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from joulefront.energy.knobs.base import Applied, KnobStatus, Refused, Write, own_group
from joulefront.energy.knobs.sysfs import FileKnob
from joulefront.energy.sensors.base import positive_or_none, text_or_empty
from joulefront.energy.sensors.powercap import Zone, long_term_constraint, zones
from joulefront.units import counted, three_digits

_REGISTER_UW = 4_095_000_000  # more would lose its high bits, and become a low cap


@dataclass(frozen=True)
class Limit:
    """The long-term constraint of a package, or of one of its dies."""

    folder: Path
    prefix: str  # `constraint_0`
    dies: int  # in the package, which share its cap equally

    def file(self, name: str) -> Path:
        return self.folder / f"{self.prefix}_{name}"

    def of_package(self, name: str) -> int:
        return (positive_or_none(self.file(name)) or 0) * self.dies


def _long_term(zone: Zone) -> str:
    if constraint := long_term_constraint(zone):
        return constraint
    raise Refused(f"{zone.folder.name} has no long_term power limit; AMD processors have none")


class CpuCap(FileKnob):
    name = "cpu_cap_w"
    unit = "W"
    scale = 1e6
    slack = 1.0

    @property
    def lock_folder(self) -> Path:
        return self.sysfs / "class/powercap"

    @cached_property
    def _limits(self) -> list[Limit]:
        ours = [
            z for z in zones(self.sysfs) if z.boundary == "package" and self.is_inside(z.folder)
        ]
        if not ours:
            raise Refused(f"no RAPL package in {self.sysfs}/class/powercap")
        dies = Counter(zone.package for zone in ours)
        return [Limit(zone.folder, _long_term(zone), dies[zone.package]) for zone in ours]

    @cached_property
    def _range(self) -> tuple[int, int]:
        """Zero where the firmware gives no bound."""
        low = max(limit.of_package("min_power_uw") for limit in self._limits)
        highs = filter(None, (limit.of_package("max_power_uw") for limit in self._limits))
        return low, min(highs, default=0)

    @staticmethod
    def _switch(limit: Limit) -> list[str]:
        """`enabled`, if the limit does not apply until that is written."""
        switch = limit.folder / "enabled"
        return [str(switch)] if text_or_empty(switch) == "0" else []

    def probe(self) -> KnobStatus:
        files = [str(limit.file("power_limit_uw")) for limit in self._limits]
        files += [switch for limit in self._limits for switch in self._switch(limit)]
        grant = "cd /sys%p; for f in enabled constraint_*_power_limit_uw; do"
        grant += f" chgrp {own_group()} $$f; chmod g+w $$f; done"
        rule = f"ACTION==\"add\", SUBSYSTEM==\"powercap\", RUN+=\"/bin/sh -c '\\''{grant}'\\''\""
        fix = (
            f"echo '{rule}' > /etc/udev/rules.d/71-joulefront-cap.rules"
            " && udevadm control --reload && udevadm trigger -c add -s powercap"
        )
        packages = counted(round(sum(1 / limit.dies for limit in self._limits)), "package")
        low, high = (end / self.scale or None for end in self._range)
        return self.access(files, f"RAPL long-term limit of {packages}", fix, low, high)

    def plan(self, asked: float) -> list[Write]:
        low, high = self._range
        cap_uw = self.within(asked, max(low, round(self.scale)), high or _REGISTER_UW)
        changes = []
        for limit in self._limits:
            file = str(limit.file("power_limit_uw"))
            changes.append(Write(file, self.read(file), cap_uw // limit.dies))
        switches = [switch for limit in self._limits for switch in self._switch(limit)]
        return changes + [Write(switch, 0, 1) for switch in switches]

    def judge(self, asked: float, changes: Sequence[Write]) -> Applied:
        values = self.read_back(changes[: len(self._limits)])
        for limit in self._limits:
            if self._switch(limit):
                raise Refused(f"{limit.folder.name} stays disabled, so its limit does not apply")
        watts = self.agreed([uw * one.dies for uw, one in zip(values, self._limits, strict=True)])
        reason = "only the limit was read back"
        if window_us := positive_or_none(self._limits[0].file("time_window_us")):
            reason += f"; it bounds the mean over {three_digits(window_us / 1e6)} s"
        return Applied(asked, watts, True, reason)

    @staticmethod
    def commands(value: float) -> list[str]:
        return [
            "for n in $(grep -lx long_term /sys/class/powercap/intel-rapl:*/constraint_*_name);"
            " do z=${n%/*}; p=$(grep -o '^package-[0-9]*' $z/name) || continue;"
            ' dies=$(cat /sys/class/powercap/intel-rapl:*/name | grep -cw "$p");'
            f" echo $(({round(value * 1e6)} / dies)) | sudo tee ${{n%name}}power_limit_uw;"
            " echo 1 | sudo tee $z/enabled; done"
        ]
