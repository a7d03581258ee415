"""Choose between the CPU's back ends and the GPU's."""

from joulefront.workloads.qcd.lattice import Extents
from joulefront.workloads.qcd.stage import Stage
from joulefront.workloads.ranks import World


def open_stage(
    device: str, ranks: World, lattice: Extents, threads: int | None, needs: int
) -> Stage:
    """The GPU's modules are imported only when they are needed."""
    if device == "cpu":
        return Stage(ranks, lattice, threads, needs)
    from joulefront.workloads.qcd.gpu.stage import GpuStage

    return GpuStage(ranks, lattice, threads, needs)
