"""The processor and memory of this node, read from Linux."""

import math
import os
import platform
from collections import Counter
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from joulefront.files import digest

_DEVICES = Path("/dev")
_SIZE_SUFFIXES = {"K": 2**10, "M": 2**20, "G": 2**30}


@dataclass(frozen=True)
class Node:
    """A whole node, whatever part of it this process may use."""

    cpu_model: str
    architecture: str
    sockets: int
    cores: int
    hardware_threads: int
    memory_bytes: int
    last_level_cache_bytes: int | None  # summed over the node

    @property
    def node_type(self) -> str:
        """Equal for nodes whose timings may be pooled. Memory varies between like nodes."""
        return digest([self.cpu_model, self.architecture, self.sockets, self.hardware_threads])


def node_type_of(node: Node, gpus: list[str]) -> str:
    """The type of a node whose GPUs take part."""
    return digest([node.node_type, sorted(set(gpus))]) if gpus else node.node_type


def gpu_models() -> list[str]:
    """The models of the NVIDIA cards, as their driver names them."""
    cards = sorted(Path("/proc/driver/nvidia/gpus").glob("*/information"))
    return [_read(card).partition("\n")[0].partition(":")[2].strip() for card in cards]


def visible_gpus() -> list[str]:
    """The NVIDIA cards that CUDA may use here, as far as that can be told without NVML."""
    if (listed := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [entry for entry in listed.split(",") if entry]
    return [str(number) for number in range(gpu_devices())]


def gpu_devices() -> int:
    return len(list(_DEVICES.glob("nvidia[0-9]*")))


def parse_cpu_list(text: str) -> list[int]:
    """`0-2,8` is [0, 1, 2, 8]."""
    cpus: list[int] = []
    for part in filter(None, text.strip().split(",")):
        first, _, last = part.partition("-")
        cpus.extend(range(int(first), int(last or first) + 1))
    return cpus


def format_cpu_list(cpus: list[int]) -> str:
    runs = (list(run) for _, run in groupby(enumerate(cpus), lambda pair: pair[1] - pair[0]))
    ends = ((run[0][1], run[-1][1]) for run in runs)
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in ends)


def _read(path: Path, default: str = "") -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return default


def _cpu_folder(cpu: int, sysfs: Path) -> Path:
    return sysfs / f"devices/system/cpu/cpu{cpu}"


def group_by_core(cpus: list[int], sysfs: Path = Path("/sys")) -> list[list[int]]:
    """The given hardware threads, one list for each physical core."""
    cores: dict[str, list[int]] = {}
    for cpu in sorted(cpus):
        siblings = _read(_cpu_folder(cpu, sysfs) / "topology/thread_siblings_list", str(cpu))
        cores.setdefault(siblings, []).append(cpu)
    return list(cores.values())


def usable_cpus() -> list[int]:
    return sorted(os.sched_getaffinity(0))


def usable_cores() -> int:
    """The physical cores that this process may run on."""
    return len(group_by_core(usable_cpus()))


class Core(NamedTuple):
    """A physical core, and the groups that it belongs to."""

    socket: int
    numa: int
    cache: int  # the first CPU that shares its last-level cache
    cpus: list[int]


def _core(cpus: list[int], numa_of: dict[int, int], sysfs: Path) -> Core:
    folder = _cpu_folder(cpus[0], sysfs)
    sharers = {
        int(_read(index / "level", "0")): parse_cpu_list(_read(index / "shared_cpu_list"))
        for index in folder.glob("cache/index*")
    }
    last = sharers[max(sharers)] if sharers else []
    siblings = parse_cpu_list(_read(folder / "topology/thread_siblings_list")) or cpus
    socket = int(_read(folder / "topology/physical_package_id", "0"))
    # A cache that is the core's own makes no group.
    return Core(socket, numa_of.get(cpus[0], 0), last[0] if len(last) > len(siblings) else 0, cpus)


def cores_of(cpus: list[int], sysfs: Path = Path("/sys")) -> list[Core]:
    """The cores that hold the given hardware threads, with neighbours side by side."""
    numa_of = {
        cpu: int(node.name.removeprefix("node"))
        for node in sysfs.glob("devices/system/node/node[0-9]*")
        for cpu in parse_cpu_list(_read(node / "cpulist"))
    }
    return sorted(_core(each, numa_of, sysfs) for each in group_by_core(cpus, sysfs))


def domain_widths(cores: list[Core]) -> list[int]:
    """The largest block of cores that tiles the sockets, the NUMA domains, and the caches."""
    sizes = (Counter(core[:depth] for core in cores).values() for depth in (1, 2, 3))
    return [math.gcd(*each) for each in sizes]


@cache
def cpu_info() -> dict[str, str]:
    """The first processor's entry in /proc/cpuinfo."""
    first = _read(Path("/proc/cpuinfo")).split("\n\n")[0]
    pairs = (line.partition(":") for line in first.splitlines())
    return {key.strip(): value.strip() for key, _, value in pairs}


def _cpu_model() -> str:
    info = cpu_info()
    if "CPU part" in info and "model name" not in info:
        return f"Arm implementer {info.get('CPU implementer')} part {info['CPU part']}"
    name = info.get("model name") or info.get("cpu") or platform.machine()
    if "cpu family" in info and not any(map(str.isdigit, name)):  # a hypervisor's bare brand
        name += f" (family {info['cpu family']}, model {info.get('model')})"
    return " ".join(name.split())


def last_level_cache_bytes(cpus: list[int], sysfs: Path) -> int | None:
    sizes: dict[tuple[int, str], int] = {}
    for cpu in cpus:
        for index in _cpu_folder(cpu, sysfs).glob("cache/index*"):
            size = _read(index / "size")
            if size[-1:] in _SIZE_SUFFIXES and _read(index / "type") != "Instruction":
                key = int(_read(index / "level", "0")), _read(index / "shared_cpu_list")
                sizes[key] = int(size[:-1]) * _SIZE_SUFFIXES[size[-1]]
    last = max((level for level, _ in sizes), default=0)
    return sum(size for (level, _), size in sizes.items() if level == last) or None


@cache
def this_node(sysfs: Path = Path("/sys")) -> Node:
    cpus = parse_cpu_list(_read(sysfs / "devices/system/cpu/online"))
    cpus = cpus or list(range(os.cpu_count() or 1))
    packages = {_read(_cpu_folder(cpu, sysfs) / "topology/physical_package_id") for cpu in cpus}
    return Node(
        cpu_model=_cpu_model(),
        architecture=platform.machine(),
        sockets=len(packages),
        cores=len(group_by_core(cpus, sysfs)),
        hardware_threads=len(cpus),
        memory_bytes=os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
        last_level_cache_bytes=last_level_cache_bytes(cpus, sysfs),
    )
