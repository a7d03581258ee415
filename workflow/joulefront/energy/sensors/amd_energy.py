"""AMD's socket counters through its amd_energy driver. They have 64 bits, and do not wrap."""

from functools import partial

from joulefront.energy.sensors.base import Found, Probe, SensorSettings, absent, read_integer, tried
from joulefront.energy.sensors.hwmon import access_fix, chips, labelled
from joulefront.energy.sensors.powercap import rapl_channel

SOURCE = "amd_energy"


def discover(settings: SensorSettings) -> Found:
    probes = [
        Probe(rapl_channel(SOURCE, label, "package", 1e-6), partial(read_integer, path))
        for chip in chips(settings.sysfs, SOURCE)
        for label, path in labelled(chip, "energy", r"Esocket\d+").items()
    ]
    if not probes:
        return absent(SOURCE, "no amd_energy chip in hwmon")
    return tried(SOURCE, probes, access_fix(SOURCE))
