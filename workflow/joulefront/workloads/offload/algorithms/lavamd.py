"""Potentials and forces between the particles of neighbouring boxes."""

import math

import numpy as np
from scipy.spatial.distance import cdist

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

PER_BOX = 100


def inputs(numbers: Numbers, random: np.random.Generator) -> Arrays:
    corners = np.indices((numbers["nz"], numbers["ny"], numbers["nx"])).reshape(3, -1).T[:, ::-1]
    particles = random.random((len(corners), PER_BOX, 4))
    particles[..., :3] += corners[:, None]
    return {"particles": particles, "fields": blank(particles.shape, np.float64)}


def oracle(numbers: Numbers, arrays: Arrays) -> Arrays:
    places, charges = arrays["particles"][..., :3], arrays["particles"][..., 3]
    corners, fields = np.floor(places[:, 0]), np.empty_like(arrays["particles"])
    for own, corner, field in zip(places, corners, fields, strict=True):
        near = np.abs(corners - corner).max(axis=1) <= 1
        others = places[near].reshape(-1, 3)
        potentials = np.exp(-cdist(own, others, "sqeuclidean") / 2) * charges[near].ravel()
        field[:, 3] = potentials.sum(axis=1)
        field[:, :3] = field[:, 3:] * own - potentials @ others
    return {"fields": fields}


def cuda(port: Port) -> None:
    boxes = [port.numbers[name] for name in ("nx", "ny", "nz")]
    port.upload("particles")
    port.launch("forces", 128 * math.prod(boxes), 128, *boxes, *port.arrays("particles", "fields"))
    port.download("fields")


ALGORITHM = Algorithm(
    sizes=[
        {"nx": nx, "ny": ny, "nz": nz}
        for nx, ny, nz in ((4, 3, 2), (4, 4, 4), (8, 8, 8), (12, 12, 12))
    ],
    kernels={"forces": Optimisations(cuda=(TILING,), openacc=(SHAPE,))},
    inputs=inputs,
    oracle=oracle,
    cuda=cuda,
)
