"""Find the NVIDIA GPUs that this process may use.

NVML ignores CUDA_VISIBLE_DEVICES, and a job's cgroup renumbers the devices, so the selection is
made here, on the node, and a GPU is known from then on by its UUID.
"""

import importlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from joulefront.energy.sensors.base import DENIED, REAL_SYSFS, Unavailable


@dataclass(frozen=True)
class Gpu:
    """A whole card. A MIG slice has no sensors or clocks of its own, so it stands for its card."""

    uuid: str
    name: str
    handle: Any
    sliced: bool  # by MIG, so that other jobs may run on it


def open_nvml(sysfs: Path = REAL_SYSFS) -> Any:
    """The initialised pynvml module; call its `nvmlShutdown` when done.

    Another root than /sys describes another machine, which has NVML only if it has the driver.
    """
    driver = sysfs / "module/nvidia"
    if sysfs != REAL_SYSFS and not driver.exists():
        raise Unavailable(f"no NVIDIA driver in {sysfs}")
    try:
        nvml = importlib.import_module("pynvml")
    except ImportError:
        if driver.exists():
            reason = "nvidia-ml-py is not installed"
            raise Unavailable(reason, "pip install nvidia-ml-py") from None
        raise Unavailable("no NVIDIA driver") from None
    try:
        nvml.nvmlInit()
    except nvml.NVMLError as error:
        if error.value == nvml.NVML_ERROR_NO_PERMISSION:
            raise Unavailable(f"NVML: {error}", "chmod a+rw /dev/nvidia*", DENIED) from None
        raise Unavailable(f"NVML: {error}" if driver.exists() else "no NVIDIA driver") from None
    return nvml


def event_reasons(nvml: Any, handle: Any) -> int:
    """The bits that tell what is holding the card's clock down."""
    try:
        return int(nvml.nvmlDeviceGetCurrentClocksEventReasons(handle))
    except nvml.NVMLError:  # drivers before 535 have only the name that CUDA 14 drops
        return int(nvml.nvmlDeviceGetCurrentClocksThrottleReasons(handle))


def _is_sliced(nvml: Any, handle: Any) -> bool:
    try:
        return bool(nvml.nvmlDeviceGetMigMode(handle)[0] == nvml.NVML_DEVICE_MIG_ENABLE)
    except nvml.NVMLError:
        return False


def _reachable_gpus(nvml: Any) -> list[Gpu]:
    gpus = []
    for index in range(nvml.nvmlDeviceGetCount()):
        try:
            handle = nvml.nvmlDeviceGetHandleByIndex(index)
        except nvml.NVMLError as error:
            if error.value == nvml.NVML_ERROR_NO_PERMISSION:  # another job's; CUDA skips it too
                continue
            raise
        uuid, name = nvml.nvmlDeviceGetUUID(handle), nvml.nvmlDeviceGetName(handle)
        gpus.append(Gpu(uuid, name, handle, _is_sliced(nvml, handle)))
    return gpus


def _slice_uuids(nvml: Any, gpu: Gpu) -> list[str]:
    uuids = []
    for index in range(nvml.nvmlDeviceGetMaxMigDeviceCount(gpu.handle) if gpu.sliced else 0):
        try:
            handle = nvml.nvmlDeviceGetMigDeviceHandleByIndex(gpu.handle, index)
        except nvml.NVMLError:  # an empty place, or another job's slice
            continue
        uuids.append(nvml.nvmlDeviceGetUUID(handle))
    return uuids


def _named(nvml: Any, gpus: list[Gpu], entry: str) -> Gpu | None:
    """The card that an index, a UUID or the start of one names."""
    if entry.isdecimal():
        return gpus[int(entry)] if int(entry) < len(gpus) else None
    if entry.startswith("MIG-GPU-"):  # the older form, MIG-GPU-<card>/<instance>/<instance>
        card = _named(nvml, gpus, entry.removeprefix("MIG-").partition("/")[0])
        return card and replace(card, sliced=True)
    matches = [
        gpu
        for gpu in gpus
        if any(uuid.startswith(entry) for uuid in (gpu.uuid, *_slice_uuids(nvml, gpu)))
    ]
    return matches[0] if len(matches) == 1 and entry.startswith(("GPU-", "MIG-")) else None


def allocated_gpus(nvml: Any, environment: Mapping[str, str] = os.environ) -> list[Gpu]:
    """The cards that CUDA programs started with this environment can use, each once."""
    gpus = _reachable_gpus(nvml)
    visible = environment.get("CUDA_VISIBLE_DEVICES")
    if visible is None:
        return gpus
    chosen: dict[str, Gpu] = {}
    by_index = False
    for entry in map(str.strip, visible.split(",")):
        gpu = _named(nvml, gpus, entry)
        if gpu is None:  # as in CUDA, an invalid entry ends the list
            break
        chosen[gpu.uuid] = gpu
        by_index |= entry.isdecimal()
    same_order = environment.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID"
    unlike = len({gpu.name for gpu in gpus}) > 1
    if by_index and unlike and not same_order and len(chosen) < len(gpus):
        raise Unavailable(
            f"CUDA numbers unlike GPUs fastest first, so CUDA_VISIBLE_DEVICES={visible} does not "
            "tell which is meant",
            "export CUDA_DEVICE_ORDER=PCI_BUS_ID",
        )
    return list(chosen.values())
