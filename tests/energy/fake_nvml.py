"""A stand-in for the pynvml module, for machines without a GPU.

Constants, errors and structures are the real module's; test_nvml.py checks the functions' names
and parameters against it.
"""

import sys
import time
from dataclasses import dataclass, field

import pynvml


def _fail(code):
    raise pynvml.NVMLError(code)


@dataclass
class FakeGpu:
    uuid: str
    watts: float | None = 100.0  # None: the card tells no power
    name: str = "NVIDIA H100 80GB HBM3"
    module_watts: float | None = None  # of a superchip; its energy counter covers this
    has_counter: bool = True
    has_instant_power: bool = True
    slices: tuple[str, ...] = ()  # MIG UUIDs
    error: int | None = None  # what every reading fails with
    delay_s: float = 0.0
    counter_mj: int | None = None  # a fixed value, in place of the running counter
    since: float = field(default_factory=time.monotonic)

    def answer(self, supported=True):
        time.sleep(self.delay_s)
        if self.error:
            _fail(self.error)
        if not supported or self.watts is None:
            _fail(pynvml.NVML_ERROR_NOT_SUPPORTED)


class FakeNvml:
    """Subclass it to add functions. A handle is the FakeGpu itself."""

    def __init__(self, *gpus, init_error=None):
        self.gpus = gpus
        self.init_error = init_error
        self.users = 0

    def __getattr__(self, name):
        if name.startswith("NVML"):
            return getattr(pynvml, name)
        raise AttributeError(name)

    def install(self, monkeypatch, sysfs):
        """Become `pynvml`, and give the tree an NVIDIA driver."""
        (sysfs / "module/nvidia").mkdir(parents=True, exist_ok=True)
        monkeypatch.setitem(sys.modules, "pynvml", self)
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.delenv("CUDA_DEVICE_ORDER", raising=False)
        return self

    def nvmlInit(self):
        if self.init_error:
            _fail(self.init_error)
        self.users += 1

    def nvmlShutdown(self):
        self.users -= 1

    def nvmlDeviceGetCount(self):
        return len(self.gpus) if self.users else _fail(pynvml.NVML_ERROR_UNINITIALIZED)

    def nvmlDeviceGetHandleByIndex(self, index):
        return self.gpus[index]

    def nvmlDeviceGetUUID(self, handle):
        return handle.uuid

    def nvmlDeviceGetName(self, handle):
        return handle.name

    def nvmlDeviceGetComputeRunningProcesses(self, handle):
        return []

    def nvmlDeviceGetMigMode(self, device):
        return [1, 1] if device.slices else _fail(pynvml.NVML_ERROR_NOT_SUPPORTED)

    def nvmlDeviceGetMaxMigDeviceCount(self, device):
        return 7

    def nvmlDeviceGetMigDeviceHandleByIndex(self, device, index):
        if index >= len(device.slices):
            _fail(pynvml.NVML_ERROR_NOT_FOUND)
        return FakeGpu(device.slices[index], watts=None)

    def nvmlDeviceGetTotalEnergyConsumption(self, handle):
        handle.answer(handle.has_counter)
        watts = handle.module_watts or handle.watts
        running_mj = round(watts * (1000 + time.monotonic() - handle.since) * 1e3)
        return running_mj if handle.counter_mj is None else handle.counter_mj

    def nvmlDeviceGetPowerUsage(self, handle):
        handle.answer()
        return round(handle.watts * 1e3)

    def nvmlDeviceGetFieldValues(self, handle, fieldIds):
        values = (pynvml.c_nvmlFieldValue_t * len(fieldIds))()
        for value, asked in zip(values, fieldIds, strict=True):
            value.fieldId, value.scopeId = asked if isinstance(asked, tuple) else (asked, 0)
            is_power = (
                value.fieldId == pynvml.NVML_FI_DEV_POWER_INSTANT and handle.has_instant_power
            )
            value.valueType = pynvml.NVML_VALUE_TYPE_UNSIGNED_INT
            if is_power and value.scopeId == pynvml.NVML_POWER_SCOPE_GPU:
                value.value.uiVal = self.nvmlDeviceGetPowerUsage(handle)
            elif (
                is_power and value.scopeId == pynvml.NVML_POWER_SCOPE_MODULE and handle.module_watts
            ):
                value.value.uiVal = round(handle.module_watts * 1e3)
            else:
                value.nvmlReturn = pynvml.NVML_ERROR_NOT_SUPPORTED
        return values
