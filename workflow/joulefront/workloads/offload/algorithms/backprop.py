"""One training step of a network with a wide input layer, 16 hidden units and one output."""

import math

import numpy as np
from scipy.special import expit

from joulefront.workloads.offload.algorithm import (
    COALESCING,
    SHAPE,
    TILING,
    WIDE,
    Algorithm,
    Arrays,
    Numbers,
    Optimisations,
    blank,
)
from joulefront.workloads.offload.port import Port

HIDDEN = 16


def inputs(numbers: Numbers, random: np.random.Generator) -> Arrays:
    n = numbers["units"]
    scale = 4 / math.sqrt(n)  # so that no sigmoid saturates, which would hide a wrong sum
    return {
        "x": random.random(n, np.float32),
        "weights": scale * (random.random((n, HIDDEN), np.float32) - 0.5),
        "changes": 0.01 * (random.random((n, HIDDEN), np.float32) - 0.5),
        "to_output": random.random(HIDDEN, np.float32) - 0.5,
        "sums": blank((numbers["parts"], HIDDEN), np.float32),
        "delta": blank(HIDDEN, np.float32),
    }


def oracle(numbers: Numbers, arrays: Arrays) -> Arrays:
    x, weights, to_output = (arrays[name].astype(float) for name in ("x", "weights", "to_output"))
    hidden = expit(x @ weights)
    output = expit(hidden @ to_output)
    slope = (output - 0.1) * output * (1 - output) * to_output * hidden * (1 - hidden)
    changes = 0.3 * (arrays["changes"] - np.outer(x, slope))
    return {"weights": weights + changes, "changes": changes}


def cuda(port: Port) -> None:
    n, parts, to_output = port.numbers["units"], port.numbers["parts"], port.inputs["to_output"]
    x, weights, changes, sums, delta = port.arrays("x", "weights", "changes", "sums", "delta")
    port.upload("x", "weights", "changes")
    shape = ((256 * parts,), (256,)) if port.optimised else ((HIDDEN, parts), (HIDDEN, 16))
    port.launch("forward", *shape, n, parts, x, weights, sums)
    hidden = expit(np.einsum("pj->j", port.download("sums"), dtype=float))
    output = expit(hidden @ to_output)
    error = output * (1 - output) * (0.1 - output)
    port.inputs["delta"][:] = hidden * (1 - hidden) * to_output * error
    port.upload("delta")
    threads = n * HIDDEN // (4 if port.optimised else 1)
    port.launch("adjust", threads, 256, n, x, delta, weights, changes)
    port.download("weights")
    port.download("changes")


ALGORITHM = Algorithm(
    sizes=[
        {"units": units, "parts": parts}
        for units, parts in ((1500, 7), (2**15, 256), (2**18, 2048), (2**21, 4096))
    ],
    kernels={
        "forward": Optimisations(cuda=(WIDE, TILING), openacc=(COALESCING, SHAPE)),
        "adjust": Optimisations(cuda=(WIDE,), openacc=(SHAPE,)),
    },
    inputs=inputs,
    oracle=oracle,
    cuda=cuda,
)
