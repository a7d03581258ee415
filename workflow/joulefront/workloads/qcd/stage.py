"""Prepare the ranks for a run: memory, threads, back ends and the gauge field."""

import time
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

from joulefront.workloads.qcd import noise
from joulefront.workloads.qcd.backend import Backend, GaugeBackend
from joulefront.workloads.qcd.cost import (
    ARITHMETIC_BYTES,
    FIELD_REALS,
    QUARK_BYTES,
    REAL_BYTES,
)
from joulefront.workloads.qcd.cpu.gauge import CpuGauge
from joulefront.workloads.qcd.cpu.half import CpuHalfBackend
from joulefront.workloads.qcd.cpu.library import host_kernels
from joulefront.workloads.qcd.cpu.operator import (
    GIVENS_REALS,
    ROTATION_REALS,
    CpuBackend,
    choose_link_reals,
)
from joulefront.workloads.qcd.domain import Domain, Natural
from joulefront.workloads.qcd.io.headers import Header
from joulefront.workloads.qcd.io.links import check_plaquette, read_links
from joulefront.workloads.qcd.lattice import Extents, lattice_name
from joulefront.workloads.qcd.observables import loop_means
from joulefront.workloads.qcd.solvers import LEAST_HALF_MASS
from joulefront.workloads.ranks import World, chosen_threads, on_every_rank, require_memory
from joulefront.workloads.result import Metrics, Result

SEED = 1
_TABLE_BYTES = 200


def site_bytes(precisions: set[str], quarks: int, link_fields: int = 0) -> int:
    """The memory of a site, with so many quark fields of one parity in each precision."""
    packed = sum(
        8 * ROTATION_REALS * REAL_BYTES[precision] + QUARK_BYTES[precision] // 2 * quarks
        for precision in precisions
    )
    return packed + (1 + link_fields) * FIELD_REALS * REAL_BYTES["double"] + _TABLE_BYTES


class Stage:
    """The CPU's back ends, and how their work is timed. Every rank must make the same calls."""

    has_phases = True

    def __init__(self, ranks: World, lattice: Extents, threads: int | None, needs: int) -> None:
        """`needs` is the memory of one site in bytes, as `site_bytes` gives it."""
        threads = chosen_threads(ranks, threads)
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

    @cached_property
    def link_reals(self) -> int:
        return choose_link_reals(self.domain, self.details["threads"])

    def inner_precision(self, mass: float, rhs: int) -> str:
        """That of a mixed solve's iterations.

        Links that stay in cache gain nothing by 16 bits. Several right-hand sides gain less than
        one, so they can afford fewer extra iterations.
        """
        least_mass = LEAST_HALF_MASS * (1 if rhs == 1 else 3)
        is_worth_it = mass >= least_mass and self.link_reals != GIVENS_REALS
        return "half" if is_worth_it else "single"

    def operator(self, precision: str) -> Backend:
        """A new back end, with no links yet."""
        most_lanes = self._vector_bytes // ARITHMETIC_BYTES[precision]
        backend = (
            CpuHalfBackend(self.domain, most_lanes)
            if precision == "half"
            else CpuBackend(self.domain, precision, most_lanes, self.link_reals)
        )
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

    def clock(self) -> float:
        """Seconds, once all work that was asked for is done."""
        return time.perf_counter()

    def rehearse(self, work: Callable[[], object]) -> None:
        """Do the work once, if its first time is slower on this device."""

    def repeats(self, usual: int, work: Callable[[], object], size: int = 1) -> int:
        """How often to do the work by default. `work` may be tried, and does it `size` times."""
        return usual

    def result(self, verified: bool, metrics: Metrics, details: Mapping[str, Any]) -> Result:
        return Result(verified, metrics, details)
