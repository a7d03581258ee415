"""The kinds of sensor. To add one, write a module with SOURCE and `discover`, and list it."""

from joulefront.energy.sensors import powercap
from joulefront.energy.sensors.base import Found, SensorSettings, absent, describe

KINDS = (powercap,)


def discover(settings: SensorSettings) -> list[Found]:
    found = []
    for kind in KINDS:
        try:
            found.append(kind.discover(settings))
        except Exception as error:  # whatever a driver does, the timing must go on
            found.append(absent(kind.SOURCE, describe(error)))
    return found
