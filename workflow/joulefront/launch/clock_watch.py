"""Read back the clocks that a launcher was asked to set. Slurm ignores such requests silently."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from statistics import median_low
from typing import Any, NamedTuple

from joulefront.energy.knobs.control import KNOBS, Applied
from joulefront.energy.sensors.base import Unavailable, positive_or_none, text_or_empty
from joulefront.energy.sensors.gpus import allocated_gpus, event_reasons, open_nvml
from joulefront.launch.command import Command
from joulefront.launch.polling import Polling
from joulefront.machine.mpi import identify

# Among NVML's reasons for a low clock: no work; a power cap, heat or the power brake.
_IDLE, _HELD_DOWN = 0x1, 0x4 | 0x8 | 0x20 | 0x40 | 0x80
_READ_BACK = "the node's setting was read back during the launch"


def _ignored(asked: float, mhz: float | None = None, how: str = "read back as") -> Applied:
    seen = f"the clock {how} {mhz:g} MHz" if mhz else "no clock was fixed"
    return Applied(asked, None, False, f"Slurm took the request, but {seen}")


def pinned_cpus(sysfs: Path) -> dict[int, float]:
    """The MHz of each CPU that the kernel holds at one clock."""
    pinned = {}
    for folder in sysfs.glob("devices/system/cpu/cpu[0-9]*/cpufreq"):
        khz = positive_or_none(folder / "scaling_setspeed")
        if not khz and (top := positive_or_none(folder / "scaling_max_freq")):
            khz = top if top == positive_or_none(folder / "scaling_min_freq") else None
        if khz:
            pinned[int(folder.parent.name[3:])] = khz / 1000
    return pinned


class CpuClocks:
    def __init__(self, sysfs: Path, asked: float) -> None:
        self._sysfs, self._asked = sysfs, asked
        self._seen: dict[int, set[float]] = defaultdict(set)

    def look(self) -> None:
        for cpu, mhz in pinned_cpus(self._sysfs).items():
            self._seen[cpu].add(mhz)

    def _step(self, cpu: int) -> float:
        """Slurm rounds up to the next step of the driver's table, however far that is."""
        table = self._sysfs / f"devices/system/cpu/cpu{cpu}/cpufreq/scaling_available_frequencies"
        steps = [int(word) / 1000 for word in text_or_empty(table).split() if word.isdecimal()]
        is_within = steps and min(steps) <= self._asked <= max(steps)
        return min(step for step in steps if step >= self._asked) if is_within else self._asked

    def verdict(self, cpus: Collection[int]) -> Applied:
        if not cpus or not all(cpu in self._seen for cpu in cpus):
            return _ignored(self._asked)
        steps = {cpu: self._step(cpu) for cpu in cpus}
        miss, farthest = max(
            min((abs(mhz - step), mhz) for mhz in self._seen[cpu]) for cpu, step in steps.items()
        )
        if miss > KNOBS["cpu_mhz"].slack:
            return _ignored(self._asked, farthest)
        return Applied(self._asked, farthest, True, _READ_BACK)


class GpuReading(NamedTuple):
    mhz: int
    application_mhz: int | None  # the card's default if nobody has set it
    reasons: int


def _gpu_reading(nvml: Any, card: Any) -> GpuReading:
    application_mhz = None
    with suppress(nvml.NVMLError):  # newer cards and drivers have none
        application_mhz = nvml.nvmlDeviceGetApplicationsClock(card, nvml.NVML_CLOCK_GRAPHICS)
    mhz = nvml.nvmlDeviceGetClockInfo(card, nvml.NVML_CLOCK_GRAPHICS)
    return GpuReading(mhz, application_mhz, event_reasons(nvml, card))


def _gpu_readings(sysfs: Path) -> Iterator[tuple[str, GpuReading]]:
    with suppress(Unavailable):
        nvml = open_nvml(sysfs)
        try:
            with suppress(nvml.NVMLError):
                for gpu in allocated_gpus(nvml):
                    yield gpu.uuid, _gpu_reading(nvml, gpu.handle)
        finally:
            nvml.nvmlShutdown()


class GpuClocks:
    """A lock cannot be read, and an application clock may be the default, so the load decides."""

    def __init__(self, sysfs: Path, asked: float, may_be_locked: bool) -> None:
        self._sysfs, self._asked, self._may_be_locked = sysfs, asked, may_be_locked
        self._seen: dict[str, list[GpuReading]] = defaultdict(list)

    def look(self) -> None:
        for uuid, reading in _gpu_readings(self._sysfs):
            self._seen[uuid].append(reading)

    def verdict(self, gpus: Collection[str]) -> Applied:
        """Without `gpus`, the launch had all the cards."""
        verdicts = [self._of_card(self._seen.get(uuid, [])) for uuid in gpus or [*self._seen]]
        failed = (each for each in verdicts if not each.effective)
        return next(failed, verdicts[0] if verdicts else _ignored(self._asked))

    def _of_card(self, readings: list[GpuReading]) -> Applied:
        asked, slack = self._asked, KNOBS["gpu_mhz"].slack
        settings = (each.application_mhz for each in readings if each.application_mhz)
        setting = min(settings, key=lambda mhz: abs(mhz - asked), default=None)
        is_set = setting is not None and abs(setting - asked) <= slack
        if not readings or not (is_set or self._may_be_locked):
            return _ignored(asked, setting)
        # A card that its power cap holds below the clock says nothing about the setting.
        telling = [
            each.mhz
            for each in readings
            if not each.reasons & _IDLE and not (each.reasons & _HELD_DOWN and each.mhz < asked)
        ]
        if telling:
            if abs((mhz := median_low(telling)) - asked) > slack:
                return _ignored(asked, mhz, "under load was")
            return Applied(asked, mhz, True, "the clock was read under load during the launch")
        if not is_set and (lowest := min(each.mhz for each in readings)) > asked + slack:
            return _ignored(asked, lowest)
        reason = "only the request was accepted: the GPU was idle, or held below that clock"
        return Applied(asked, setting if is_set else asked, True, reason)


class ClockWatch(Polling):
    """The setting lasts only as long as the step, so it is looked for while the launch runs."""

    def __init__(self, sysfs: Path, command: Command) -> None:
        super().__init__(self.look)
        self._cpus = self._gpus = None
        if mhz := command.clocks.get("cpu_mhz"):
            self._cpus = CpuClocks(sysfs, mhz)
        if mhz := command.clocks.get("gpu_mhz"):
            self._gpus = GpuClocks(sysfs, mhz, identify(command.launcher[0]).locks_gpu_clocks)
        if command.clocks:
            self.start()

    def look(self) -> None:
        for clocks in filter(None, [self._cpus, self._gpus]):
            clocks.look()

    def verdicts(self, cpus: Collection[int], gpus: Collection[str]) -> dict[str, Applied]:
        found = {"cpu_mhz": self._cpus.verdict(cpus)} if self._cpus else {}
        return found | ({"gpu_mhz": self._gpus.verdict(gpus)} if self._gpus else {})
