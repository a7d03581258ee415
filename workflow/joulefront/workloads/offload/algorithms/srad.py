"""Speckle-reducing anisotropic diffusion of an image, with a speckle scale that falls each step."""

import numpy as np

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

STEPS = 2  # even, so that the result ends where the input was


def inputs(numbers: Numbers, random: np.random.Generator) -> Arrays:
    shape = numbers["rows"], numbers["columns"]
    return {
        "image": np.exp(random.random(shape, np.float32)),
        "conductance": blank(shape, np.float32),
        "next": blank(shape, np.float32),
    }


def oracle(numbers: Numbers, arrays: Arrays) -> Arrays:
    image = arrays["image"].astype(np.float64)
    for step in range(STEPS):
        q0_squared = 0.08 / (1 + step)
        padded = np.pad(image, 1, mode="edge")
        sides = padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]
        north, south, west, east = (side - image for side in sides)
        gradient = (north**2 + south**2 + west**2 + east**2) / image**2
        laplacian = (north + south + west + east) / image
        q_squared = (gradient / 2 - laplacian**2 / 16) / (1 + laplacian / 4) ** 2
        c = np.clip(1 / (1 + (q_squared - q0_squared) / (q0_squared * (1 + q0_squared))), 0, 1)
        beyond = np.pad(c, (0, 1), mode="edge")
        image += (c * (north + west) + beyond[1:, :-1] * south + beyond[:-1, 1:] * east) / 8
    return {"image": image}


def cuda(port: Port) -> None:
    rows, columns = port.numbers["rows"], port.numbers["columns"]
    image, c, next_ = port.arrays("image", "conductance", "next")
    side = 4 if port.optimised else 1
    threads = columns // side, rows // side
    port.upload("image")
    for step in range(STEPS):
        port.launch("coefficient", threads, (32, 8), rows, columns, 0.08 / (1 + step), image, c)
        port.launch("update", threads, (32, 8), rows, columns, image, c, next_)
        image, next_ = next_, image
    port.download("image")


ALGORITHM = Algorithm(
    sizes=[
        {"rows": rows, "columns": columns, "steps": STEPS}
        for rows, columns in ((36, 140), (512, 512), (2048, 2048), (6144, 6144))
    ],
    kernels=dict.fromkeys(
        ("coefficient", "update"), Optimisations(cuda=(WIDE, REGISTERS), openacc=(SHAPE,))
    ),
    inputs=inputs,
    oracle=oracle,
    cuda=cuda,
    streamed_bytes=lambda numbers: (8 + 12) * STEPS * numbers["rows"] * numbers["columns"],
)
