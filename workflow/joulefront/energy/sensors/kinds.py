"""Every kind of sensor, and the search for them.

Reference: rules, Energy sensors

Each entry gives a source, what it measures, and the shortest region that it measures well.

- `powercap`: the RAPL counters of processors (`package`) and memory (`dram`), 0.05 s.
- `perf`: the same counters, where powercap cannot be read.
- `amd_energy`: AMD processors, also through the zenergy driver, 0.05 s.
- `cray`: an HPE Cray node and its parts, 2 s.
- `acpi`: a server's power meter, or the modules of NVIDIA Grace, 10 of its updates.
- `occ`: an IBM POWER node, 2.5 s.
- `ipmi`: the node, through ipmitool, FreeIPMI or ipmiutil, 10 s.
- `nvml`: NVIDIA GPUs, 5 to 10 s.
- `amdgpu`: AMD GPUs, 2.5 s.
- `battery`: an unplugged laptop, 20 s, or 600 s if it reports only its charge.
- `sacct`: Slurm's energy of a job step, 300 s.
- `meter` and `trace`: your meter's command and its log, 10 readings.

The boundaries `core`, `uncore`, `psys` and `apu` overlap others, and are in no total.

Only the GPUs in `CUDA_VISIBLE_DEVICES` are read, or for AMD those in `ROCR_VISIBLE_DEVICES` and
`HIP_VISIBLE_DEVICES`. To choose by index among unlike NVIDIA cards, set
`CUDA_DEVICE_ORDER=PCI_BUS_ID`. A GH200's counter covers its whole module, and is used only if the
job has all the node's modules. On other superchips, only the GPU's power is read.
"""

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
