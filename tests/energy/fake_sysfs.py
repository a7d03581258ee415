"""Synthetic sysfs trees, and counters in them that run at known watts.

They stand in for hardware that test machines lack. `captured_tree` unpacks trees of real machines.
"""

import json
import threading
import time
from pathlib import Path

from support import shared

PACKAGE_RANGE_UJ = 262_143_328_850


def write_files(folder, **files):
    """Each file appears whole, as in sysfs."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        scratch = folder / f".{name}"
        scratch.write_text(f"{text}\n")
        scratch.replace(folder / name)
    return folder


def rapl_zone(sysfs, zone, name, energy_uj=1_000_000, range_uj=PACKAGE_RANGE_UJ, tdp_w=None):
    """`zone` is `0`, `0:1` or `mmio:0`. Returns the zone's folder."""
    folder = sysfs / "class/powercap" / f"intel-rapl{'-' if 'mmio' in zone else ':'}{zone}"
    write_files(folder, name=name, energy_uj=energy_uj)
    if range_uj:
        write_files(folder, max_energy_range_uj=range_uj)
    if tdp_w:
        write_files(folder, constraint_0_name="long_term", constraint_0_max_power_uw=tdp_w * 10**6)
    return folder


def rapl_tree(sysfs, sockets=2, dram=True, range_uj=PACKAGE_RANGE_UJ, tdp_w=150):
    """The zones' folders by channel name: `package-0`, `package-0/dram`, ..."""
    zones = {}
    for socket in range(sockets):
        name = f"package-{socket}"
        zones[name] = rapl_zone(sysfs, f"{socket:x}", name, range_uj=range_uj, tdp_w=tdp_w)
        if dram:
            zones[f"{name}/dram"] = rapl_zone(sysfs, f"{socket:x}:0", "dram", range_uj=range_uj)
        topology = sysfs / f"devices/system/cpu/cpu{socket}/topology"
        write_files(topology, physical_package_id=socket)
    return zones


def cray_counters(sysfs):
    """A node with four cards. Beside each count of joules lie its watts and its cap."""
    joules = {"": 9000, "cpu_": 2000, "memory_": 700} | {f"accel{n}_": 1000 + n for n in range(4)}
    folder = write_files(sysfs / "cray/pm_counters", freshness=5, raw_scan_hz=10, version=3)
    for part, count in joules.items():
        files = {"energy": f"{count} J 17 us", "power": "80 W 17 us", "power_cap": "0 W"}
        write_files(folder, **{part + name: text for name, text in files.items()})
    return sysfs


def captured_tree(name, folder, part=""):
    """Unpack a captured tree, or its paths that name `part`, and return its sysfs root."""
    for relative, content in json.loads(shared(f"energy/sysfs/{name}.json").read_text()).items():
        if part not in relative:
            continue
        path = folder / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict):
            path.symlink_to(content["symlink"])
        else:
            path.write_text(content)
    return folder / "sys"


class LiveCounters:
    """While entered, advance RAPL zones at constant power: `LiveCounters({folder: watts})`."""

    def __init__(self, watts_by_zone, period_s=0.004):
        self._zones = [
            (Path(folder), watts, self._number(folder, "energy_uj"))
            for folder, watts in watts_by_zone.items()
        ]
        self._ranges = [self._number(zone, "max_energy_range_uj") for zone in watts_by_zone]
        self._period_s = period_s
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    @staticmethod
    def _number(folder, name):
        return int(Path(folder, name).read_text())

    def __enter__(self):
        self._start = time.monotonic()
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()

    def _run(self):
        while not self._stop.wait(self._period_s):
            for (folder, watts, first_uj), range_uj in zip(self._zones, self._ranges, strict=True):
                used_uj = round(watts * (time.monotonic() - self._start) * 1e6)
                write_files(folder, energy_uj=(first_uj + used_uj) % range_uj)
