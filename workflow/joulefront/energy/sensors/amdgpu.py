"""AMD GPUs through the amdgpu driver's hwmon chip, which needs no ROCm."""

import errno
import os
import re
from dataclasses import replace
from functools import partial
from pathlib import Path

from joulefront.energy.channel import power_channel
from joulefront.energy.sensors.base import (
    Discovery,
    Probe,
    SensorSettings,
    read_integer,
    text_or_empty,
    unusable,
    works,
)
from joulefront.energy.sensors.hwmon import chips, tried_chips

SOURCE = "amdgpu"
_TWO_DIES = ("0x7408", "0x740c")  # MI250X and MI250: two devices, of which one reports for both
_MI300A = ("0x74a0", "0x74b4")  # the second is its virtual function


def is_mi300a(device: Path) -> bool:
    return text_or_empty(device / "device") in _MI300A


def pci_devices(sysfs: Path) -> list[Path]:
    """The driver's PCI devices, in the order of their addresses."""
    named = (sysfs / "class/hwmon").glob("hwmon*")
    found = {
        (chip / "device").resolve() for chip in named if text_or_empty(chip / "name") == SOURCE
    }
    return sorted(found, key=lambda device: device.name)


def _device_of(node: dict[str, int], devices: list[Path]) -> list[Path]:
    """A partition of an MI300 has a render node of its own, and only its card's address."""
    render, place = f"drm/renderD{node['drm_render_minor']}", node.get("location_id", 0)
    slot = f"{node.get('domain', 0):04x}:{place >> 8 & 0xFF:02x}:{place >> 3 & 0x1F:02x}."
    found = [device for device in devices if (device / render).exists()]
    return (found or [device for device in devices if device.name.startswith(slot)])[:1]


def _in_rocm_order(devices: list[Path], sysfs: Path) -> list[Path]:
    """The devices in the compute driver's order. That driver hides the GPUs of other jobs."""
    folders = sorted((sysfs / "class/kfd/kfd/topology/nodes").glob("*"), key=lambda n: int(n.name))
    if not folders:
        return devices
    texts = (text_or_empty(folder / "properties") for folder in folders)
    nodes = ({key: int(n) for key, n in re.findall(r"(\w+) (\d+)", text)} for text in texts)
    return [d for node in nodes if node.get("drm_render_minor") for d in _device_of(node, devices)]


def _index_of(entry: str, devices: list[Path]) -> int | None:
    """The device that an index, a UUID or the start of one names."""
    if entry.isdecimal():
        return int(entry) if int(entry) < len(devices) else None
    uuids = [f"gpu-{text_or_empty(device / 'unique_id')}" for device in devices]
    matches = {uuid for uuid in uuids if uuid.startswith(entry) and len(entry) > len("gpu-")}
    return uuids.index(matches.pop()) if len(matches) == 1 else None


def _visible(devices: list[Path], entries: str | None) -> list[Path]:
    if entries is None:
        return devices
    chosen: list[int] = []
    for entry in entries.split(","):
        index = _index_of(entry.strip().lower(), devices)
        if index is None or index in chosen:  # as in ROCm, either ends the list
            break
        chosen.append(index)
    return [devices[index] for index in chosen]


def _allocated(devices: list[Path], sysfs: Path) -> list[Path]:
    rocr, hip = os.environ.get("ROCR_VISIBLE_DEVICES"), os.environ.get("HIP_VISIBLE_DEVICES")
    if rocr is None and hip is None:  # else Slurm's copy of one list would be applied twice
        hip = os.environ.get("CUDA_VISIBLE_DEVICES")
    return _visible(_visible(_in_rocm_order(devices, sysfs), rocr), hip)


def _cards(devices: list[Path]) -> list[list[Path]]:
    dies = [device for device in devices if text_or_empty(device / "device") in _TWO_DIES]
    pairs = [dies[index : index + 2] for index in range(0, len(dies), 2)]
    return [*pairs, *([device] for device in devices if device not in dies)]


def _probe(card: list[Path], sysfs: Path) -> Probe:
    own = [chip for chip in chips(sysfs, SOURCE) if (chip / "device").resolve() in card]
    # An APU's figure includes its CPU cores. Only APUs have the northbridge voltage.
    is_apu = is_mi300a(card[0]) or any(text_or_empty(chip / "in1_label") == "vddnb" for chip in own)
    channel = power_channel(SOURCE, card[0].name, "apu" if is_apu else "gpu", 1e-6, update_s=0.25)
    files = [chip / name for name in ("power1_input", "power1_average") for chip in own]
    probes = [
        Probe(channel, partial(_microwatts, path), SOURCE)
        for path in [path for path in files if path.exists()] or [card[0] / "power1_average"]
    ]
    return next(filter(works, probes), probes[0])


def _microwatts(path: Path) -> float:
    try:
        value = read_integer(path)
    except PermissionError as error:
        if error.errno == errno.EPERM:  # the driver's answer; a file's mode gives EACCES
            raise ValueError(f"{path}: the card is asleep, or is being reset") from None
        raise
    if not value:
        raise ValueError(f"{path}: reads 0")
    return value


def discover(settings: SensorSettings) -> Discovery:
    devices = pci_devices(settings.sysfs)
    if not devices:
        return unusable(SOURCE, "no amdgpu chip in hwmon")
    ours = set(_allocated(devices, settings.sysfs))
    probes = []
    for card in _cards(devices):
        if ours.intersection(card):
            probe = _probe(card, settings.sysfs)
            others = "" if ours.issuperset(card) else "the card's other die"
            if text_or_empty(card[0] / "current_compute_partition") not in ("", "SPX"):
                others = "the card's other partitions"
            probes.append(replace(probe, channel=replace(probe.channel, shared_with=others)))
    return tried_chips(SOURCE, SOURCE, probes, "no GPU is allocated")
