"""The settings of a run and their limits, for the command line and a study alike."""

import math
from dataclasses import dataclass
from pathlib import Path

from joulefront.errors import BadInput
from joulefront.workloads.qcd.io.headers import Header, read_header
from joulefront.workloads.qcd.lattice import Extents, lattice_name, parse_lattice

KERNELS = ("dslash", "cg", "solve", "trajectory")
PRECISIONS = ("double", "single", "mixed")
DEVICES = ("cpu", "gpu")
DEFAULT_LATTICE = "16x16x16x16"
DEFAULT_MASS = 0.1
DEFAULT_RHO = 0.15
MOST_ITERATIONS = 100_000  # of one solve, unless the user says otherwise
MOST_RHS = 16
MOST_SOURCES = 10_000
# The square of a mass, times a residual, must stay well inside single precision's range.
MASSES = (1e-6, 1e3)
RHOS = (0.0, 0.5)

# Rough times on one core, in double precision: of a call, and for each site of the lattice.
_ITERATION_S = {"dslash": (3e-5, 5e-8), "cg": (5e-5, 6e-8), "trajectory": (0.1, 4e-4)}
_FIXED_WORK_S = 0.4


@dataclass(frozen=True)
class Field:
    """Which gauge field: a file's, or else a seeded random one."""

    lattice: Extents
    header: Header | None


def choose_field(lattice: str | None, gauge: Path | None) -> Field:
    if gauge is None:
        return Field(parse_lattice(DEFAULT_LATTICE if lattice is None else lattice), None)
    stated = None if lattice is None else parse_lattice(lattice)
    header = read_header(gauge, stated)
    if stated and stated != header.lattice:
        raise BadInput(
            f"{gauge}: its lattice is {lattice_name(header.lattice)}, not {lattice}; "
            "leave the lattice out"
        )
    return Field(header.lattice, header)


def parse_number(name: str, text: str, limits: tuple[float, float]) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not limits[0] <= value <= limits[1]:
        raise BadInput(f"{name} '{text}': expected a number from {limits[0]:g} to {limits[1]:g}")
    return value


def check_kernel(kernel: str, precision: str, rhs: int) -> None:
    if precision == "mixed" and kernel != "solve":
        raise BadInput(f"precision mixed: only a solve has it; give {kernel} double or single")
    if rhs > (most := 1 if kernel == "trajectory" else MOST_RHS):
        raise BadInput(f"rhs {rhs}: {kernel} takes at most {most} at once")


def solve_tolerance(name: str, text: str | None, precision: str, mass: float) -> float:
    """Rounding stops single precision at a residual that grows with the condition number."""
    if text is not None:
        return parse_number(name, text, (1e-7 if precision == "single" else 1e-15, 0.1))
    return min(0.1, max(1e-5, float(f"{1e-7 / mass**2:.0e}"))) if precision == "single" else 1e-10


def iteration_s(kernel: str, lattice: Extents) -> float:
    call_s, site_s = _ITERATION_S["cg" if kernel == "solve" else kernel]
    return call_s + site_s * math.prod(lattice)


def default_iterations(kernel: str, lattice: Extents) -> int:
    """The same on every layout and machine, so that their times can be compared."""
    filling = int(float(f"{_FIXED_WORK_S / iteration_s(kernel, lattice):.2g}"))
    return max(1 if kernel == "trajectory" else 10, filling)
