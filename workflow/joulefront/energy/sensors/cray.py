"""The pm_counters of HPE Cray nodes: the whole node, and its processors, memory and GPUs."""

import os
from functools import partial
from pathlib import Path

from joulefront.energy.channel import COUNTER, Channel
from joulefront.energy.sensors.amdgpu import is_mi300a, pci_devices
from joulefront.energy.sensors.base import (
    Discovery,
    Probe,
    SensorSettings,
    positive_or_none,
    read_file,
    text_or_empty,
    tried,
)

SOURCE = "cray"
_BOUNDARIES = {"energy": "node", "cpu_energy": "package", "memory_energy": "dram"}
_ATTEMPTS = 3


def _joules(path: Path, freshness: Path) -> float:
    """From `1360621494 J 1734094386309238 us`, read while no update was under way."""
    for _ in range(_ATTEMPTS):
        before, text = text_or_empty(freshness), read_file(path)
        if text_or_empty(freshness) == before:
            value, _, rest = text.partition(" ")
            if not (value.isdecimal() and rest.startswith("J")):
                raise ValueError(f"{path}: {text[:30]!r} is not a count of joules")
            return int(value)
    raise ValueError(f"{path}: updated during every read")


def _sees_fewer_gpus(count: int) -> bool:
    lists = (os.environ.get(f"{maker}_VISIBLE_DEVICES") for maker in ("CUDA", "ROCR", "HIP"))
    return any(len(text.replace(",", " ").split()) < count for text in lists if text is not None)


def _accelerators(folder: Path) -> list[str]:
    """A counter for each, or one for all. A node with none may have that one, and it reads 0."""
    if numbered := sorted(path.name for path in folder.glob("accel[0-9]*_energy")):
        return numbered
    is_counting = text_or_empty(folder / "accel_energy").partition(" ")[0] not in ("", "0")
    return ["accel_energy"] if is_counting else []


def discover(settings: SensorSettings) -> Discovery:
    folder = settings.sysfs / "cray/pm_counters"
    gpus, amd_gpus = _accelerators(folder), pci_devices(settings.sysfs)
    kind = "apu" if any(map(is_mi300a, amd_gpus)) else "gpu"  # an MI300A holds the CPU cores too
    update_s = 1 / (positive_or_none(folder / "raw_scan_hz") or 10)
    # An MI250X has one counter, and is two GPUs to a job.
    has_others = _sees_fewer_gpus(max(len(gpus), len(amd_gpus)))
    probes = []
    for name, boundary in (_BOUNDARIES | dict.fromkeys(gpus, kind)).items():
        if (folder / name).exists():
            shared = boundary in ("node", kind) and has_others
            channel = Channel(
                SOURCE,
                name,
                boundary,
                COUNTER,
                unit=1.0,
                max_w=20_000.0,
                update_s=update_s,
                interval_s=0.25,
                shortest_s=20 * update_s,
                shared_with="GPUs that are not allocated" if shared else "",
            )
            probes.append(Probe(channel, partial(_joules, folder / name, folder / "freshness")))
    return tried(SOURCE, probes, "chmod a+r /sys/cray/pm_counters/*", f"no counters in {folder}")
