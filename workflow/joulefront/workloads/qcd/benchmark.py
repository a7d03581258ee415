"""Dslash, CG and whole solves as a benchmark of a study."""

import argparse
import math
from functools import cache
from pathlib import Path

from joulefront.errors import BadInput
from joulefront.workloads.benchmark import Benchmark, Option, Point
from joulefront.workloads.qcd import settings
from joulefront.workloads.qcd.cost import REAL_BYTES
from joulefront.workloads.qcd.io.headers import Header
from joulefront.workloads.qcd.lattice import lattice_name, rank_grid
from joulefront.workloads.result import positive_int

_START_S = 0.3
_SETUP_S_PER_SITE = 2e-6


@cache
def _check_links(header: Header, modified_ns: int) -> None:
    """Once for each state of a file, however many cases read it."""
    from joulefront.workloads.qcd.io.links import check_links  # it imports NumPy

    check_links(header)


def _field(point: Point) -> settings.Field:
    gauge = point.options.get("gauge")
    return settings.choose_field(point.options.get("lattice"), Path(gauge) if gauge else None)


def _mass(point: Point) -> float:
    text = point.options.get("mass", str(settings.DEFAULT_MASS))
    return settings.parse_number("mass", text, settings.MASSES)


def _iterations(point: Point, field: settings.Field) -> int:
    if "iterations" not in point.options:
        return settings.default_iterations(point.options["kernel"], field.lattice)
    try:
        return positive_int(point.options["iterations"])
    except argparse.ArgumentTypeError as error:
        raise BadInput(f"iterations: {error}") from None


def _arguments(point: Point) -> list[str]:
    kernel, field = point.options["kernel"], _field(point)
    rank_grid(field.lattice, point.ranks)
    mass, iterations = _mass(point), _iterations(point, field)
    arguments = [kernel, "--lattice", lattice_name(field.lattice)]
    if field.header:
        _check_links(field.header, field.header.path.stat().st_mtime_ns)
        arguments.append(f"--gauge={field.header.path}")
    if kernel != "dslash":
        arguments += ["--mass", str(mass)]
    if kernel != "solve":
        arguments += ["--iterations", str(iterations)]
    for name in ("precision", "device"):
        arguments += [f"--{name}", point.options[name]]
    return [*arguments, "--threads", str(point.threads), "--json"]


def _guess_s(point: Point) -> float:
    kernel, field = point.options["kernel"], _field(point)
    iterations = 25 / max(_mass(point), 0.005) if kernel == "solve" else _iterations(point, field)
    share = REAL_BYTES[point.options["precision"]] / REAL_BYTES["double"]
    work_s = iterations * share * settings.iteration_s(kernel, field.lattice)
    setup_s = _SETUP_S_PER_SITE * math.prod(field.lattice)
    return _START_S + (setup_s + work_s) / (point.ranks * point.threads)


BENCHMARK = Benchmark(
    module="joulefront.workloads.qcd",
    options={
        "kernel": Option(
            "A fixed number of Dirac operators or of CG iterations, or a solve to a residual.",
            ("cg",),
            settings.KERNELS,
        ),
        "lattice": Option(
            f"Four even extents, time last. Default: the file's, or {settings.DEFAULT_LATTICE}."
        ),
        "precision": Option("Of the links and the quark fields.", ("double",), tuple(REAL_BYTES)),
        "gauge": Option("A MILC or NERSC file, in place of a random field.", is_file=True),
        "mass": Option(f"The quark mass of cg and solve. Default: {settings.DEFAULT_MASS}."),
        "iterations": Option("Of dslash and cg. The default depends on the lattice alone."),
        "device": Option("Where the kernels run.", ("cpu",), ("cpu",), role="alternative"),
    },
    arguments=_arguments,
    guess_s=_guess_s,
    fixed_work=True,
    uses_mpi=True,
)
