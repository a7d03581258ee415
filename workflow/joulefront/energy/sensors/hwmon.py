"""Finding hwmon chips by name and their inputs by label: the numbers change between boots."""

import re
from pathlib import Path

from joulefront.energy.sensors.base import Discovery, Probe, text_or_empty, tried


def chips(sysfs: Path, *names: str) -> list[Path]:
    """The folders with the attributes of these chips. Older drivers keep them under `device`."""
    found = []
    for folder in sorted((sysfs / "class/hwmon").glob("hwmon*")):
        places = (folder, folder / "device")
        if any(text_or_empty(place / "name") in names for place in places):
            found += [p for p in places if any(p.glob("power[0-9]*")) or any(p.glob("energy*"))][:1]
    return found


def labelled(chip: Path, kind: str, pattern: str) -> dict[str, Path]:
    """The `power` or `energy` inputs whose label matches, by label."""
    labels = {path: text_or_empty(path) for path in sorted(chip.glob(f"{kind}[0-9]*_label"))}
    return {
        label: path.with_name(path.name.replace("_label", "_input"))
        for path, label in labels.items()
        if re.fullmatch(pattern, label)
    }


def tried_chips(source: str, chip_name: str, probes: list[Probe], if_none: str = "") -> Discovery:
    """As `tried`, with the udev rule that would make the chips of this name readable."""
    fix = (
        f'echo \'ACTION=="add", SUBSYSTEM=="hwmon", ATTR{{name}}=="{chip_name}", '
        f'RUN+="/bin/chmod -R a+r /sys%p"\' > /etc/udev/rules.d/70-{chip_name}.rules'
        " && udevadm trigger --action=add --subsystem-match=hwmon"
    )
    return tried(source, probes, fix, if_none or f"no {chip_name} chip in hwmon")
