"""Breadth-first search from node 0 of a random directed graph, one frontier at a time."""

import itertools

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import shortest_path

from joulefront.workloads.offload.algorithm import (
    COALESCING,
    SHAPE,
    TILING,
    WIDE,
    Algorithm,
    Arrays,
    Numbers,
    Optimisations,
)
from joulefront.workloads.offload.port import Port


def inputs(numbers: Numbers, random: np.random.Generator) -> Arrays:
    n = numbers["nodes"]
    starts = np.cumsum(np.r_[0, random.integers(1, 12, n)], dtype=np.int32)
    is_source = (np.arange(n) == 0).astype(np.uint8)
    return {
        "starts": starts,
        "targets": random.integers(0, n, starts[-1], np.int32),
        "levels": is_source.astype(np.int32) - 1,
        "frontier": is_source,
        "seen": is_source,
        "found": np.zeros(n, np.uint8),
        "more": np.zeros(1, np.int32),
    }


def oracle(numbers: Numbers, arrays: Arrays) -> Arrays:
    n, targets = numbers["nodes"], arrays["targets"]
    graph = csr_array((np.ones(len(targets)), targets, arrays["starts"]), (n, n), copy=True)
    steps = shortest_path(graph, "D", unweighted=True, indices=0)
    return {"levels": np.nan_to_num(steps, posinf=-1).astype(np.int32)}


def cuda(port: Port) -> None:
    n = port.numbers["nodes"]
    graph = port.arrays("starts", "targets")
    frontier, seen, found, levels, more = port.arrays("frontier", "seen", "found", "levels", "more")
    threads = n // 4 if port.optimised else n
    port.upload("starts", "targets", "levels", "frontier", "seen", "found")
    for level in itertools.count(1):
        port.upload("more")
        port.launch("expand", threads, 256, n, level, *graph, frontier, seen, found, levels)
        port.launch("update", threads, 256, n, found, frontier, seen, more)
        if not port.download("more")[0]:
            break
    port.download("levels")


ALGORITHM = Algorithm(
    sizes=[{"nodes": n} for n in (2500, 2**15, 2**18, 2**21)],
    kernels={
        "expand": Optimisations(cuda=(TILING, COALESCING), openacc=(SHAPE,)),
        "update": Optimisations(cuda=(WIDE,), openacc=(WIDE, SHAPE)),
    },
    inputs=inputs,
    oracle=oracle,
    cuda=cuda,
)
