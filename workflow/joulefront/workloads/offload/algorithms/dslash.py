"""The staggered Dirac operator, from the even sites to the odd ones and back."""

import numpy as np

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
from joulefront.workloads.qcd.cost import HOP
from joulefront.workloads.qcd.domain import coordinates
from joulefront.workloads.qcd.lattice import EVEN, ODD
from joulefront.workloads.qcd.twin import hop_at, reunitarised


def _sites(numbers: Numbers) -> int:
    """Of one parity."""
    return numbers["n"] ** 3 * numbers["nt"] // 2


def inputs(numbers: Numbers, random: np.random.Generator) -> Arrays:
    sites = _sites(numbers)
    rows = random.uniform(-1, 1, (sites, 2, 4, 2, 6)).view(complex)
    return {
        "links": np.ascontiguousarray(reunitarised(rows)[..., :2, :]),
        "even": random.uniform(-1, 1, (sites, 6)).view(complex),
        "odd": blank((sites, 3), complex),
    }


def oracle(numbers: Numbers, arrays: Arrays) -> Arrays:
    lattice = (*[numbers["n"]] * 3, numbers["nt"])
    points = coordinates(lattice)
    even, odd = (points.sum(axis=0) % 2 == parity for parity in (EVEN, ODD))
    links, psi = np.empty((len(even), 4, 3, 3), complex), np.zeros((len(even), 1, 3), complex)
    links[even], links[odd] = reunitarised(arrays["links"]).swapaxes(0, 1)
    psi[even, 0] = arrays["even"]
    fields = links.reshape(*lattice[::-1], 4, 3, 3), psi.reshape(*lattice[::-1], 1, 3)
    for sites in (odd, even):
        psi[sites] = hop_at(*fields, points[:, sites], (0, 0, 0, 0), numbers["nt"])
    return {"even": psi[even, 0]}


def cuda(port: Port) -> None:
    n, nt = port.numbers["n"], port.numbers["nt"]
    links, even, odd = port.arrays("links", "even", "odd")
    port.upload("links", "even")
    port.launch("hop", n**3 * nt // 2, 128, n, nt, ODD, links, even, odd)
    port.launch("hop", n**3 * nt // 2, 128, n, nt, EVEN, links, odd, even)
    port.download("even")


ALGORITHM = Algorithm(
    sizes=[{"n": n, "nt": nt} for n, nt in ((6, 4), (8, 16), (16, 16), (24, 48))],
    kernels={"hop": Optimisations(cuda=(COALESCING,), openacc=(COALESCING, SHAPE))},
    inputs=inputs,
    oracle=oracle,
    cuda=cuda,
    records=("links", "even"),
    streamed_bytes=lambda numbers: 2 * _sites(numbers) * HOP.bytes("double", 1),
)
