"""What the workloads that run on GPUs share: one GPU for each rank, and a result that names it."""

import ctypes
import os
import socket
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from joulefront.native.gpu.device import Device
from joulefront.native.gpu.discovery import NoGpu, visible_uuids
from joulefront.units import counted
from joulefront.workloads.ranks import World, mpi, on_every_rank
from joulefront.workloads.result import Result


def share_out(seen: Sequence[tuple[str, Sequence[str]]]) -> list[str]:
    """A GPU of its own for each rank, from each rank's host and the UUIDs that it can see.

    Indices would not do: Slurm shows every rank its own GPU as number 0.
    """
    chosen: dict[int, str] = {}
    for rank, (host, uuids) in sorted(enumerate(seen), key=lambda item: len(item[1][1])):
        free = [uuid for uuid in uuids if uuid not in chosen.values()]
        if not free:
            rivals = [theirs for _, theirs in seen if set(theirs) & set(uuids)]
            gpus = counted(len(set().union(*rivals)), "GPU")
            raise NoGpu(
                f"{len(rivals)} ranks on {host} would share {gpus}: start one rank for each GPU, "
                "or ask for more GPUs"
            )
        chosen[rank] = free[0]
    return [chosen[rank] for rank in range(len(seen))]


def rank_device(ranks: World) -> Device:
    """Every rank must call it. If one has no GPU to itself, all raise the same error."""
    uuids = on_every_rank(ranks, visible_uuids)
    own = share_out(ranks.allgather((socket.gethostname(), uuids)))[ranks.rank]
    return on_every_rank(ranks, lambda: Device(uuids.index(own)))


@cache
def mpi_takes_device_memory() -> bool:
    """Whether MPI says that it is CUDA-aware. One that is not would crash on a device's address."""
    if "CRAY MPICH" in mpi().Get_library_version():
        return os.environ.get("MPICH_GPU_SUPPORT_ENABLED") == "1"
    # Where mpi4py is linked against the library, its own handle finds the library's names.
    handles = ctypes.CDLL(mpi().__file__), ctypes.CDLL(None)
    queries = (getattr(handle, "MPIX_Query_cuda_support", None) for handle in handles)
    return any(query() == 1 for query in queries if query)


def device_result(
    device: Device,
    verified: bool,
    metrics: Mapping[str, tuple[float, str]],
    details: Mapping[str, Any],
) -> Result:
    """A result that names the device. On the emulator, every metric is null."""
    if device.emulated:
        return Result(verified, {}, {**details, "device": "emulator", **dict.fromkeys(metrics)})
    card = {"device": "gpu", "gpu_name": device.name, "gpu_uuid": device.uuid}
    return Result(verified, dict(metrics), {**details, **card})
