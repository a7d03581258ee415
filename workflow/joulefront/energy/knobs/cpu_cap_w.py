"""A power cap on each processor package, through RAPL's long-term limit."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from joulefront.energy.knobs.base import Applied, KnobStatus, Refused, Write, own_group
from joulefront.energy.knobs.caps import excess
from joulefront.energy.knobs.sysfs import FileKnob
from joulefront.energy.sensors import perf, powercap
from joulefront.energy.sensors.base import DENIED, positive_or_none, text_or_empty
from joulefront.energy.sensors.powercap import Zone, long_term_constraint, zones
from joulefront.energy.trace import Trace
from joulefront.units import counted, three_digits

_REGISTER_UW = 4_095_000_000  # more would lose its high bits, and become a low cap
_RAPL_SOURCES = (powercap.SOURCE, perf.SOURCE)  # the counter that the cap itself goes by
_LONGEST_USUAL_WINDOW_S = 56.0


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

    @property
    def switch(self) -> Path:
        """Only a write to this lets the cap take the clock below the one that Linux asks for.

        The same write switches the short-term limit, whose own state Linux does not show.
        """
        return self.folder / "enabled"

    def check_switch(self) -> None:
        """Refuse if writing the switch, and writing it back, could change the short-term limit."""
        names = self.folder.glob("constraint_*_name")
        if not (short := next((n for n in names if text_or_empty(n) == "short_term"), None)):
            return
        if text_or_empty(self.switch) == "0":
            raise Refused(
                f"the limits of {self.folder.name} are locked by the firmware, or switched off;"
                " switching them on and off again could remove its short-term limit",
                "echo 1 | tee /sys/class/powercap/intel-rapl:?/enabled  # fails if they are locked",
                DENIED,
            )
        short_uw = positive_or_none(short.with_name(short.name.replace("name", "power_limit_uw")))
        usual = (positive_or_none(self.file(name)) for name in ("power_limit_uw", "max_power_uw"))
        if (short_uw or 0) < min(filter(None, usual), default=0):
            raise Refused(
                f"{self.folder.name} has a short-term limit of {(short_uw or 0) / 1e6:g} W, below"
                " its long-term one; a cap would switch that on, and could not switch it back"
            )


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

    def _switches(self) -> list[str]:
        for limit in self._limits:
            limit.check_switch()
        return [str(limit.switch) for limit in self._limits if limit.switch.exists()]

    @property
    def _window_s(self) -> float:
        return max(positive_or_none(one.file("time_window_us")) or 0 for one in self._limits) / 1e6

    def probe(self) -> KnobStatus:
        files = [str(limit.file("power_limit_uw")) for limit in self._limits]
        files += self._switches()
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
        return changes + [Write(switch, self.read(switch), 1) for switch in self._switches()]

    def judge(self, asked: float, changes: Sequence[Write]) -> Applied:
        values = self.read_back(changes[: len(self._limits)])
        for limit in self._limits:
            if text_or_empty(limit.switch) == "0":
                raise Refused(f"{limit.folder.name} stays disabled, so its limit does not apply")
        watts = self.agreed([uw * one.dies for uw, one in zip(values, self._limits, strict=True)])
        reason = "only the limit was read back"
        if self._window_s:
            reason += f"; it bounds the mean over {three_digits(self._window_s)} s"
        return Applied(asked, watts, True, reason)

    def contradiction(self, value: float, trace: Trace) -> str:
        packages = (
            series
            for series in trace.series
            if series.channel.boundary == "package" and series.channel.source in _RAPL_SOURCES
        )
        share_w = value / min(limit.dies for limit in self._limits)
        return excess(packages, share_w, self._window_s or _LONGEST_USUAL_WINDOW_S)

    def is_ours(self, change: Write) -> bool:
        if change.target.endswith("/enabled"):  # one that was on has nothing to undo
            return change.before != change.after
        return super().is_ours(change)

    @staticmethod
    def commands(value: float) -> list[str]:
        return [
            "for n in $(grep -lx long_term /sys/class/powercap/intel-rapl:*/constraint_*_name);"
            " do z=${n%/*}; p=$(grep -o '^package-[0-9]*' $z/name) || continue;"
            ' dies=$(cat /sys/class/powercap/intel-rapl:*/name | grep -cw "$p");'
            f" echo $(({round(value * 1e6)} / dies)) | sudo tee ${{n%name}}power_limit_uw;"
            " echo 1 | sudo tee $z/enabled; done"
        ]
