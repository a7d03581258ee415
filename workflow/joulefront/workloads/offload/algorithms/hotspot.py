"""Heat on a chip: a five-point stencil with a source."""

import numpy as np
from scipy.ndimage import correlate1d

from joulefront.workloads.offload.algorithm import (
    REGISTERS,
    SHAPE,
    WIDE,
    Algorithm,
    Arrays,
    Numbers,
    Optimisations,
    blank,
)
from joulefront.workloads.offload.port import Port

STEPS = 4  # even, so that the result ends where the input was


def inputs(numbers: Numbers, random: np.random.Generator) -> Arrays:
    shape = numbers["rows"], numbers["columns"]
    return {
        "temperature": 40 + 40 * random.random(shape, np.float32),
        "power": random.random(shape, np.float32),
        "next": blank(shape, np.float32),
    }


def oracle(numbers: Numbers, arrays: Arrays) -> Arrays:
    t = arrays["temperature"].astype(np.float64)
    for _ in range(STEPS):
        across, down = (correlate1d(t, [1, -2, 1], axis, mode="nearest") for axis in (1, 0))
        t += 0.2 * across + 0.15 * down + 0.01 * (20 - t) + arrays["power"]
    return {"temperature": t}


def cuda(port: Port) -> None:
    rows, columns = port.numbers["rows"], port.numbers["columns"]
    power, now, next_ = port.arrays("power", "temperature", "next")
    side = 4 if port.optimised else 1
    port.upload("power", "temperature")
    for _ in range(STEPS):
        threads = columns // side, rows // side
        port.launch("step", threads, (32, 8), rows, columns, power, now, next_)
        now, next_ = next_, now
    port.download("temperature")


ALGORITHM = Algorithm(
    sizes=[
        {"rows": rows, "columns": columns, "steps": STEPS}
        for rows, columns in ((36, 140), (512, 512), (2048, 2048), (6144, 6144))
    ],
    kernels={"step": Optimisations(cuda=(WIDE, REGISTERS), openacc=(SHAPE,))},
    inputs=inputs,
    oracle=oracle,
    cuda=cuda,
    streamed_bytes=lambda numbers: 12 * STEPS * numbers["rows"] * numbers["columns"],
)
