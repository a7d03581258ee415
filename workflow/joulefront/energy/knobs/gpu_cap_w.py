"""A power cap on each NVIDIA GPU."""

from collections.abc import Sequence
from functools import cached_property

from joulefront.energy.knobs.base import Applied, Refused, Write, settles
from joulefront.energy.knobs.caps import excess
from joulefront.energy.knobs.nvidia import GpuKnob, smi_line
from joulefront.energy.sensors.nvml import is_card
from joulefront.energy.trace import Trace

_WINDOW_S = 1.0


class GpuCap(GpuKnob):
    name = "gpu_cap_w"
    unit = "W"
    scale = 1e3
    slack = 1.0

    @cached_property
    def _range(self) -> tuple[int, int]:
        ranges = []
        for uuid in self.uuids:
            with self.card(uuid) as (nvml, card):
                ranges.append(nvml.nvmlDeviceGetPowerManagementLimitConstraints(card))
        return max(low for low, _ in ranges), min(high for _, high in ranges)

    def plan(self, asked: float) -> list[Write]:
        cap_mw = self.within(asked, *self._range)
        return [Write(uuid, self.read(uuid), cap_mw) for uuid in self.uuids]

    def read(self, target: str) -> int:
        with self.card(target) as (nvml, card):
            return int(nvml.nvmlDeviceGetPowerManagementLimit(card))

    def write(self, target: str, value: int) -> None:
        with self.card(target) as (nvml, card):
            if not self.set_by_helper(target, "-pl", f"{value / self.scale:.3f}"):
                nvml.nvmlDeviceSetPowerManagementLimit(card, value)

    def _check_enforced(self, uuid: str, cap_mw: int) -> None:
        """The board's own controller may hold a lower limit than the driver's."""
        with self.card(uuid) as (nvml, card):
            enforced = nvml.nvmlDeviceGetEnforcedPowerLimit
            if not settles(lambda: abs(enforced(card) - cap_mw) <= self.slack * self.scale):
                raise Refused(f"{uuid} enforces {self.show(enforced(card))} instead")

    def judge(self, asked: float, changes: Sequence[Write]) -> Applied:
        values = self.read_back(changes)
        for change, cap_mw in zip(changes, values, strict=True):
            self._check_enforced(change.target, cap_mw)
        return Applied(asked, self.agreed(values), True, "the enforced limit was read back")

    def contradiction(self, value: float, trace: Trace) -> str:
        cards = (series for series in trace.series if is_card(series.channel))
        return excess(cards, value, _WINDOW_S)

    @staticmethod
    def commands(value: float) -> list[str]:
        return [smi_line(f"--power-limit={value:g}")]
