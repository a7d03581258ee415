"""Slurm's srun, which starts any library."""

from joulefront.machine.binding import Binding
from joulefront.machine.launchers.base import Mpi, Request

# For each knob: its option, and how many of its unit make a MHz.
_CLOCKS = {"cpu_mhz": ("--cpu-freq", 1000), "gpu_mhz": ("--gpu-freq", 1)}


def _binding(binding: Binding) -> list[str]:
    in_order = "--distribution=block:block"  # else Slurm deals the ranks out over the sockets
    if binding.uses_smt:
        return [in_order, "--cpu-bind=threads"]
    return [in_order, "--threads-per-core=1", "--cpu-bind=cores"]


class Srun(Mpi):
    family = "srun"
    labelling = ("--label",)
    banner = r"^slurm\S* (\S+)"
    local_rank = "$SLURM_LOCALID"
    is_step = True
    clocks = tuple(_CLOCKS)

    @staticmethod
    def arguments(request: Request) -> list[str]:
        layout, bind = request.layout, request.bind
        cpus = bind.width if bind else layout.threads
        arguments = [
            *[f"--nodes={layout.nodes}"] * (not request.is_brief),
            f"--ntasks={layout.ranks}",
            *[f"--ntasks-per-node={layout.ranks_per_node}"] * (not request.per_node_goes_unsaid),
            "--overcommit" if request.crowded else f"--cpus-per-task={cpus}",
            *(_binding(bind) if bind else ["--cpu-bind=none"]),
            "--mem=0",  # else a step gets memory only for the CPUs that it asks for
            "--kill-on-bad-exit=1",
        ]
        for name, mhz in request.clocks.items():
            option, per_mhz = _CLOCKS[name]
            arguments.append(f"{option}={round(mhz * per_mhz)}")
        return arguments

    def can_bind(self, binding: Binding) -> bool:
        return True
