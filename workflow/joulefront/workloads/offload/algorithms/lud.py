"""LU decomposition in tiles, without pivoting."""

import math

import numpy as np
from scipy.linalg import lu_factor

from joulefront.workloads.offload.algorithm import (
    COALESCING,
    REGISTERS,
    SHAPE,
    TILING,
    Algorithm,
    Arrays,
    Numbers,
    Optimisations,
)
from joulefront.workloads.offload.port import Port

TILE = 32


def inputs(numbers: Numbers, random: np.random.Generator) -> Arrays:
    """The diagonal is heavy enough to need no pivoting, and light enough for L to matter."""
    n = numbers["order"]
    matrix = random.uniform(-1, 1, (n, n)) + 3 * math.sqrt(n) * np.eye(n)
    return {"matrix": matrix.astype(np.float32)}


def oracle(numbers: Numbers, arrays: Arrays) -> Arrays:
    return {"matrix": lu_factor(arrays["matrix"].astype(np.float64))[0]}


def cuda(port: Port) -> None:
    n, (matrix,) = port.numbers["order"], port.arrays("matrix")
    rows_each = 4 if port.optimised else 1
    port.upload("matrix")
    for done in range(0, n, TILE):
        port.launch("diagonal", TILE, TILE, n, done, matrix)
        if rest := n - done - TILE:
            port.launch("perimeter", 2 * rest, TILE, n, done, matrix)
            port.launch("internal", (rest, rest // rows_each), (TILE, 8), n, done, matrix)
    port.download("matrix")


ALGORITHM = Algorithm(
    sizes=[{"order": n} for n in (96, 256, 1024, 2048)],
    kernels={
        "diagonal": Optimisations(cuda=(TILING,), openacc=(COALESCING, SHAPE)),
        "perimeter": Optimisations(cuda=(TILING, COALESCING), openacc=(SHAPE,)),
        "internal": Optimisations(cuda=(TILING, REGISTERS), openacc=(REGISTERS, SHAPE)),
    },
    inputs=inputs,
    oracle=oracle,
    cuda=cuda,
)
