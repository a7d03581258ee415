"""Gauge fields and noise in natural order: making, smearing and measuring them."""

import math

import numpy as np

from joulefront.workloads.qcd.cpu.library import gauge_kernels
from joulefront.workloads.qcd.domain import Domain, Natural, column, coordinates, site_index

_LINK_STREAM, _QUARK_STREAM = 0, 1


def noise(domain: Domain, count: int, seed: int, stream: int) -> Natural:
    """`count` (an even number of) complex numbers a site, each part uniform in (-1, 1).

    They depend on the site's place in the whole lattice alone, and never on ranks or threads.
    """
    sites = site_index(coordinates(domain.widths) + column(domain.corner), domain.block.lattice)
    field = domain.zeros(count)
    gauge_kernels()["noise"](len(sites), sites, count // 2, stream, seed, field)
    return field


def random_links(domain: Domain, seed: int) -> Natural:
    links = noise(domain, 36, seed, _LINK_STREAM).reshape(*domain.widths[::-1], 4, 3, 3)
    gauge_kernels()["reunitarise"](4 * domain.sites, links)
    return links


def random_quarks(domain: Domain, rhs: int, seed: int) -> Natural:
    numbers = noise(domain, 4 * rhs, seed, _QUARK_STREAM).reshape(*domain.widths[::-1], rhs, 4)
    return np.ascontiguousarray(numbers[..., :3])


def _box(domain: Domain) -> np.ndarray:
    return np.array([domain.block.extents, domain.margins], np.int64)


def plaquette(domain: Domain, links: Natural) -> float:
    """The mean of Re tr / 3 over the whole lattice."""
    means = np.empty(math.prod(domain.block.extents))
    gauge_kernels()["plaquettes"](_box(domain), links, means)
    return domain.ranks.allreduce(float(means.mean())) / domain.ranks.size


def stout(domain: Domain, links: Natural, rho: float) -> Natural:
    smeared = np.zeros_like(links)
    gauge_kernels()["stout"](_box(domain), links, rho, smeared)
    return domain.fill_margins(smeared)
