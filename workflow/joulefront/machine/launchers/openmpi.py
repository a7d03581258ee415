"""Open MPI 4, 5 and 6."""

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
# Version 6 calls it bruck-k-fanout, and gives it a radix. Its number is the same in all versions.
_BRUCK = {"tuned_allgather_algorithm": "2", "tuned_allgather_algorithm_tree_fanout": "2"}
_TUNED = "3"  # among the components to which han can pass a call
# These outrank tuned where they are installed, or where a site turns them on. Raising tuned instead
# would also put it above the component that copies a GPU's buffers for it.
_RIVALS = ("acoll", "adapt", "fca", "hcoll", "portals4", "sm", "ucc", "xhc")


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
        """The algorithms are those of the component tuned, so the call must reach that.

        From version 5, han takes the calls across nodes. It is told to pass on just this one.
        """
        settings = {"tuned_use_dynamic_rules": "1", f"tuned_{call}_algorithm": name}
        if (call, name) == ("allgather", "bruck"):
            settings |= _BRUCK
        if self.version.startswith("4."):  # there, a site's file of rules overrules the name
            settings["tuned_dynamic_rules_filename"] = ""
        settings[f"han_{call}_dynamic_global_communicator_module"] = _TUNED
        settings["han_use_dynamic_file_rules"] = "0"
        settings |= {f"{rival}_priority": "0" for rival in _RIVALS}
        return {f"OMPI_MCA_coll_{key}": value for key, value in settings.items()}

    def eager_limits(self, size: int, nodes: int) -> dict[str, str]:
        """Where UCX is in use, it also carries the messages within a node."""
        transports = ["vader", "sm", *["tcp"] * (nodes > 1)]
        names = [*(f"OMPI_MCA_btl_{each}_eager_limit" for each in transports), "UCX_RNDV_THRESH"]
        return dict.fromkeys(names, str(size))
