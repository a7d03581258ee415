"""The RAPL counters as perf events, which a site may allow where it keeps powercap private."""

import ctypes
import os
import platform
import re
import struct
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

from joulefront.energy.sensors.base import (
    DENIED,
    Discovery,
    Probe,
    SensorSettings,
    read_file,
    read_integer,
    text_or_empty,
    tried,
    unusable,
)
from joulefront.energy.sensors.powercap import package_of, rapl_channel
from joulefront.machine.topology import cpu_info, parse_cpu_list

SOURCE = "perf"
_FIX = "echo kernel.perf_event_paranoid=0 > /etc/sysctl.d/70-perf.conf && sysctl --system"
_EVENTS = {"energy-pkg": "package", "energy-ram": "dram"}
_SYSCALL_NUMBERS = {"x86_64": 298, "aarch64": 241, "ppc64le": 319}
_ATTRIBUTES = struct.Struct("=IIQ48x")  # the first version of perf_event_attr: type, size, config
_CLOSE_ON_EXEC = 8


def open_event(pmu: int, config: int, cpu: int) -> int:
    """A descriptor that counts the event for the whole system."""
    attributes = ctypes.create_string_buffer(_ATTRIBUTES.pack(pmu, _ATTRIBUTES.size, config))
    any_process = no_group = -1
    numbers = map(ctypes.c_long, (any_process, cpu, no_group, _CLOSE_ON_EXEC))
    call = ctypes.c_long(_SYSCALL_NUMBERS[platform.machine()])
    descriptor: int = ctypes.CDLL(None, use_errno=True).syscall(call, attributes, *numbers)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), "perf_event_open")
    return descriptor


def _count(descriptor: int) -> float:
    return int.from_bytes(os.read(descriptor, 8), sys.byteorder)


def _close(descriptors: list[int]) -> None:
    for descriptor in descriptors:
        os.close(descriptor)


def _counting_cpus(pmu: Path, sysfs: Path) -> list[int]:
    """One CPU for each counter. The dies of an AMD package all show the same one."""
    cpus = parse_cpu_list(read_file(pmu / "cpumask"))
    if cpu_info().get("vendor_id") == "GenuineIntel":
        return cpus
    packages: dict[str, int] = {}
    for cpu in cpus:
        packages.setdefault(package_of(sysfs, cpu) or f"cpu{cpu}", cpu)
    return list(packages.values())


def discover(settings: SensorSettings) -> Discovery:
    pmu = settings.sysfs / "bus/event_source/devices/power"
    terms = {event: text_or_empty(pmu / "events" / event) for event in _EVENTS}
    codes = {event: re.fullmatch(r"event=(\w+)", term) for event, term in terms.items()}
    configs = {event: int(code[1], 0) for event, code in codes.items() if code}
    if not configs:
        return unusable(SOURCE, f"no energy events in {pmu}")
    descriptors: list[int] = []
    probes = []
    try:
        for event, config in configs.items():
            unit = float(read_file(pmu / f"events/{event}.scale"))
            for cpu in _counting_cpus(pmu, settings.sysfs):
                descriptors.append(open_event(read_integer(pmu / "type"), config, cpu))
                channel = rapl_channel(SOURCE, f"{event} at cpu{cpu}", _EVENTS[event], unit)
                probes.append(Probe(channel, partial(_count, descriptors[-1])))
    except (OSError, ValueError) as error:
        _close(descriptors)
        if isinstance(error, PermissionError):
            return unusable(SOURCE, "system-wide perf events are not permitted", _FIX, DENIED)
        raise
    return replace(tried(SOURCE, probes, _FIX), close=partial(_close, descriptors))
