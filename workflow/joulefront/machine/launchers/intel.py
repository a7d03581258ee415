"""Intel MPI."""

from joulefront.machine.binding import Binding
from joulefront.machine.launchers.base import Mpi, Request

# It has numbers for its algorithms, and no names.
_ALGORITHMS = {
    "allreduce": "1 2 3 5 8 9",
    "reduce": "1 2 5 7",
    "bcast": "1 2 3 7 8",
    "barrier": "1 2 5",
    "allgather": "1 2 3 4",
    "alltoall": "1 2 3 4",
    "gather": "1 3",
    "scatter": "1 3",
}
_BETWEEN_NODES = {"reduce": "3", "barrier": "3", "gather": "2", "scatter": "2"}


def _pinning(binding: Binding) -> dict[str, str]:
    """Masks are exact, but long to paste, and fit only one kind of node."""
    if binding.is_default:
        return {
            "PIN_DOMAIN": f"{binding.width}:compact",
            "PIN_CELL": "core",
            "PIN_ORDER": "compact",
        }
    masks = (sum(1 << cpu for cpu in cpus) for cpus in binding.cpus)
    return {"PIN_DOMAIN": f"[{','.join(map(hex, masks))}]"}


class IntelMpi(Mpi):
    family = "intel"
    labelling = ("-prepend-rank",)
    banner = r"Intel\(R\) MPI Library.*?Version (\S+(?: Update \d+)?)"
    local_rank = "$MPI_LOCALRANKID"
    algorithms = _ALGORITHMS
    algorithms_between_nodes = _BETWEEN_NODES

    @staticmethod
    def arguments(request: Request) -> list[str]:
        layout = request.layout
        settings = _pinning(request.bind) if request.bind else {"PIN": "0"}
        settings["JOB_RESPECT_PROCESS_PLACEMENT"] = "0"  # else Slurm's tasks overrule -ppn
        named = [
            word for key, value in settings.items() for word in ("-genv", f"I_MPI_{key}", value)
        ]
        return [*named, "-n", str(layout.ranks), "-ppn", str(layout.ranks_per_node)]

    def can_bind(self, binding: Binding) -> bool:
        return True

    def algorithm(self, call: str, name: str) -> dict[str, str]:
        return {f"I_MPI_ADJUST_{call.upper()}": name}

    def eager_limits(self, size: int, nodes: int) -> dict[str, str]:
        """Intel MPI has no eager limit for shared memory, so one node gets no variable."""
        names = ["FI_OFI_RXM_BUFFER_SIZE", "FI_TCP_MAX_SAVED_SIZE", "UCX_RNDV_THRESH"]
        return dict.fromkeys(names * (nodes > 1), str(size))
