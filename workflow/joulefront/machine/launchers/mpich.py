"""MPICH and its relatives, such as MVAPICH, under the Hydra launcher."""

from joulefront.machine.binding import Binding
from joulefront.machine.launchers.base import Mpi, Request

_PACK_BUFFER_BYTES = 2**14
_ALGORITHMS = {
    "allreduce": "smp recursive_doubling reduce_scatter_allgather tree recexch",
    "reduce": "binomial reduce_scatter_gather",
    "bcast": "binomial scatter_recursive_doubling_allgather scatter_ring_allgather",
    "barrier": "smp recexch nb",
    "allgather": "brucks recursive_doubling ring",
    "alltoall": "brucks pairwise scattered",
    "gather": "binomial nb",
    "scatter": "binomial nb",
}
_BETWEEN_NODES = {"reduce": "smp", "bcast": "smp"}


class Mpich(Mpi):
    family = "mpich"
    labelling = ("-prepend-rank",)
    banner = r"HYDRA build details:\s+Version:\s+(\S+)"
    local_rank = "$MPI_LOCALRANKID"
    srun_plugin = "pmi2"
    algorithms = _ALGORITHMS
    algorithms_between_nodes = _BETWEEN_NODES

    @staticmethod
    def arguments(request: Request) -> list[str]:
        layout, bind = request.layout, request.bind
        binding = f"{bind.unit}:{bind.width}" if bind else "none"
        per_node = [] if request.per_node_goes_unsaid else ["-ppn", str(layout.ranks_per_node)]
        return ["-n", str(layout.ranks), *per_node, "-bind-to", binding]

    def can_bind(self, binding: Binding) -> bool:
        return True

    def algorithm(self, call: str, name: str) -> dict[str, str]:
        """The first variable stops MPICH's device layer from choosing its own algorithm."""
        prefix = f"MPIR_CVAR_{call.upper()}"
        return {f"{prefix}_DEVICE_COLLECTIVE": "0", f"{prefix}_INTRA_ALGORITHM": name}

    def eager_limits(self, size: int, nodes: int) -> dict[str, str]:
        names = ["SHM_POSIX_IQUEUE_CELL_SIZE", "IPC_CMA_P2P_THRESHOLD"]
        names += ["OFI_EAGER_THRESHOLD"] * (nodes > 1)
        names += ["PACK_BUFFER_SIZE"] * (size > _PACK_BUFFER_BYTES)  # it aborts unless a cell fits
        variables = [*(f"MPIR_CVAR_CH4_{name}" for name in names), "UCX_RNDV_THRESH"]
        return dict.fromkeys(variables, str(size))
