"""The on-chip controller of IBM POWER. Its `system` input covers all the others."""

from functools import partial

from joulefront.energy.channel import power_channel
from joulefront.energy.sensors.base import Discovery, Probe, SensorSettings, read_integer, unusable
from joulefront.energy.sensors.hwmon import chips, labelled, tried_chips

SOURCE = "occ"


def discover(settings: SensorSettings) -> Discovery:
    for chip in chips(settings.sysfs, "occ", "ibmpowernv"):
        # Only the master controller has it.
        for path in labelled(chip, "power", r"(?i)(\d+_)?system").values():
            channel = power_channel(SOURCE, "system", "node", 1e-6, update_s=0.25)
            probe = Probe(channel, partial(read_integer, path), SOURCE)
            return tried_chips(SOURCE, "occ", [probe])
    return unusable(SOURCE, "no POWER controller in hwmon")
