"""Random fields in natural order, and the streams that keep all random numbers apart.

They depend on a site's place in the whole lattice alone, and never on ranks or threads.
"""

from joulefront.workloads.qcd.cpu.library import host_kernels
from joulefront.workloads.qcd.domain import Domain, Natural

# Each pseudofermion field has a stream of its own, from the last one upwards.
LINKS, QUARKS, MOMENTA, SOURCES, PSEUDOFERMIONS = 0, 1, 2, 2**16, 2**24


def uniform(domain: Domain, count: int, seed: int, stream: int) -> Natural:
    """`count` (an even number of) complex numbers a site, each part uniform in (-1, 1)."""
    field = domain.zeros(count)
    host_kernels()["noise"](domain.sites, domain.site_numbers(), count // 2, stream, seed, field)
    return field


def random_links(domain: Domain, seed: int) -> Natural:
    links = uniform(domain, 36, seed, LINKS).reshape(*domain.widths[::-1], 4, 3, 3)
    host_kernels()["reunitarise"](4 * domain.sites, links)
    return links


def random_quarks(domain: Domain, rhs: int, seed: int) -> Natural:
    numbers = uniform(domain, 4 * rhs, seed, QUARKS).reshape(*domain.widths[::-1], rhs, 4)
    return numbers[..., :3].copy()
