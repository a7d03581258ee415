"""The kernels again in plain NumPy, as their formulas read. Forces are slopes of these."""

from collections.abc import Sequence
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from joulefront.workloads.qcd.backend import Quarks, Scalars
from joulefront.workloads.qcd.domain import Indices, Natural, column, coordinates, site_index
from joulefront.workloads.qcd.lattice import TIME, Extents


def dagger(u: Natural) -> Natural:
    return np.conj(u).swapaxes(-1, -2)


def reunitarised(rows: Natural) -> Natural:
    """Gram-Schmidt on the first two rows; the third is conj(row 0 x row 1)."""

    def unit(row: Natural) -> Natural:
        return np.asarray(row / np.sqrt(np.vecdot(row, row).real)[..., None])

    first, second = unit(rows[..., 0, :]), rows[..., 1, :]
    second = unit(second - np.vecdot(first, second)[..., None] * first)
    return np.stack([first, second, np.conj(np.cross(first, second))], axis=-2)


def philox(counter: NDArray[np.uint64], key: tuple[int, int]) -> NDArray[np.uint64]:
    """Philox4x32-10 on counters [4][...] of 32 bits each."""
    a, b, c, d = counter
    for step in range(10):
        key0, key1 = (key[0] + step * 0x9E3779B9) % 2**32, (key[1] + step * 0xBB67AE85) % 2**32
        p, q = 0xD2511F53 * a, 0xCD9E8D57 * c
        a, b, c, d = q >> 32 ^ b ^ key0, q % 2**32, p >> 32 ^ d ^ key1, p % 2**32
    return np.stack([a, b, c, d])


def hop_at(u: Natural, psi: Natural, points: Indices, corner: Extents, nt: int) -> Natural:
    """D psi at `points` [mu][n] of arrays whose first site lies at `corner` of the lattice."""
    widths = u.shape[3::-1]
    u, psi = u.reshape(-1, 4, 3, 3), psi.reshape(-1, *psi.shape[4:])
    x, here = points + column(corner), site_index(points, widths)
    total = np.zeros_like(psi[here])
    for mu, step in enumerate(np.eye(4, dtype=np.int64)[:, :, None]):
        up, down = site_index(points + step, widths), site_index(points - step, widths)
        forward = np.einsum("nab,nkb->nka", u[here, mu], psi[up])
        backward = np.einsum("nab,nkb->nka", dagger(u[down, mu]), psi[down])
        if mu == TIME:
            forward[x[TIME] == nt - 1] *= -1
            backward[x[TIME] == 0] *= -1
        eta = (-1) ** x[:mu].sum(axis=0)
        total += eta[:, None, None] * (forward - backward) / 2
    return total


def _at(field: Natural, mu: int, step: int) -> Natural:
    """field(x + step mu), on a whole lattice."""
    return np.roll(field, -step, axis=3 - mu)


def _staples(u: Natural, mu: int) -> Natural:
    along = u[..., mu, :, :]
    total = np.zeros_like(along)
    for nu in {0, 1, 2, 3} - {mu}:
        across = u[..., nu, :, :]
        total += across @ _at(along, nu, 1) @ dagger(_at(across, mu, 1))
        total += _at(dagger(across) @ along @ _at(across, mu, 1), nu, -1)
    return total


def _loops(u: Natural) -> Natural:
    """The sum of the six plaquettes that start with each link, backwards."""
    return np.stack([_staples(u, mu) for mu in range(4)], axis=4) @ dagger(u)


def plaquette(u: Natural) -> float:
    return float(np.linalg.trace(_loops(u)).real.mean() / 18)


def rectangle(u: Natural) -> float:
    total = 0.0
    for mu, nu in permutations(range(4), 2):
        long, short = u[..., mu, :, :] @ _at(u[..., mu, :, :], mu, 1), u[..., nu, :, :]
        loops = long @ _at(short, mu, 2) @ dagger(short @ _at(long, nu, 1))
        total += float(np.linalg.trace(loops).real.mean())
    return total / 36


def traceless_antihermitian(m: Natural) -> Natural:
    part = (m - dagger(m)) / 2
    return np.asarray(part - np.linalg.trace(part)[..., None, None] * np.eye(3) / 3)


def exponential(antihermitian: Natural) -> Natural:
    angles, vectors = np.linalg.eigh(-1j * antihermitian)
    return np.asarray(vectors * np.exp(1j * angles)[..., None, :] @ dagger(vectors))


def stout(u: Natural, rho: float) -> Natural:
    """(1) to (3) of hep-lat/0311018."""
    return exponential(rho * traceless_antihermitian(_loops(u))) @ u


def _rounded_beside(first: NDArray[np.float64], second: NDArray[np.float64]) -> NDArray[np.float64]:
    """The second number of a word, whose fraction is the integer `first` over 2^16."""
    return np.asarray(np.rint(second - first / 2**16) + first / 2**16)


def half_quarks(psi: Natural) -> Natural:
    """As arithmetic/half.h stores them."""
    step = np.maximum(abs(psi.real), abs(psi.imag)).max(axis=-1, keepdims=True) / 32766
    steps = psi / np.where(step, step, 1)
    real = np.rint(steps.real)
    return np.asarray(step * (real + 1j * _rounded_beside(real, steps.imag)))


def _su2(a: Natural, b: Natural, first_colour: int) -> Natural:
    u = np.tile(np.eye(3, dtype=np.complex128), (*a.shape, 1, 1))
    block = slice(first_colour, first_colour + 2)
    u[..., block, block] = np.moveaxis(np.array([[a, b], [-b.conj(), a.conj()]]), (0, 1), (-2, -1))
    return u


def _half_su2(a: Natural, b: Natural, first_colour: int) -> Natural:
    """Rounds the stereographic image. The parity of its first integer is the sign of Re a."""
    image, odd = 32766 * np.array([a.imag, b.real, b.imag]) / (1 + abs(a.real)), a.real < 0
    first = 2 * np.rint((image[0] - odd) / 2) + odd
    u = np.array([first, _rounded_beside(first, image[1]), np.rint(image[2])]) / 32766
    s = 2 / (1 + (u * u).sum(axis=0))
    return _su2((1 - 2 * odd) * (s - 1) + 1j * s * u[0], s * (u[1] + 1j * u[2]), first_colour)


def half_links(u: Natural) -> Natural:
    """As arithmetic/half.h stores them. No link may have |U_22| = 1, where its factors are free."""
    b = np.hypot(abs(u[..., 0, 2]), abs(u[..., 1, 2]))
    first, middle = (u[..., 1, 2].conj() / b, u[..., 0, 2] / b), (u[..., 2, 2].conj(), b + 0j)
    last = dagger(_su2(*first, 0) @ _su2(*middle, 1)) @ u
    return (
        _half_su2(*first, 0)
        @ _half_su2(*middle, 1)
        @ _half_su2(last[..., 0, 0], last[..., 0, 1], 0)
    )


class TwinBackend:
    """What CG needs of a back end, on one rank. Fields are natural, zero on the other parity."""

    batch = 1

    def __init__(self, links: Natural) -> None:
        self._links = links
        self._shape = links.shape[:4]
        self._points = coordinates(self._shape[::-1])

    def scalars(self, values: Sequence[float]) -> Scalars:
        return np.array(values, np.float64)

    def upload(self, field: Natural, parity: int) -> Quarks:
        wanted = (self._points.sum(axis=0) % 2 == parity).reshape(*self._shape, 1, 1)
        return Quarks(field * wanted, parity, field.shape[4])

    def download(self, *parts: Quarks) -> Natural:
        return np.asarray(sum(part.data for part in parts))

    def zeros(self, parity: int, rhs: int) -> Quarks:
        return Quarks(np.zeros((*self._shape, rhs, 3), np.complex128), parity, rhs)

    def assign(self, y: Quarks, x: Quarks | None) -> None:
        self._store(y, x.data if x else np.zeros_like(y.data))

    def _store(self, y: Quarks, values: Natural) -> None:
        y.data[...] = values

    def _hopped(self, x: Quarks) -> Natural:
        hopped = hop_at(self._links, x.data, self._points, (0, 0, 0, 0), self._shape[0])
        return hopped.reshape(x.data.shape)

    def hop(self, out: Quarks, x: Quarks) -> Scalars:
        self._store(out, self._hopped(x))
        return self.dot(out, out)

    def add_hop(self, out: Quarks, a: Scalars, x: Quarks, b: Scalars, y: Quarks) -> Scalars:
        self._store(out, out.data + a[:, None] * self._hopped(x) + b[:, None] * y.data)
        return self.dot(out, out)

    def dot(self, x: Quarks, y: Quarks) -> Scalars:
        return np.asarray(np.vecdot(x.data, y.data).real.sum(axis=(0, 1, 2, 3)))

    def axpy(self, a: Scalars, x: Quarks, y: Quarks) -> None:
        self._store(y, y.data + a[:, None] * x.data)

    def advance(self, x: Quarks, alpha: Scalars, p: Quarks, beta: Scalars, r: Quarks) -> Scalars:
        x.data[...] += alpha[:, None] * p.data
        self._store(p, r.data + beta[:, None] * p.data)
        return self.dot(p, p)

    def convert(self, y: Quarks, other: object, x: Quarks) -> None:
        self.assign(y, x)

    def total(self, part: Scalars) -> Scalars:
        return part


class HalfTwin(TwinBackend):
    """The precision `half`: it rounds what it stores, but for the x of `advance`."""

    def __init__(self, links: Natural) -> None:
        super().__init__(half_links(links))

    def _store(self, y: Quarks, values: Natural) -> None:
        y.data[...] = half_quarks(values)
