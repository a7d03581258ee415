"""An external meter, read by the user's own command."""

import math
import re

from joulefront.energy.sensors.base import Discovery, SensorSettings, unusable
from joulefront.energy.sensors.command import PowerCommand
from joulefront.errors import BadInput
from joulefront.units import parse_power

SOURCE = "meter"
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d{1,2}(?!\d))")  # 1,234 might be either, and is refused


def printed_watts(output: str) -> float:
    """The last line, as `231.5`, `231,5 W` or `0.23 kW`."""
    line = output.strip().rpartition("\n")[2]
    try:
        watts = parse_power(_DECIMAL_COMMA.sub(".", line))
    except BadInput:
        watts = math.nan
    if not watts > 0 or len(re.findall(r"[\d.,]+(?:[eE][-+]?\d+)?", line)) > 1:
        raise ValueError(f"the meter command printed {line[:40]!r}, not watts above 0")
    return watts


def discover(settings: SensorSettings) -> Discovery:
    if not settings.meter_command:
        return unusable(SOURCE, "no meter command is configured")
    command = PowerCommand(settings.meter_command, printed_watts)
    return command.as_sensor(SOURCE, settings.meter_boundary, "")
