"""RAPL counters of Intel and AMD processors, through the powercap class."""

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from joulefront.energy.channel import COUNTER, Channel
from joulefront.energy.sensors.base import (
    Discovery,
    Probe,
    SensorSettings,
    failing,
    positive_or_none,
    read_integer,
    text_or_empty,
    tried,
    unusable,
)

SOURCE = "powercap"
_ZONE = re.compile(r"intel-rapl(-mmio)?:[0-9a-f]+(:[0-9a-f]+)?")
_PACKAGE = re.compile(r"package-(\d+)(?:-die-(\d+))?")
_DIE = re.compile(r"-die-\d+")
_FIX = (
    'echo \'ACTION=="add", SUBSYSTEM=="powercap", RUN+="/bin/chmod a+r /sys%p/energy_uj"\''
    " > /etc/udev/rules.d/70-rapl.rules && chmod a+r /sys/class/powercap/*/energy_uj"
)


@dataclass(frozen=True)
class Zone:
    name: str  # `package-0`, `package-0/dram`, `psys`
    boundary: str
    folder: Path

    @property
    def package(self) -> str:
        """The name without its die, which the zones of one socket's dies share."""
        return _DIE.sub("", self.name)


def rapl_channel(
    source: str,
    name: str,
    boundary: str,
    unit: float,
    wraps_at: int | None = None,
    may_mirror: str | None = None,
) -> Channel:
    """A RAPL counter's channel, whether it is read through powercap, perf or amd_energy."""
    return Channel(
        source,
        name,
        boundary,
        COUNTER,
        unit,
        max_w=10_000.0 if boundary == "psys" else 1500.0,
        update_s=0.001,
        interval_s=0.1,
        shortest_s=0.05,
        wraps_at=wraps_at,
        may_mirror=may_mirror,
    )


def _is_readable(zone: Zone) -> bool:
    return text_or_empty(zone.folder / "energy_uj").isdecimal()


def zones(sysfs: Path) -> list[Zone]:
    """Each RAPL domain once. Domains are told apart by name, since their numbers vary."""
    root = sysfs / "class/powercap"
    # A child is listed beside its parent and inside it.
    listed = [*root.glob("intel-rapl*:*/intel-rapl*:*"), *root.glob("intel-rapl*:*")]
    folders = {folder.name: folder for folder in listed if _ZONE.fullmatch(folder.name)}
    found: dict[str, Zone] = {}
    for key in sorted(folders, key=lambda key: ("mmio" in key, key)):
        name = own = text_or_empty(folders[key] / "name") or key
        if key.count(":") == 2:
            parent = key.rpartition(":")[0]
            name = f"{text_or_empty(root / parent / 'name') or parent}/{own}"
        zone = Zone(name, "package" if _PACKAGE.fullmatch(own) else own, folders[key])
        if name not in found or (not _is_readable(found[name]) and _is_readable(zone)):
            found[name] = zone
    return list(found.values())


def _probe(zone: Zone, found: list[Zone]) -> Probe:
    # Not die 0: the dies of a second socket may be numbered from 4.
    first_die = next(other for other in found if other.package == zone.package)
    wraps_at = positive_or_none(zone.folder / "max_energy_range_uj")
    may_mirror = None if first_die is zone else first_die.name
    channel = rapl_channel(SOURCE, zone.name, zone.boundary, 1e-6, wraps_at, may_mirror)
    return Probe(channel, partial(read_integer, str(zone.folder / "energy_uj")))


def _missing(name: str, boundary: str) -> Probe:
    return failing(rapl_channel(SOURCE, name, boundary, 1e-6), f"there is no RAPL zone for {name}")


def package_of(sysfs: Path, cpu: int) -> str:
    """The id of the CPU's socket, or nothing if Linux does not tell."""
    return text_or_empty(sysfs / f"devices/system/cpu/cpu{cpu}/topology/physical_package_id")


def socket_ids(sysfs: Path) -> set[str]:
    ids = sysfs.glob("devices/system/cpu/cpu[0-9]*/topology/physical_package_id")
    return set(filter(None, map(text_or_empty, ids)))


def _missing_parts(found: list[Zone], sysfs: Path) -> list[Probe]:
    """A failing probe for each socket with no zone, so that no partial sum counts as whole."""
    packages = [match for zone in found if (match := _PACKAGE.fullmatch(zone.name))]
    seen = {match[1] for match in packages}
    sockets = socket_ids(sysfs)
    lacking = sorted(sockets - seen) if len(seen) < len(sockets) else []
    probes = [_missing(f"package-{socket}", "package") for socket in lacking]
    drams = [zone.name for zone in found if zone.boundary == "dram"]
    with_dram = {match[1] for name in drams if (match := _PACKAGE.match(name))}
    if with_dram:
        without = sorted({*seen, *lacking} - with_dram)
        probes += [_missing(f"package-{socket}/dram", "dram") for socket in without]
    return probes


def discover(settings: SensorSettings) -> Discovery:
    found = zones(settings.sysfs)
    if not found:
        reason = f"no RAPL zones in {settings.sysfs}/class/powercap; virtual machines have none"
        return unusable(SOURCE, reason, "modprobe intel_rapl_msr")
    probes = [_probe(zone, found) for zone in found]
    return tried(SOURCE, [*probes, *_missing_parts(found, settings.sysfs)], _FIX)


def long_term_constraint(zone: Zone) -> str | None:
    """The start of its files' names, such as `constraint_0`. AMD processors have none."""
    names = zone.folder.glob("constraint_*_name")
    return next(
        (n.name.removesuffix("_name") for n in names if text_or_empty(n) == "long_term"), None
    )


def package_tdp_w(sysfs: Path) -> float | None:
    """The rated power of one socket. The limit in force is no guide: it may be thousands of W."""
    sockets: dict[str, float] = {}
    for zone in zones(sysfs):
        if zone.boundary == "package" and (constraint := long_term_constraint(zone)):
            rated_uw = positive_or_none(zone.folder / f"{constraint}_max_power_uw")
            if rated_uw and rated_uw <= 1e9:
                sockets[zone.package] = sockets.get(zone.package, 0.0) + rated_uw / 1e6
    return next(iter(sockets.values()), None)
