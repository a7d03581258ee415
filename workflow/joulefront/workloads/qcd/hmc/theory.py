"""What is simulated, and how closely. Annotations give what a parameter file may set."""

from dataclasses import dataclass
from typing import Annotated

from joulefront.workloads.qcd.settings import DEFAULT_RHO, MASSES, MOST_ITERATIONS, RHOS

# S = beta times the sum of c0 (1 - P) + c1 (1 - R), where P and R are Re tr / 3 of a loop.
ACTIONS = {"wilson": (1.0, 0.0), "symanzik": (5 / 3, -1 / 12)}
# Of -D^2. The bound is 16, but even a random field stays near 7.
LARGEST_EIGENVALUE = 8.0
MANY = 2**31 - 1


@dataclass(frozen=True)
class Quark:
    """Flavours of one mass. They weigh a gauge field by det A ^ (flavours / 4)."""

    mass: Annotated[float, MASSES]
    flavours: Annotated[int, (1, 64)]
    pseudofermions: Annotated[int, (1, 64)] = 1
    eigenvalues: tuple[float, float] | None = None

    @property
    def power(self) -> float:
        """Each pseudofermion field has the action phi^dagger A^-power phi."""
        return self.flavours / (4 * self.pseudofermions)

    @property
    def spectrum(self) -> tuple[float, float]:
        """Where the approximations of powers of A hold."""
        return self.eigenvalues or (self.mass**2, self.mass**2 + LARGEST_EIGENVALUE)


@dataclass(frozen=True)
class Theory:
    action: Annotated[str, tuple(ACTIONS)]
    beta: Annotated[float, (1e-3, 1e3)]
    quarks: tuple[Quark, ...] = ()
    stout: Annotated[int, (0, 100)] = 0
    rho: Annotated[float, RHOS] = DEFAULT_RHO


@dataclass(frozen=True)
class Numerics:
    length: Annotated[float, (1e-6, 100)] = 1.0
    steps: Annotated[int, (1, 10**5)] = 10
    gauge_steps: Annotated[int, (1, 10**3)] = 2  # in each half of a step
    # Each tolerance is that of the solves, and of the rational approximations.
    tolerance: Annotated[float, (1e-12, 1e-5)] = 1e-10
    force_tolerance: Annotated[float, (1e-12, 1e-2)] = 1e-5
    force_precision: Annotated[str, ("double", "single")] = "double"
    max_iterations: Annotated[int, (1, MANY)] = MOST_ITERATIONS
