"""Open MPI 4 and 5."""

import os

from joulefront.machine.binding import Binding
from joulefront.machine.launchers.base import Mpi, Request

_MISREAD_HWTHREAD_OPTION = ("5.0.0", "5.0.1", "5.0.2")
_ROOT_MAY_RUN = ("OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM")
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


def _mapping(request: Request) -> list[str]:
    layout, bind = request.layout, request.bind
    if request.per_node_goes_unsaid:
        if layout.ranks == 1 and (not bind or bind.width == 1):
            return []
        if bind and bind.width == 1 and not bind.uses_smt:
            return ["--map-by", "core"]
    mapping = f"ppr:{layout.ranks_per_node}:node"
    return ["--map-by", f"{mapping}:PE={bind.width}" if bind else f"{mapping}:OVERSUBSCRIBE"]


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
        arguments = ["-n", str(layout.ranks), *_mapping(request)]
        arguments += ["--bind-to", bind.unit if bind else "none"]
        arguments += ["--use-hwthread-cpus"] * bool(bind and bind.uses_smt)
        if layout.nodes > 1:
            arguments += [word for name in request.variables for word in ("-x", name)]
        is_allowed = request.is_brief and all(os.environ.get(name) == "1" for name in _ROOT_MAY_RUN)
        return arguments + ["--allow-run-as-root"] * (os.geteuid() == 0 and not is_allowed)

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
