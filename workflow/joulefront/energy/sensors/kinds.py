"""Every kind of sensor, and the search for them."""

import threading
import time
from dataclasses import replace
from types import ModuleType

from joulefront.energy.sensors import (
    acpi,
    amd_energy,
    amdgpu,
    battery,
    cray,
    ipmi,
    meter,
    nvml,
    occ,
    perf,
    powercap,
)
from joulefront.energy.sensors.base import OK, Found, SensorSettings, absent, describe

KINDS = (powercap, perf, amd_energy, cray, acpi, occ, ipmi, nvml, amdgpu, battery, meter)
PATIENCE_S = 20.0  # a sleeping NVIDIA driver takes seconds to start


def discover(settings: SensorSettings) -> list[Found]:
    """Whatever a driver does, even never to answer, the timing must go on."""
    silent = f"the driver did not answer in {PATIENCE_S:g} s"
    found = {kind: absent(kind.SOURCE, silent) for kind in KINDS}

    def search(kind: ModuleType) -> None:
        try:
            found[kind] = kind.discover(settings)
        except Exception as error:
            found[kind] = absent(kind.SOURCE, describe(error))

    threads = [threading.Thread(target=search, args=(kind,), daemon=True) for kind in KINDS]
    deadline = time.monotonic() + PATIENCE_S
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))
    if found[powercap].status.state == OK:  # the same counters need not be read twice
        found[perf] = replace(found[perf], probes=())
    return list(found.values())
