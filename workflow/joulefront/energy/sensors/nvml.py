"""NVIDIA GPUs: the energy counter where there is one, and the power readings beside it."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from joulefront.energy.channel import COUNTER, INTEGRATED, Channel
from joulefront.energy.sensors.base import (
    Discovery,
    Probe,
    SensorSettings,
    Unavailable,
    tried,
    unusable,
    works,
)
from joulefront.energy.sensors.gpus import Gpu, allocated_gpus, open_nvml
from joulefront.energy.sensors.powercap import socket_ids

SOURCE = "nvml"
_FIX = "chmod a+rw /dev/nvidia*"
_GPU_SCOPE, _MODULE_SCOPE = 0, 1  # of a power reading


class _Library:
    """NVML with its errors as Python's, and never shut down in the middle of a call."""

    def __init__(self, nvml: Any) -> None:
        self.nvml = nvml
        self._calls = 0
        self._closed = False
        self._lock = threading.Lock()

    def _call(self, function: Callable[..., Any], *arguments: object) -> Any:
        with self._lock:
            if self._closed:
                raise ValueError("NVML is shut down")
            self._calls += 1
        try:
            return function(*arguments)
        except self.nvml.NVMLError as error:
            denied = error.value == self.nvml.NVML_ERROR_NO_PERMISSION
            raise (PermissionError if denied else ValueError)(f"NVML: {error}") from None
        finally:
            with self._lock:
                self._calls -= 1

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if not self._calls:
                self.nvml.nvmlShutdown()

    def energy_mj(self, gpu: Gpu) -> float:
        return int(self._call(self.nvml.nvmlDeviceGetTotalEnergyConsumption, gpu.handle))

    def power_mw(self, gpu: Gpu) -> float:
        """From Ampere on, the mean of the last second."""
        return int(self._call(self.nvml.nvmlDeviceGetPowerUsage, gpu.handle))

    def instant_power_mw(self, gpu: Gpu, scope: int = _GPU_SCOPE) -> float:
        fields = [(self.nvml.NVML_FI_DEV_POWER_INSTANT, scope)]
        field = self._call(self.nvml.nvmlDeviceGetFieldValues, gpu.handle, fields)[0]
        if field.nvmlReturn != self.nvml.NVML_SUCCESS:
            raise ValueError(f"NVML: {self.nvml.NVMLError(field.nvmlReturn)}")
        return int(field.value.uiVal)


def _probes(library: _Library, gpu: Gpu, has_all_modules: bool) -> list[Probe]:
    """A card's probes. On a superchip, the counter is not the GPU's own.

    That of a GH200 covers the module: CPU, GPU and memory. Like the sockets of any node, modules
    count only all together. Two GPUs share the module of a GB200, whose counter is left unread.
    """
    counter = Channel(
        SOURCE,
        gpu.uuid,
        "gpu",
        COUNTER,
        unit=1e-3,
        max_w=3000.0,
        update_s=0.1,
        interval_s=0.1,
        shortest_s=5.0,  # some cards sample their power only a quarter of the time
        shared_with="the card's other MIG slices" if gpu.sliced else "",
        systematic=(0.95, 1.10),
    )
    integrated = replace(counter, method=INTEGRATED)
    thread = gpu.uuid  # a card that hangs must not silence the others
    energy = Probe(counter, partial(library.energy_mj, gpu), thread)
    power = Probe(integrated, partial(library.instant_power_mw, gpu), thread)
    if not works(power):
        averaged = replace(integrated, update_s=1.0, shortest_s=10.0)
        power = Probe(averaged, partial(library.power_mw, gpu), thread)
    module = replace(counter, name=f"{gpu.uuid} module", boundary="module")
    module_power = Probe(
        replace(module, method=INTEGRATED),
        partial(library.instant_power_mw, gpu, _MODULE_SCOPE),
        thread,
    )
    is_gh200 = "GH200" in gpu.name
    if is_gh200 and has_all_modules:
        return [power, *_working(replace(energy, channel=module), module_power)]
    return [power] if is_gh200 or works(module_power) else _working(energy, power)


def _working(*probes: Probe) -> list[Probe]:
    """A part with none keeps one that fails, so that the other parts are not taken for all."""
    return list(filter(works, probes)) or [probes[-1]]


def is_card(channel: Channel) -> bool:
    """Whether the channel measures one NVIDIA GPU, and so has its UUID for a name."""
    return (channel.source, channel.boundary) == (SOURCE, "gpu")


def discover(settings: SensorSettings) -> Discovery:
    library = None
    try:
        library = _Library(open_nvml(settings.sysfs))
        gpus = allocated_gpus(library.nvml)
        has_all_modules = len(gpus) >= len(socket_ids(settings.sysfs))
        probes = [probe for gpu in gpus for probe in _probes(library, gpu, has_all_modules)]
        found = tried(SOURCE, probes, _FIX, "no GPU is allocated")
    except Unavailable as error:
        found = unusable(SOURCE, str(error), error.fix, error.state)
    return replace(found, close=library.close) if library else found
