"""Every kind of sensor, and the search for them."""

import threading
import time
from dataclasses import replace
from importlib import import_module

from joulefront.energy.sensors.base import OK, Discovery, SensorSettings, describe, unusable

# Each is a module here with a `discover(settings) -> Discovery`, and the source of its energies.
KINDS = (
    "powercap",
    "perf",
    "amd_energy",
    "cray",
    "acpi",
    "occ",
    "ipmi",
    "nvml",
    "amdgpu",
    "battery",
    "meter",
)
_MODULES = {kind: import_module(f"{__package__}.{kind}") for kind in KINDS}
PATIENCE_S = 20.0  # a sleeping NVIDIA driver takes seconds to start


def discover(settings: SensorSettings) -> list[Discovery]:
    """Look for all kinds at once. A kind whose driver fails or hangs counts as absent."""
    silent = f"the driver did not answer in {PATIENCE_S:g} s"
    found = {kind: unusable(kind, silent) for kind in KINDS}

    def search(kind: str) -> None:
        try:
            found[kind] = _MODULES[kind].discover(settings)
        except Exception as error:
            found[kind] = unusable(kind, describe(error))

    threads = [threading.Thread(target=search, args=(kind,), daemon=True) for kind in KINDS]
    deadline = time.monotonic() + PATIENCE_S
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))
    if found["powercap"].status.state == OK:  # the same counters need not be read twice
        found["perf"] = replace(found["perf"], probes=())
    return list(found.values())
