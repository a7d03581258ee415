"""Prepare the ranks for a run: memory, kernels, threads and the gauge field."""

import math
import socket
from dataclasses import dataclass
from typing import Any

from joulefront.errors import BadInput
from joulefront.machine.memory import available_bytes
from joulefront.workloads.qcd import gauge
from joulefront.workloads.qcd.backend import Backend
from joulefront.workloads.qcd.cost import LINK_REALS, QUARK_REALS, REAL_BYTES
from joulefront.workloads.qcd.cpu.layout import lane_grid
from joulefront.workloads.qcd.cpu.library import gauge_kernels, quark_kernels
from joulefront.workloads.qcd.cpu.operator import CpuBackend
from joulefront.workloads.qcd.domain import Domain, Natural
from joulefront.workloads.qcd.io.links import read_links
from joulefront.workloads.qcd.lattice import lattice_name
from joulefront.workloads.qcd.settings import Field
from joulefront.workloads.ranks import World, default_threads, on_every_rank

SEED = 1
_NATURAL_LINK_BYTES, _NATURAL_QUARK_BYTES, _TABLE_BYTES = 576, 48, 100


@dataclass
class Stage:
    domain: Domain
    links: Natural
    precision: str
    lanes: int
    details: dict[str, Any]  # what really ran

    def backend(self) -> Backend:
        return CpuBackend(self.domain, self.links, self.precision, self.lanes)


def _check_memory(domain: Domain, precision: str, rhs: int) -> None:
    """A clear refusal is better than the kernel's out-of-memory kill."""
    packed = (LINK_REALS + 3 * QUARK_REALS * rhs) * REAL_BYTES[precision]
    natural = _NATURAL_LINK_BYTES + 3 * _NATURAL_QUARK_BYTES * rhs
    host = socket.gethostname()
    ranks_here = domain.ranks.allgather(host).count(host)
    needed = ranks_here * domain.sites * (packed + natural + _TABLE_BYTES)

    def check() -> None:
        if needed > (available := available_bytes() or math.inf):
            raise BadInput(
                f"lattice {lattice_name(domain.block.lattice)} needs {needed / 2**30:,.1f} GiB on "
                f"{host}, where {available / 2**30:,.1f} GiB are available; use more nodes"
            )

    on_every_rank(domain.ranks, check)


def _load_kernels(domain: Domain, precision: str, rhs: int) -> int:
    """Here a rank with no compiler stops all; later it would leave the others waiting."""
    ranks, real_bytes = domain.ranks, REAL_BYTES[precision]
    widths = ranks.allgather(on_every_rank(ranks, lambda: gauge_kernels()["vector_bytes"]()))
    vector_bytes = min(widths)  # unlike CPUs must still agree on the layout of their messages
    lanes = math.prod(lane_grid(domain.block, vector_bytes // real_bytes))
    on_every_rank(ranks, lambda: [quark_kernels(real_bytes, lanes, count) for count in {1, rhs}])
    return lanes


def prepare(ranks: World, field: Field, precision: str, rhs: int, threads: int | None) -> Stage:
    threads = threads or default_threads(ranks)
    domain = Domain.divide(field.lattice, ranks)
    _check_memory(domain, precision, rhs)
    lanes = _load_kernels(domain, precision, rhs)
    threads = min(ranks.allgather(gauge_kernels()["use_threads"](threads)))
    links = read_links(field.header, domain) if field.header else gauge.random_links(domain, SEED)
    details = {
        "lattice": lattice_name(field.lattice),
        "gauge": str(field.header.path) if field.header else "random",
        "precision": precision,
        "device": "cpu",
        "ranks": ranks.size,
        "rank_grid": lattice_name(domain.block.grid),
        "threads": threads,
        "lanes": lanes,
    }
    return Stage(domain, links, precision, lanes, details)
