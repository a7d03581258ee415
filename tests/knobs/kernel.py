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
TOP = "cpuinfo_max_freq"
_SHOWING = threading.Lock()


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
        constraint_0_power_limit_uw=rated_w * 1_200_000,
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
    """As Linux 6.12: a clock limit is one request among several, and shows the tightest."""

    def __init__(self):
        self.ignored = set()  # files or folders whose writes succeed, and do nothing
        self.refused = set()  # those locked by the firmware
        self.delay_s = 0  # before a write shows
        self.is_old = False  # before 5.4, limits that cross are refused
        self.before_write = lambda path, value: None
        self.requests = {}  # of users, by file
        self.others = {}  # of the thermal code, the firmware or the driver, by file
        self.clamped = set()  # RAPL zones that may take the clock below the one asked for
        self.short_term_off = set()

    def write(self, path, value):
        path = Path(path)
        self.before_write(path, value)
        if {path, path.parent} & self.refused:
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
        if {path, path.parent} & self.ignored:
            return
        if path.name.startswith("scaling_"):
            self._request(path, value)
            return
        if path.name.endswith("power_limit_uw"):
            value = value // 125_000 % 2**15 * 125_000  # 15 bits of 1/8 W
        elif path.name == "enabled":
            (self.clamped.add if value else self.clamped.discard)(path.parent)
            (self.short_term_off.discard if value else self.short_term_off.add)(path.parent)
        write_files(path.parent, **{path.name: value})

    def limit(self, path, khz):
        """Make a request that is not a user's. None withdraws it."""
        self._take_requests(path.parent)
        self.others[path] = khz
        self._show(path.parent)

    def _take_requests(self, folder):
        """What a new tree shows is what its users asked for. At the top, that is nothing."""
        for name in ("scaling_min_freq", "scaling_max_freq", "scaling_setspeed"):
            if (text := (folder / name).read_text().strip()).isdecimal():
                is_top = name == "scaling_max_freq" and int(text) == number(folder / TOP)
                self.requests.setdefault(folder / name, 2**31 - 1 if is_top else int(text))

    def _request(self, path, khz):
        self._take_requests(path.parent)
        low, high = (number(path.with_name(f"scaling_{end}_freq")) for end in ("min", "max"))
        crossed = {"scaling_min_freq": khz > high, "scaling_max_freq": khz < low}
        if self.is_old and crossed.get(path.name):
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL), str(path))
        self.requests[path] = khz
        if self.delay_s:
            threading.Timer(self.delay_s, self._show, [path.parent]).start()
        else:
            self._show(path.parent)

    def _show(self, folder):
        def asked(name):
            return filter(None, (each.get(folder / name) for each in (self.requests, self.others)))

        with _SHOWING:
            high = min([number(folder / TOP), *asked("scaling_max_freq")])
            low = min(max([number(folder / "cpuinfo_min_freq"), *asked("scaling_min_freq")]), high)
            write_files(folder, scaling_min_freq=low, scaling_max_freq=high)
            for speed in asked("scaling_setspeed"):
                write_files(folder, scaling_setspeed=min(max(speed, low), high))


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
