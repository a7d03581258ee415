"""Nearest neighbours: the distance of every point from one query point."""

import numpy as np
from scipy.spatial.distance import cdist

from joulefront.workloads.offload.algorithm import (
    COALESCING,
    SHAPE,
    WIDE,
    Algorithm,
    Arrays,
    Numbers,
    Optimisations,
    blank,
)
from joulefront.workloads.offload.port import Port


def inputs(numbers: Numbers, random: np.random.Generator) -> Arrays:
    n = numbers["points"]
    return {"points": 180 * random.random((n, 2), np.float32), "distances": blank(n, np.float32)}


def oracle(numbers: Numbers, arrays: Arrays) -> Arrays:
    return {"distances": cdist([[30, 90]], arrays["points"])[0]}


def cuda(port: Port) -> None:
    n = port.numbers["points"]
    port.upload("points")
    threads = n // 4 if port.optimised else n
    port.launch("distances", threads, 256, n, *port.arrays("points", "distances"))
    port.download("distances")


ALGORITHM = Algorithm(
    sizes=[{"points": n} for n in (1100, 2**18, 2**22, 3 * 2**24)],
    kernels={"distances": Optimisations(cuda=(COALESCING, WIDE), openacc=(COALESCING, SHAPE))},
    inputs=inputs,
    oracle=oracle,
    cuda=cuda,
    records=("points",),
    streamed_bytes=lambda numbers: 12 * numbers["points"],
)
