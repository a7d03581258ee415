"""Collectives on device buffers give the right data. One rank tries NCCL's calls without MPI."""

from gpu_checks import workload

_NCCL = "collectives --device gpu --library nccl"

STEPS = [
    workload("collectives, NCCL, 1 rank", _NCCL, 20, uses_nccl=True),
    workload("collectives, NCCL", _NCCL, 30, ranks=2, uses_nccl=True),
    workload("collectives, MPI", "collectives --device gpu", 20, ranks=2),
]
