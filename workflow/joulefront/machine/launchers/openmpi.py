"""Open MPI 4 and 5."""

import os

from joulefront.machine.binding import Binding
from joulefront.machine.launchers.base import Mpi, Request

_MISREAD_HWTHREAD_OPTION = ("5.0.0", "5.0.1", "5.0.2")
_ALGORITHMS = {
    "allreduce": "basic_linear nonoverlapping recursive_doubling ring rabenseifner",
    "reduce": "linear pipeline binary binomial rabenseifner",
    "bcast": "basic_linear pipeline binomial knomial scatter_allgather",
    "barrier": "linear recursive_doubling bruck tree",
    "allgather": "linear bruck recursive_doubling ring",
    "alltoall": "linear pairwise modified_bruck linear_sync",
    "gather": "basic_linear binomial linear_sync",
    "scatter": "basic_linear binomial",
}


class OpenMpi(Mpi):
    family = "openmpi"
    labelling = ("--tag-output",)
    banner = r"\((?:Open MPI|OpenRTE|PRRTE)\) (\S+)"
    local_rank = "$OMPI_COMM_WORLD_LOCAL_RANK"
    srun_plugin = "pmix"
    algorithms = _ALGORITHMS

    @staticmethod
    def arguments(request: Request) -> list[str]:
        layout, bind = request.layout, request.bind
        mapping = f"ppr:{layout.ranks_per_node}:node"
        arguments = ["-n", str(layout.ranks)]
        if bind:
            arguments += ["--map-by", f"{mapping}:PE={bind.width}", "--bind-to", bind.unit]
            arguments += ["--use-hwthread-cpus"] * bind.uses_smt
        else:
            arguments += ["--map-by", f"{mapping}:OVERSUBSCRIBE", "--bind-to", "none"]
        if layout.nodes > 1:
            arguments += [word for name in request.variables for word in ("-x", name)]
        return arguments + ["--allow-run-as-root"] * (os.geteuid() == 0)

    def can_bind(self, binding: Binding) -> bool:
        """Version 5 refuses to start a rank that it would bind to two sockets."""
        is_misread = binding.uses_smt and self.version in _MISREAD_HWTHREAD_OPTION
        return not (binding.straddles_sockets or is_misread)

    def algorithm(self, call: str, name: str) -> dict[str, str]:
        rules = {"OMPI_MCA_coll_tuned_use_dynamic_rules": "1"}
        return rules | {f"OMPI_MCA_coll_tuned_{call}_algorithm": name}

    def eager_limits(self, size: int, nodes: int) -> dict[str, str]:
        """Where UCX is in use, it also carries the messages within a node."""
        transports = ["vader", "sm", *["tcp"] * (nodes > 1)]
        names = [*(f"OMPI_MCA_btl_{each}_eager_limit" for each in transports), "UCX_RNDV_THRESH"]
        return dict.fromkeys(names, str(size))
