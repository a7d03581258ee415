"""The power of a node that does nothing."""

import time

from joulefront.energy.account import Energy, account
from joulefront.energy.marks import WHOLE_LAUNCH, Region
from joulefront.energy.sampler import Sampler
from joulefront.energy.sensors.base import OK

IDLE = "idle"
LONGEST_S = 12.0  # a sensor that needs more is flagged as too slow, and not waited for


def measure_idle(sampler: Sampler, seconds: float) -> list[Energy]:
    """Wait for `seconds`, or as long as the sensors need. Without a sensor, do not wait.

    All rows have the same `time_s`; a total of them over that time is the idle power.
    """
    working = {status.source for status in sampler.statuses if status.state == OK}
    needs = [channel.shortest_s for channel in sampler.channels if channel.source in working]
    if not needs:
        return []
    sampler.begin()
    start = time.time()
    time.sleep(max([seconds, *(1.02 * need for need in needs if need <= LONGEST_S)]))
    interval = ((start, time.time()),)
    # Nothing of ours ran, so all CPU time was other work's.
    regions = [Region(WHOLE_LAUNCH, interval, 0.0), Region(IDLE, interval, 0.0)]
    return [row for row in account(sampler.end(), regions) if row.region == IDLE]
