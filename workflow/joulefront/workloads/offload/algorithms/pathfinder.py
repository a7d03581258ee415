"""The cheapest path down a grid of tolls, one step straight or diagonal at a time."""

import numpy as np
from scipy.ndimage import minimum_filter1d

from joulefront.native.gpu.kernel import blocks_for
from joulefront.workloads.offload.algorithm import (
    SHAPE,
    TILING,
    Algorithm,
    Arrays,
    Numbers,
    Optimisations,
    blank,
)
from joulefront.workloads.offload.port import Port


def inputs(numbers: Numbers, random: np.random.Generator) -> Arrays:
    rows, columns = numbers["rows"], numbers["columns"]
    return {
        "tolls": random.integers(0, 10, (rows, columns), np.int32),
        "costs": np.zeros(columns, np.int32),
        "next": blank(columns, np.int32),
    }


def oracle(numbers: Numbers, arrays: Arrays) -> Arrays:
    costs = arrays["costs"]
    for tolls in arrays["tolls"]:
        costs = tolls + minimum_filter1d(costs, 3, mode="nearest")
    return {"costs": costs}


def cuda(port: Port) -> None:
    rows, columns = port.numbers["rows"], port.numbers["columns"]
    tolls, now, next_ = port.arrays("tolls", "costs", "next")
    port.upload("tolls", "costs")
    for y in range(0, rows, 16 if port.optimised else 1):
        if port.optimised:
            threads, height = 256 * blocks_for(columns, 256 - 2 * 16), min(16, rows - y)
            port.launch("descend", threads, 256, columns, height, tolls[y:], now, next_)
        else:
            port.launch("descend", columns, 256, columns, tolls[y], now, next_)
        now, next_ = next_, now
    port.download("costs", source=now)


ALGORITHM = Algorithm(
    # The rows are even, so that OpenACC's result ends where the input was.
    sizes=[
        {"rows": rows, "columns": columns}
        for rows, columns in ((38, 500), (96, 2**14), (96, 2**17), (96, 2**20))
    ],
    kernels={"descend": Optimisations(cuda=(TILING,), openacc=(SHAPE,))},
    inputs=inputs,
    oracle=oracle,
    cuda=cuda,
)
