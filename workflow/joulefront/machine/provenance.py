"""What a reader of a result needs to know about where it was measured."""

import os
import platform
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from joulefront import __version__, secrets

_SETTINGS = {
    "governor": "devices/system/cpu/cpu0/cpufreq/scaling_governor",
    "clock_driver": "devices/system/cpu/cpu0/cpufreq/scaling_driver",
    "lowest_khz": "devices/system/cpu/cpu0/cpufreq/scaling_min_freq",
    "highest_khz": "devices/system/cpu/cpu0/cpufreq/scaling_max_freq",
    "boost": "devices/system/cpu/cpufreq/boost",
    "no_turbo": "devices/system/cpu/intel_pstate/no_turbo",
    "smt": "devices/system/cpu/smt/control",
    "huge_pages": "kernel/mm/transparent_hugepage/enabled",
}
# Only variables that tune a run: results get published, and the rest can hold secrets.
_TUNING = ("OMP_", "GOMP_", "KMP_", "OMPI_MCA_", "MPICH_", "MPIR_CVAR_", "I_MPI_", "UCX_", "FI_")
_NAMED = ("LOADEDMODULES", "LD_PRELOAD", "SLURM_JOB_ID", "CUDA_VISIBLE_DEVICES")


def system_settings(sysfs: Path) -> dict[str, str]:
    settings = {}
    for name, relative in _SETTINGS.items():
        with suppress(OSError):
            settings[name] = (sysfs / relative).read_text().strip()
    return settings


def provenance(sysfs: Path) -> dict[str, str]:
    facts = {
        "host": platform.node(),
        "system": platform.platform(),
        "joulefront": __version__,
        "python": platform.python_version(),
        "numpy": metadata.version("numpy"),
        "load_average": f"{os.getloadavg()[0]:.2f}",
    }
    facts |= system_settings(sysfs)
    for name, value in sorted(os.environ.items()):
        # The runner sets the thread count of each case.
        if name.startswith(_TUNING + _NAMED) and name != "OMP_NUM_THREADS":
            facts |= {} if secrets.is_secret_name(name) else {name: secrets.masked(value)}
    return facts
