"""All that the solvers ask of a back end: the hopping term and a few fused vector updates."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from joulefront.workloads.qcd.domain import Natural

# One number for each right-hand side. Solvers do only array arithmetic on them, so a back end may
# keep them on its device.
Scalars = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Quarks:
    """Right-hand sides on the sites of one parity, in the back end's own layout and memory."""

    data: Any
    parity: int
    rhs: int


class Backend(Protocol):
    """The operator D on one gauge field, in one precision.

    Kernels return this rank's part of a sum, so that a solver can `total` several at once.
    """

    def upload(self, field: Natural, parity: int) -> Quarks: ...

    def download(self, *parts: Quarks) -> Natural:
        """Zero on the margins, and on a parity that is not given."""

    def zeros(self, parity: int, rhs: int) -> Quarks: ...

    def assign(self, y: Quarks, x: Quarks | None) -> None:
        """y = x, or zero."""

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

    def total(self, part: Scalars) -> Scalars:
        """The sum over all ranks."""
