"""All that the algorithms ask of a back end. They never look inside its fields."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from joulefront.workloads.qcd.domain import Domain, Natural

# One number for each right-hand side. Solvers do only array arithmetic on them, so a back end may
# keep them on its device.
Scalars = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Quarks:
    """Right-hand sides on the sites of one parity, in the back end's own layout and memory."""

    data: Any
    parity: int
    rhs: int


@dataclass(frozen=True, eq=False)
class Links:
    """Four matrices a site, in double precision: a gauge field, its momenta or a gradient."""

    data: Any


class Noise(NamedTuple):
    """Names random numbers. Draw n of a site is `philox(seed, stream, site, n)` of noise.h."""

    stream: int
    seed: int


class Backend(Protocol):
    """The operator D on one gauge field, in one precision.

    Kernels return this rank's part of a sum, so that a solver can `total` several at once.

    The precision `half` stores quarks and links as arithmetic/half.h does, and computes in single.
    It serves the inner iterations of a mixed solve, so it needs only `use_links`, `scalars`,
    `zeros`, `assign`, `convert` (from double), `hop`, `add_hop`, `dot`, `axpy`, `advance` and
    `total`. The x of its `advance` is a field of the same stage's back end in single precision,
    which only `double.convert(y, half, x)` can read: `half` may work in another gauge.
    """

    domain: Domain
    batch: int  # a solver looks at its residuals only every so many iterations

    def use_links(self, links: Links | Natural) -> None:
        """Take a copy of the gauge field. A natural one must have its margins filled."""

    def scalars(self, values: Sequence[float]) -> Scalars: ...

    def upload(self, field: Natural, parity: int) -> Quarks: ...

    def download(self, *parts: Quarks) -> Natural:
        """Zero on the margins, and on a parity that is not given."""

    def zeros(self, parity: int, rhs: int) -> Quarks: ...

    def assign(self, y: Quarks, x: Quarks | None) -> None:
        """y = x, or zero."""

    def draw(self, y: Quarks, noise: Noise) -> None:
        """y with the density exp(-|y|^2), in double precision only."""

    def convert(self, y: Quarks, other: "Backend", x: Quarks) -> None:
        """y = x, a field of the same device: in single precision if y is in double, else double."""

    def hop(self, out: Quarks, x: Quarks) -> Scalars:
        """out = D x. Sums |out|^2."""

    def add_hop(self, out: Quarks, a: Scalars, x: Quarks, b: Scalars, y: Quarks) -> Scalars:
        """out += a D x + b y. Sums |out|^2."""

    def dot(self, x: Quarks, y: Quarks) -> Scalars:
        """Sums Re(x^dagger y)."""

    def axpy(self, a: Scalars, x: Quarks, y: Quarks) -> None:
        """y += a x."""

    def advance(self, x: Quarks, alpha: Scalars, p: Quarks, beta: Scalars, r: Quarks) -> Scalars:
        """x += alpha p, then p = r + beta p. Sums |p|^2."""

    def advance_shifted(
        self,
        xs: Sequence[Quarks],
        alpha: Scalars,
        ps: Sequence[Quarks],
        zeta: Scalars,
        beta: Scalars,
        r: Quarks,
    ) -> None:
        """x += alpha p, then p = zeta r + beta p. One right-hand side; a number for each field."""

    def outer_products(self, out: Links, terms: Iterable[tuple[float, Quarks, Quarks]]) -> None:
        """out_mu(x) = the sum of w sign_mu(x) a(x) b(x + mu)^dagger, over terms (w, a, b).

        The sign is the staggered phase times that of the boundary. A term's fields have opposite
        parities and one right-hand side, and may change once the next term is asked for.
        """

    def total(self, part: Scalars, /) -> Scalars:
        """The sum over all ranks."""


class Loop(NamedTuple):
    """A solver's loop: `state = step(*state)`, while any of `goes_on(*state)` is true.

    A back end may call both only once and replay what they did. So they must not look at the
    values of coefficients, and of the back end they may use only `hop`, `add_hop`, `dot`, `axpy`,
    `assign`, `advance`, `advance_shifted` and `total`.
    """

    step: Callable[..., Sequence[Scalars]]
    state: Sequence[Scalars] = ()
    goes_on: Callable[..., Any] | None = None
    logged: int = 0  # so many parts of the state, of one number each, are kept after every step


class Repeated(NamedTuple):
    steps: int
    state: Sequence[Scalars]
    log: list[Sequence[Scalars]]


class Replayer(ABC):
    """A back end that runs a loop by itself, without a return to Python for each step."""

    steps_at_once: int  # so many are long beside the time that it takes to record one

    @abstractmethod
    def repeat(self, loop: Loop, limit: int) -> Repeated: ...


def repeat(backend: Backend, loop: Loop, limit: int) -> Repeated:
    """Run at most `limit` steps. `goes_on` is asked before every `backend.batch` of them."""
    if isinstance(backend, Replayer):
        return backend.repeat(loop, limit)
    state, log = loop.state, list[Sequence[Scalars]]()
    for done in range(limit):
        if loop.goes_on and done % backend.batch == 0 and not loop.goes_on(*state).any():
            return Repeated(done, state, log)
        state = loop.step(*state)
        if loop.logged:
            log.append(state[: loop.logged])
    return Repeated(limit, state, log)


class GaugeBackend(ABC):
    """Fields of links, with the conventions of arithmetic/gauge.h. Sums are over all ranks.

    All devices have the same kernels, so the calls to them and the margins that they need are here.
    """

    domain: Domain

    @abstractmethod
    def upload(self, field: Natural) -> Links: ...

    @abstractmethod
    def download(self, links: Links) -> Natural:
        """Zero on the margins."""

    @abstractmethod
    def zeros(self) -> Links: ...

    @abstractmethod
    def assign(self, y: Links, x: Links | None) -> None:
        """y = x, or zero."""

    @abstractmethod
    def draw_momenta(self, p: Links, noise: Noise) -> None:
        """TA of matrices with the density exp(-|p|^2)."""

    @abstractmethod
    def _run(self, kernel: str, out: Any, *arguments: object) -> object:
        """Run a kernel on the block's own sites. Fields come from their `read` and `write`."""

    @abstractmethod
    def _sums(self, kernel: str, field: Any, count: int) -> Scalars: ...

    def reunitarise(self, u: Links) -> None:
        self._run("reunitarise", u.data.write())

    def norm2(self, p: Links) -> float:
        return float(self._sums("norm2", p.data.read(), 1)[0])

    def loops(self, u: Links) -> Scalars:
        """The sums of Re tr over spatial plaquettes, temporal ones, rectangles, and links."""
        return self._sums("loops", u.data.read(2), 4)

    def drift(self, u: Links, a: float, p: Links) -> None:
        """u = exp(a p) u."""
        self._run("drift", u.data.write(), a, p.data.read())

    def kick(self, p: Links, a: float, u: Links, gradient: Links) -> None:
        """p += a TA(u gradient^dagger) / 2."""
        self._run("kick", p.data.write(), a, u.data.read(), gradient.data.read())

    def gauge_kick(self, p: Links, plaquettes: float, rectangles: float, u: Links) -> None:
        """`kick` with a = 1, for S = -(plaquettes Re tr P + rectangles Re tr R) over all loops."""
        links = u.data.read(2 if rectangles else 1)
        self._run("gauge_kick", p.data.write(), plaquettes, rectangles, links)

    def stout(self, smeared: Links, rho: float, u: Links) -> None:
        self._run("stout", smeared.data.write(), rho, u.data.read(1))

    def unsmear(self, gradient: Links, rho: float, u: Links, work: Links) -> None:
        """Turn a gradient by the links that `stout` makes of u into one by u. Overwrites `work`."""
        self._run("unsmear_first", gradient.data.write(), work.data.write(), rho, u.data.read(1))
        self._run("unsmear_second", gradient.data.write(), work.data.read(1), u.data.read(1))
