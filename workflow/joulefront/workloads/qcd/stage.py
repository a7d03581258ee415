"""Prepare the ranks for a run: memory, threads, back ends and the gauge field."""

from functools import cached_property
from typing import Any

from joulefront.workloads.qcd import noise
from joulefront.workloads.qcd.backend import Backend, GaugeBackend
from joulefront.workloads.qcd.cost import FIELD_REALS, QUARK_REALS, REAL_BYTES
from joulefront.workloads.qcd.cpu.gauge import CpuGauge
from joulefront.workloads.qcd.cpu.library import host_kernels
from joulefront.workloads.qcd.cpu.operator import CpuBackend
from joulefront.workloads.qcd.domain import Domain, Natural
from joulefront.workloads.qcd.io.headers import Header
from joulefront.workloads.qcd.io.links import check_plaquette, read_links
from joulefront.workloads.qcd.lattice import Extents, lattice_name
from joulefront.workloads.qcd.observables import loop_means
from joulefront.workloads.ranks import World, default_threads, on_every_rank, require_memory

SEED = 1
_TABLE_BYTES = 200


def site_bytes(precisions: set[str], quarks: int, link_fields: int = 0) -> int:
    """The memory of a site, with so many quark fields of one parity in each precision."""
    packed = (8 * Stage.link_reals + QUARK_REALS // 2 * quarks) * sum(
        map(REAL_BYTES.__getitem__, precisions)
    )
    return packed + (1 + link_fields) * FIELD_REALS * REAL_BYTES["double"] + _TABLE_BYTES


class Stage:
    """The only place that knows which back ends there are. Every rank must make the same calls."""

    link_reals = CpuBackend.link_reals

    def __init__(self, ranks: World, lattice: Extents, threads: int | None, needs: int) -> None:
        """`needs` is from `site_bytes`."""
        threads = threads or default_threads(ranks)
        self.domain = domain = Domain.divide(lattice, ranks)
        require_memory(
            ranks, domain.sites * needs, f"lattice {lattice_name(lattice)}", "use more nodes"
        )
        # Unlike CPUs must still agree on the layout of their messages.
        widths = ranks.allgather(on_every_rank(ranks, lambda: host_kernels()["vector_bytes"]()))
        self._vector_bytes: int = min(widths)
        self.details: dict[str, Any] = {  # what really ran
            "lattice": lattice_name(lattice),
            "device": "cpu",
            "ranks": ranks.size,
            "rank_grid": lattice_name(domain.block.grid),
            "threads": min(ranks.allgather(host_kernels()["use_threads"](threads))),
        }

    def operator(self, precision: str) -> Backend:
        """A new back end, with no links yet."""
        backend = CpuBackend(self.domain, precision, self._vector_bytes // REAL_BYTES[precision])
        self.details["lanes"] = backend.layout.lanes
        return backend

    @cached_property
    def gauge(self) -> GaugeBackend:
        return CpuGauge(self.domain, self._vector_bytes // REAL_BYTES["double"])

    def links(self, header: Header | None, seed: int = SEED, as_stored: bool = False) -> Natural:
        """A file's links, checked, or else random ones."""
        self.details["gauge"] = str(header.path) if header else "random"
        if not header:
            return noise.random_links(self.domain, seed)
        if header.lattice_is_assumed:
            self.details["warning"] = "the file names no lattice; one of equal extents is assumed"
        links = read_links(header, self.domain, as_stored)
        if header.plaquette is not None:
            check_plaquette(header, loop_means(self.gauge, self.gauge.upload(links))["plaquette"])
        return links
