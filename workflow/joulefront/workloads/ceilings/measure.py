"""Measure the ceilings that were asked for, on one team of threads."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from joulefront.energy.marks import region
from joulefront.errors import BadInput
from joulefront.machine.memory import available_bytes
from joulefront.machine.topology import last_level_cache_bytes
from joulefront.workloads.ceilings import bandwidth, fma, memory, team
from joulefront.workloads.result import Result

KERNELS = ("bandwidth", "fma", "transfer", "all")
DEVICES = ("cpu", "gpu")


def check_choice(kernel: str, device: str) -> None:
    if (kernel, device) == ("transfer", "cpu"):
        raise BadInput("transfers go between the host and a GPU: choose the device gpu")


def ceilings(kernel: str, threads: int) -> Result:
    """Measure the CPU's ceilings."""
    with team.started(threads) as started:
        steps: list[Callable[[], Result]] = []
        if kernel != "fma":
            cache_bytes = last_level_cache_bytes(started.cpus, Path("/sys"))
            size_bytes = memory.working_set_bytes(cache_bytes, available_bytes())
            steps.append(partial(bandwidth.measure, bandwidth.Streams(started.threads, size_bytes)))
        if kernel != "bandwidth":
            steps.append(partial(fma.measure, fma.Chains(started.threads)))
        with region():
            parts = [step() for step in steps]
    return Result(
        all(part.verified for part in parts),
        {name: metric for part in parts for name, metric in part.metrics.items()},
        {"ranks": 1, "threads": started.threads}
        | {name: detail for part in parts for name, detail in part.details.items()},
    )
