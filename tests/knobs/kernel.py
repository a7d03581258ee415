"""A stand-in for Linux's side of cpufreq and powercap, which test machines lack.

The trees are plain files. `Kernel` takes the place of the one function that writes them, and
checks, rounds, clamps, ignores or refuses each value as a driver does.
"""

import ctypes
import errno
import os
import threading
from contextlib import contextmanager
from pathlib import Path

from energy.fake_sysfs import rapl_zone, write_files

CPU = "devices/system/cpu"
AMD_STEPS = (2_250_000, 2_000_000, 1_500_000)


def policy(sysfs, cpus, driver="intel_pstate", steps=(), **files):
    low, high = (min(steps), max(steps)) if steps else (800_000, 3_500_000)
    listed = " ".join(map(str, cpus))
    usual = {
        "affected_cpus": listed,
        "related_cpus": listed,
        "scaling_driver": driver,
        "scaling_governor": "ondemand" if steps else "powersave",
        "scaling_setspeed": "<unsupported>",
        "cpuinfo_min_freq": low,
        "cpuinfo_max_freq": high,
        "scaling_min_freq": low,
        "scaling_max_freq": high,
    }
    if steps:
        usual["scaling_available_frequencies"] = " ".join(map(str, steps)) + " "
    folder = write_files(sysfs / CPU / f"cpufreq/policy{cpus[0]}", **usual | files)
    for cpu in cpus:
        (sysfs / CPU / f"cpu{cpu}").mkdir(exist_ok=True)
        (sysfs / CPU / f"cpu{cpu}/cpufreq").symlink_to(f"../cpufreq/{folder.name}")
    return folder


def package(sysfs, number, name=None, rated_w=150, enabled=1):
    """The long-term constraint comes second, so that choosing by number shows."""
    return write_files(
        rapl_zone(sysfs, f"{number:x}", name or f"package-{number}"),
        enabled=enabled,
        constraint_0_name="short_term",
        constraint_0_power_limit_uw=180_000_000,
        constraint_1_name="long_term",
        constraint_1_power_limit_uw=rated_w * 10**6,
        constraint_1_max_power_uw=rated_w * 10**6,
        constraint_1_time_window_us=999_424,
    )


def node(sysfs):
    """Two packages, and a policy for each CPU that this process may use."""
    for number in range(2):
        package(sysfs, number)
    return [policy(sysfs, [cpu]) for cpu in sorted(os.sched_getaffinity(0))]


def number(path):
    return int(Path(path).read_text())


def snapshot(sysfs):
    return {path: path.read_text() for path in sysfs.rglob("*") if path.is_file()}


class Kernel:
    def __init__(self):
        self.ignored = set()  # files or folders whose writes succeed, and do nothing
        self.refused = set()  # those locked by the firmware
        self.ceiling_khz = float("inf")  # of the firmware, or of turbo being off
        self.delay_s = 0  # before a write shows
        self.before_write = lambda path, value: None

    def write(self, path, value):
        path = Path(path)
        self.before_write(path, value)
        if {path, path.parent} & self.refused:
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
        if {path, path.parent} & self.ignored:
            return
        if path.name.startswith("scaling_"):
            value = self._frequency(path, min(value, self.ceiling_khz))
        elif path.name.endswith("power_limit_uw"):
            value = value // 125_000 % 2**15 * 125_000  # 15 bits of 1/8 W
        if self.delay_s:
            threading.Timer(self.delay_s, write_files, [path.parent], {path.name: value}).start()
        else:
            write_files(path.parent, **{path.name: value})

    def _frequency(self, path, khz):
        low, high = (number(path.with_name(f"scaling_{end}_freq")) for end in ("min", "max"))
        if path.name == "scaling_setspeed":
            return min(max(khz, low), high)
        crossed = khz > high if path.name == "scaling_min_freq" else khz < low
        if crossed and not self.delay_s:  # kernels that queue requests accept any order
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL), str(path))
        return khz


@contextmanager
def file_modes_apply():
    """Give up, in this thread, the capabilities with which root passes over file modes."""
    libc = ctypes.CDLL(None)
    header = (ctypes.c_uint32 * 2)(0x20080522, 0)
    sets = (ctypes.c_uint32 * 6)()
    assert libc.capget(header, sets) == 0
    effective = sets[0]
    sets[0] &= ~0b110  # CAP_DAC_OVERRIDE and CAP_DAC_READ_SEARCH
    assert libc.capset(header, sets) == 0
    try:
        yield
    finally:
        sets[0] = effective
        libc.capset(header, sets)
