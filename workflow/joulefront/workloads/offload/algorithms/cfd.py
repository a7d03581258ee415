"""The Euler equations by finite volumes on an unstructured mesh, with three Runge-Kutta stages."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from joulefront.workloads.offload.algorithm import (
    COALESCING,
    SHAPE,
    Algorithm,
    Arrays,
    Numbers,
    Optimisations,
    blank,
)
from joulefront.workloads.offload.port import Port

STEPS = 2
GAMMA = 1.4
FAR_STATE = np.array([1.4, 1.2, 0.3, -0.2, 3.1])  # density, momentum, energy
WALL, FAR_FIELD = -1, -2
_SHUFFLED_CELLS = 64  # a mesh generator's numbering is local, but not regular
_PLANE = np.array([[2, 2, 1], [-2, 1, 2]]) / 3  # tilted, so that normals have three components


def mesh(width: int, height: int, random: np.random.Generator) -> Arrays:
    """Irregular quadrilaterals between a wall and the far field."""
    n = width * height
    y, x = np.mgrid[: height + 1, : width + 1]
    points = x + 1j * y + random.uniform(-0.25, 0.25, (*x.shape, 2)) @ [1, 1j]
    ring = [points[:-1, :-1], points[:-1, 1:], points[1:, 1:], points[1:, :-1]]
    corners = np.stack(ring, axis=-1).reshape(n, 4)
    outwards = -1j * (np.roll(corners, -1, axis=1) - corners)
    diagonals = corners[:, 2:] - corners[:, :2]
    order = np.argsort(np.arange(n) // _SHUFFLED_CELLS + random.random(n))
    names = np.pad(np.argsort(order).reshape(height, width), 1, constant_values=FAR_FIELD)
    names[0] = WALL
    around = [names[:-2, 1:-1], names[1:-1, 2:], names[2:, 1:-1], names[1:-1, :-2]]
    return {
        "neighbours": np.stack(around, axis=-1).reshape(n, 4)[order].astype(np.int32),
        "normals": (np.stack([outwards.real, outwards.imag], -1) @ _PLANE)[order].astype("f4"),
        "volumes": ((diagonals[:, 0].conj() * diagonals[:, 1]).imag / 2)[order].astype("f4"),
    }


def inputs(numbers: Numbers, random: np.random.Generator) -> Arrays:
    n = numbers["width"] * numbers["height"]
    return {
        **mesh(numbers["width"], numbers["height"], random),
        "disturbance": 0.2 * (random.random((n, 5), np.float32) - 0.5),
        "factors": blank(n, np.float32),
        **{name: blank((n, 5), np.float32) for name in ("state", "stage", "fluxes")},
    }


def _described(u: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Each cell's pressure, fastest wave, and flux tensor [variable][axis]."""
    velocity = u[:, 1:4] / u[:, :1]
    speed = np.linalg.norm(velocity, axis=1)
    pressure = (GAMMA - 1) * (u[:, 4] - u[:, 0] * speed**2 / 2)
    tensor = u[:, :, None] * velocity[:, None, :]
    tensor[:, 1:4] += pressure[:, None, None] * np.eye(3)
    tensor[:, 4] += pressure[:, None] * velocity
    return pressure, speed + np.sqrt(GAMMA * pressure / u[:, 0]), tensor


def _inflow(u: NDArray[Any], neighbours: NDArray[Any], normals: NDArray[Any]) -> NDArray[Any]:
    n, total = len(u), np.zeros_like(u)
    extended = np.vstack([u, FAR_STATE, FAR_STATE])  # the two negative neighbours index these
    pressure, wave, tensor = _described(extended)
    for other, normal in zip(neighbours.T, normals.swapaxes(0, 1).astype(float), strict=True):
        damping = np.maximum(wave[:n], wave[other]) * np.linalg.norm(normal, axis=1)
        out = np.einsum("nvk,nk->nv", tensor[:n] + tensor[other], normal)
        out -= damping[:, None] * (extended[other] - u)
        wall = other == WALL
        out[wall] = np.pad(2 * pressure[:n][wall, None] * normal[wall], ((0, 0), (1, 1)))
        total -= out / 2
    return total


def oracle(numbers: Numbers, arrays: Arrays) -> Arrays:
    u = FAR_STATE * (1 + arrays["disturbance"].astype(float))
    for _ in range(STEPS):
        factor = 0.25 / (np.sqrt(arrays["volumes"].astype(float)) * _described(u)[1])[:, None]
        start = u
        for share in (1 / 3, 1 / 2, 1):
            u = start + share * factor * _inflow(u, arrays["neighbours"], arrays["normals"])
    return {"state": u}


def cuda(port: Port) -> None:
    n = port.numbers["width"] * port.numbers["height"]
    faces, (volumes,) = port.arrays("neighbours", "normals"), port.arrays("volumes")
    u, stage, factors, fluxes = port.arrays("state", "stage", "factors", "fluxes")
    port.upload("neighbours", "normals", "volumes", "disturbance")
    port.launch("initialise", n, 128, n, *port.arrays("disturbance"), u)
    for _ in range(STEPS):
        port.launch("step_factor", n, 128, n, volumes, u, factors)
        for share, in_, out in ((1 / 3, u, stage), (1 / 2, stage, stage), (1.0, stage, u)):
            port.launch("flux", n, 128, n, *faces, in_, fluxes)
            port.launch("time_step", n, 128, n, share, factors, fluxes, u, out)
    port.download("state")


ALGORITHM = Algorithm(
    sizes=[
        {"width": width, "height": height, "steps": STEPS}
        for width, height in ((23, 17), (128, 128), (512, 256), (1024, 1024))
    ],
    kernels=dict.fromkeys(
        ("initialise", "step_factor", "flux", "time_step"),
        Optimisations(cuda=(COALESCING,), openacc=(COALESCING, SHAPE)),
    ),
    inputs=inputs,
    oracle=oracle,
    cuda=cuda,
    records=("neighbours", "normals", "disturbance", "state"),
)
