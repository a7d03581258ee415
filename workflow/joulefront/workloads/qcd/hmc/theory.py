"""What is simulated, and how closely."""

from dataclasses import dataclass

from joulefront.workloads.qcd.settings import DEFAULT_RHO, MOST_ITERATIONS

# S = beta times the sum of c0 (1 - P) + c1 (1 - R), where P and R are Re tr / 3 of a loop.
ACTIONS = {"wilson": (1.0, 0.0), "symanzik": (5 / 3, -1 / 12)}
# Of -D^2. The bound is 16, but even a random field stays near 7.
LARGEST_EIGENVALUE = 8.0


@dataclass(frozen=True)
class Quark:
    """Flavours of one mass. They weigh a gauge field by det A ^ (flavours / 4)."""

    mass: float
    flavours: int
    pseudofermions: int = 1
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
    action: str
    beta: float
    quarks: tuple[Quark, ...] = ()
    stout: int = 0
    rho: float = DEFAULT_RHO


@dataclass(frozen=True)
class Numerics:
    length: float = 1.0
    steps: int = 10
    gauge_steps: int = 2  # in each half of a step
    # Each tolerance is that of the solves, and of the rational approximations.
    tolerance: float = 1e-10
    force_tolerance: float = 1e-5
    force_precision: str = "double"
    max_iterations: int = MOST_ITERATIONS
