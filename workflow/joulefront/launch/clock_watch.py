"""Read back the clocks that a launcher was asked to set. Slurm ignores such requests silently."""

import threading
from collections.abc import Callable, Collection, Mapping
from pathlib import Path

from joulefront.energy.knobs.control import KNOBS, Applied
from joulefront.energy.sensors.base import Unavailable, positive_or_none
from joulefront.energy.sensors.gpus import allocated_gpus, open_nvml

_FIRST_PAUSE_S, _LAST_PAUSE_S = 0.02, 2.0

Device = int | str  # a CPU's number, or a GPU's UUID


def pinned_cpus(sysfs: Path) -> dict[Device, float]:
    """The MHz of each CPU that the kernel holds at one clock."""
    pinned: dict[Device, float] = {}
    for folder in sysfs.glob("devices/system/cpu/cpu[0-9]*/cpufreq"):
        khz = positive_or_none(folder / "scaling_setspeed")
        if not khz and (top := positive_or_none(folder / "scaling_max_freq")):
            khz = top if top == positive_or_none(folder / "scaling_min_freq") else None
        if khz:
            pinned[int(folder.parent.name[3:])] = khz / 1000
    return pinned


def pinned_gpus(sysfs: Path) -> dict[Device, float]:
    """The application clock of each GPU, which is what Slurm sets."""
    try:
        nvml = open_nvml(sysfs)
    except Unavailable:
        return {}
    try:
        return {
            gpu.uuid: nvml.nvmlDeviceGetApplicationsClock(gpu.handle, nvml.NVML_CLOCK_GRAPHICS)
            for gpu in allocated_gpus(nvml)
        }
    except (Unavailable, nvml.NVMLError):
        return {}
    finally:
        nvml.nvmlShutdown()


_READERS: dict[str, Callable[[Path], dict[Device, float]]] = {
    "cpu_mhz": pinned_cpus,
    "gpu_mhz": pinned_gpus,
}


class ClockWatch:
    """The setting lasts only as long as the step, so it is looked for while the launch runs."""

    def __init__(self, sysfs: Path, asked: Mapping[str, float]) -> None:
        self._sysfs, self._asked = sysfs, asked
        self._nearest: dict[str, dict[Device, float]] = {name: {} for name in asked}
        self._over = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        if asked:
            self._thread.start()

    def _watch(self) -> None:
        pause_s = _FIRST_PAUSE_S
        while not self._over.wait(pause_s):
            pause_s = min(1.15 * pause_s, _LAST_PAUSE_S)
            for name, nearest in self._nearest.items():
                for device, mhz in _READERS[name](self._sysfs).items():
                    asked = self._asked[name]
                    if abs(mhz - asked) <= abs(nearest.get(device, mhz) - asked):
                        nearest[device] = mhz

    def stop(self) -> None:
        self._over.set()
        if self._thread.is_alive():
            self._thread.join()

    def verdicts(self, cpus: Collection[Device], gpus: Collection[Device]) -> dict[str, Applied]:
        used = {"cpu_mhz": cpus, "gpu_mhz": gpus or self._nearest.get("gpu_mhz", ())}
        return {name: self._verdict(name, used[name]) for name in self._asked}

    def _verdict(self, name: str, devices: Collection[Device]) -> Applied:
        asked, slack = self._asked[name], KNOBS[name].slack
        seen = [self._nearest[name].get(device) for device in devices]
        clocks = [mhz for mhz in seen if mhz]
        if not clocks or len(clocks) < len(seen):
            return Applied(asked, None, False, "Slurm took the request, but no clock was fixed")
        farthest = max(clocks, key=lambda mhz: abs(mhz - asked))
        if abs(farthest - asked) > slack:
            reason = f"Slurm took the request, but the clock read back as {farthest:g} MHz"
            return Applied(asked, None, False, reason)
        return Applied(asked, farthest, True, "the node's setting was read back during the launch")
