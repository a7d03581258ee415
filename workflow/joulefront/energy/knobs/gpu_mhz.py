"""A locked graphics clock on NVIDIA GPUs, from Volta on."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from joulefront.energy.knobs.base import Applied, Refused, Write, nearest, settles
from joulefront.energy.knobs.nvidia import GpuKnob, NoAnswer, smi_line

_UNLOCKED, _UNKNOWN = 0, -1
_VOLTA = 7  # its compute capability
_IDLE = 0x1  # among the reasons for a clock being held down
_RAMP_S = 1.0


def _is_idle(nvml: Any, card: Any) -> bool:
    try:
        return bool(nvml.nvmlDeviceGetCurrentClocksEventReasons(card) & _IDLE)
    except nvml.NVMLError:  # drivers before 535 have only the name that CUDA 14 drops
        return bool(nvml.nvmlDeviceGetCurrentClocksThrottleReasons(card) & _IDLE)


class GpuClock(GpuKnob):
    name = "gpu_mhz"
    unit = "MHz"
    scale = 1
    slack = 30.0

    @cached_property
    def _locks(self) -> dict[str, int]:
        """NVML does not tell whether a clock is locked, so these are what it last accepted."""
        return {}

    @cached_property
    def _steps(self) -> dict[str, list[int]]:
        steps = {}
        for uuid in self.uuids:
            with self.card(uuid) as (nvml, card):
                if nvml.nvmlDeviceGetCudaComputeCapability(card)[0] < _VOLTA:
                    raise Refused("cards older than Volta cannot lock their clock")
                memory_mhz = max(nvml.nvmlDeviceGetSupportedMemoryClocks(card))
                steps[uuid] = nvml.nvmlDeviceGetSupportedGraphicsClocks(card, memory_mhz)
        return steps

    @cached_property
    def _range(self) -> tuple[int, int]:
        return max(map(min, self._steps.values())), min(map(max, self._steps.values()))

    def plan(self, asked: float) -> list[Write]:
        mhz = self.within(asked, *self._range)
        self._locks.update(dict.fromkeys(self.uuids, _UNLOCKED))
        return [Write(uuid, _UNLOCKED, nearest(steps, mhz)) for uuid, steps in self._steps.items()]

    def read(self, target: str) -> int:
        return self._locks.get(target, _UNKNOWN)

    def write(self, target: str, value: int) -> None:
        try:
            with self.card(target) as (nvml, card):
                if value == _UNLOCKED:
                    if not self.set_by_helper(target, "-rgc"):
                        nvml.nvmlDeviceResetGpuLockedClocks(card)
                elif not self.set_by_helper(target, "-lgc", str(value)):
                    nvml.nvmlDeviceSetGpuLockedClocks(card, value, value)
        except NoAnswer:
            self._locks[target] = _UNKNOWN
            raise
        self._locks[target] = value

    def _is_seen_at(self, uuid: str, mhz: int) -> bool:
        """Whether the card runs at this clock. False if it is idle and so runs slower."""
        with self.card(uuid) as (nvml, card):

            def excess() -> int:
                return int(nvml.nvmlDeviceGetClockInfo(card, nvml.NVML_CLOCK_GRAPHICS)) - mhz

            def idles_below() -> bool:
                return excess() < 0 and _is_idle(nvml, card)

            if not settles(lambda: abs(excess()) <= self.slack or idles_below(), _RAMP_S):
                raise Refused(f"{mhz} MHz was accepted, but {uuid} runs at {mhz + excess()} MHz")
            return abs(excess()) <= self.slack

    def judge(self, asked: float, changes: Sequence[Write]) -> Applied:
        mhz = self.agreed([change.after for change in changes])
        seen = [self._is_seen_at(change.target, change.after) for change in changes]
        if all(seen):
            return Applied(asked, mhz, True, "the clock was read back before the launch")
        return Applied(asked, mhz, True, "only the request was accepted: an idle GPU runs slower")

    @staticmethod
    def commands(value: float) -> list[str]:
        return [smi_line(f"--lock-gpu-clocks={value:.0f},{value:.0f}")]
