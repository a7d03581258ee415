"""A locked graphics clock on NVIDIA GPUs, from Volta on."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from joulefront.energy.knobs.base import Applied, Refused, Write, nearest, settles
from joulefront.energy.knobs.gpu_load import loaded
from joulefront.energy.knobs.nvidia import UNLOCKED_VARIABLE, GpuKnob, NoAnswer, smi_line
from joulefront.energy.sensors.gpus import event_reasons

_UNLOCKED, _UNKNOWN = 0, -1
_VOLTA = 7  # its compute capability
_IDLE = 0x1  # among the reasons for a clock being held down
_RAMP_S = 1.0
_WATCH_S = 10.0  # for a card to come to rest, or for CUDA to start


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

    def _clock(self, uuid: str) -> int:
        with self.card(uuid) as (nvml, card):
            return int(nvml.nvmlDeviceGetClockInfo(card, nvml.NVML_CLOCK_GRAPHICS))

    def _application_clocks(self, uuid: str) -> tuple[int, int]:
        """The present one and the default, or zeros where the card or the driver has none."""
        with self.card(uuid) as (nvml, card), suppress(nvml.NVMLError):
            asks = nvml.nvmlDeviceGetApplicationsClock, nvml.nvmlDeviceGetDefaultApplicationsClock
            present, default = (int(ask(card, nvml.NVML_CLOCK_GRAPHICS)) for ask in asks)
            return present, default
        return 0, 0

    def _sign_of_a_lock(self, uuid: str) -> str:
        """A card with no lock rests at its lowest clock, and reaches its highest under load.

        An application clock can be read, and outlasts our lock. It may be where the card rests,
        and if the site has set it, also where the card runs.
        """
        low, high = min(self._steps[uuid]), max(self._steps[uuid])
        application, default = self._application_clocks(uuid)
        busy_mhz = {high, application} if application != default else {high}

        def rests() -> bool:
            mhz = self._clock(uuid)
            return mhz <= low or (mhz in (application, default) and mhz not in busy_mhz)

        if not settles(rests, _WATCH_S):
            return f"{uuid} rests at {self._clock(uuid)} MHz, not {low}"
        failure = ""
        with loaded(uuid) as why_ended:

            def is_decided() -> bool:
                nonlocal failure
                mhz = self._clock(uuid)
                return mhz >= high or mhz in busy_mhz or bool(failure := why_ended())

            if not settles(is_decided, _WATCH_S):
                return f"{uuid} runs at {self._clock(uuid)} MHz under load, not {high}"
        return failure and f"{uuid} could not be tried under load ({failure})"

    @cached_property
    def _doubt(self) -> str:
        """Why a card may have a lock already. They are watched once, since that takes seconds."""
        if os.environ.get(UNLOCKED_VARIABLE) == "1":
            return ""
        return next(filter(None, map(self._sign_of_a_lock, self.uuids)), "")

    def plan(self, asked: float) -> list[Write]:
        mhz = self.within(asked, *self._range)
        if self._doubt:
            raise Refused(
                f"{self._doubt}: the site may have locked its clock. NVML cannot read a lock, so it"
                f" is left alone; if the site sets none, export {UNLOCKED_VARIABLE}=1"
            )
        self._locks.update(dict.fromkeys(self.uuids, _UNLOCKED))
        return [Write(uuid, _UNLOCKED, nearest(steps, mhz)) for uuid, steps in self._steps.items()]

    def read(self, target: str) -> int:
        return self._locks.get(target, _UNKNOWN)

    def is_ours(self, change: Write) -> bool:
        """A card that stays above our lock has lost it, or has been given another.

        One that runs below may only be idle or hot, and so tells nothing.
        """
        return settles(lambda: self._clock(change.target) <= change.after + self.slack, _RAMP_S)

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
                return self._clock(uuid) - mhz

            def idles_below() -> bool:
                return excess() < 0 and bool(event_reasons(nvml, card) & _IDLE)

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
