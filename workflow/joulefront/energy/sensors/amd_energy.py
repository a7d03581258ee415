"""AMD's socket counters through its amd_energy driver. They have 64 bits, and do not wrap."""

from functools import partial

from joulefront.energy.sensors.base import Discovery, Probe, SensorSettings, read_integer
from joulefront.energy.sensors.hwmon import chips, labelled, tried_chips
from joulefront.energy.sensors.powercap import rapl_channel

SOURCE = "amd_energy"


def discover(settings: SensorSettings) -> Discovery:
    probes = [
        Probe(rapl_channel(SOURCE, label, "package", 1e-6), partial(read_integer, path))
        for chip in chips(settings.sysfs, SOURCE)
        for label, path in labelled(chip, "energy", r"Esocket\d+").items()
    ]
    return tried_chips(SOURCE, SOURCE, probes)
