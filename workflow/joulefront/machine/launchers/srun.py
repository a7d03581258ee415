"""Slurm's srun, which starts any library."""

import re
from collections.abc import Iterator

from joulefront.machine.binding import Binding
from joulefront.machine.launchers.base import Mpi, Request


def release(version: str) -> tuple[int, ...]:
    """(23, 11) for `23.11.4`. An unknown version comes before all others."""
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def _clocks(request: Request) -> Iterator[str]:
    if mhz := request.clocks.get("cpu_mhz"):
        khz = round(mhz * 1000)
        yield f"--cpu-freq={khz}" + (f"-{khz}:{request.governor}" if request.governor else "")
    if mhz := request.clocks.get("gpu_mhz"):
        # From 23.02 the memory's clock has no default, and NVML refuses a request without one.
        yield f"--gpu-freq={round(mhz)},memory=high"


def _binding(binding: Binding) -> list[str]:
    in_order = "--distribution=block:block"  # else Slurm deals the ranks out over the sockets
    if binding.uses_smt:
        return [in_order, "--cpu-bind=threads"]
    return [in_order, "--threads-per-core=1", "--cpu-bind=cores"]


class Srun(Mpi):
    family = "srun"
    labelling = ("--label",)
    banner = r"^(?:\x1b\[[0-9;]*m)*slurm\S* (\d+\.\d+\S*)"
    local_rank = "$SLURM_LOCALID"
    is_step = True
    clocks = ("cpu_mhz", "gpu_mhz")

    @property
    def locks_gpu_clocks(self) -> bool:
        return release(self.version) >= (26, 5)

    @staticmethod
    def arguments(request: Request) -> list[str]:
        layout, bind = request.layout, request.bind
        cpus = bind.width if bind else layout.threads
        return [
            *[f"--nodes={layout.nodes}"] * (not request.is_brief),
            f"--ntasks={layout.ranks}",
            *[f"--ntasks-per-node={layout.ranks_per_node}"] * (not request.per_node_goes_unsaid),
            "--overcommit" if request.crowded else f"--cpus-per-task={cpus}",
            *(_binding(bind) if bind else ["--cpu-bind=none"]),
            "--mem=0",  # else a step gets memory only for the CPUs that it asks for
            "--kill-on-bad-exit=1",
            *_clocks(request),
        ]

    def can_bind(self, binding: Binding) -> bool:
        return True
