"""The arguments that start a layout, for each family of launcher."""

import os
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from joulefront.config.site import Site
from joulefront.machine.mpi import identify
from joulefront.machine.topology import this_node, usable_cores, usable_cpus
from joulefront.measure.case import Case, Layout

# Snakemake sets these to a rule's thread count. Unset, the libraries follow OMP_NUM_THREADS.
_SET_BY_SNAKEMAKE = (
    "GOTO_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


@dataclass(frozen=True)
class Request:
    layout: Layout
    bind: bool  # give each rank its own cores
    variables: Sequence[str]  # those that must reach the ranks


def _mpich(request: Request) -> list[str]:
    binding = f"core:{request.layout.threads}" if request.bind else "none"
    return ["-n", str(request.layout.ranks), "-bind-to", binding]


def _openmpi(request: Request) -> list[str]:
    layout = request.layout
    arguments = ["-n", str(layout.ranks)]
    if request.bind:
        arguments += ["--map-by", f"slot:PE={layout.threads}", "--bind-to", "core"]
    else:
        arguments += ["--oversubscribe", "--bind-to", "none"]
    return arguments + (["--allow-run-as-root"] if os.geteuid() == 0 else [])


def _intel(request: Request) -> list[str]:
    pinning = ["I_MPI_PIN_DOMAIN", "auto"] if request.bind else ["I_MPI_PIN", "0"]
    return ["-genv", *pinning, "-n", str(request.layout.ranks)]


def _srun(request: Request) -> list[str]:
    layout = request.layout
    binding = "--cpu-bind=cores" if request.bind else "--cpu-bind=none"
    return [f"--ntasks={layout.ranks}", f"--cpus-per-task={layout.threads}", binding]


def _standard(request: Request) -> list[str]:
    return ["-n", str(request.layout.ranks)]


ARGUMENTS: dict[str, Callable[[Request], list[str]]] = {
    "mpich": _mpich,
    "openmpi": _openmpi,
    "intel": _intel,
    "srun": _srun,
    "unknown": _standard,
}


@dataclass(frozen=True)
class Command:
    """All that is needed to start a case, by the runner or by hand."""

    argv: Sequence[str]
    variables: dict[str, str]
    launcher: Sequence[str] = ()
    layout: Layout | None = None  # what a launcher must prove
    bind: bool = False

    def environment(self) -> dict[str, str]:
        inherited = dict(os.environ)
        if self.variables:
            inherited = {k: v for k, v in inherited.items() if k not in _SET_BY_SNAKEMAKE}
        return inherited | self.variables

    def __str__(self) -> str:
        assignments = [f"{name}={shlex.quote(value)}" for name, value in self.variables.items()]
        return " ".join([*assignments, shlex.join([*self.launcher, *self.argv])])


def _can_bind(layout: Layout) -> bool:
    # Launchers bind by the machine's numbering, which would leave the CPUs that we were given.
    whole_node = len(usable_cpus()) == this_node().hardware_threads
    return whole_node and layout.cpus_per_node <= usable_cores()


def command_for(case: Case, site: Site) -> Command:
    variables = {"OMP_NUM_THREADS": str(case.layout.threads), **case.env}
    if not case.mpi:
        return Command(case.argv, variables)
    program, *site_arguments = site.launcher(case.mpi)
    request = Request(case.layout, _can_bind(case.layout), list(variables))
    launcher = [program, *site_arguments, *ARGUMENTS[identify(program).family](request)]
    return Command(case.argv, variables, launcher, case.layout, request.bind)
