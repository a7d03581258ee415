"""Dslash, CG, whole solves and whole trajectories as a benchmark of a study."""

import math
from functools import cache
from pathlib import Path

from joulefront.errors import BadInput
from joulefront.workloads.benchmark import Benchmark, ConfigKey, Point
from joulefront.workloads.command_line import parse_count
from joulefront.workloads.qcd import settings
from joulefront.workloads.qcd.io.headers import Header
from joulefront.workloads.qcd.lattice import lattice_name, rank_grid

_START_S = 0.3
_SETUP_S_PER_SITE = 2e-6
_GPU_START_S, _GPU_CORES, _GPU_ITERATION_S = 5, 200, 1e-4  # its speed in cores; its launches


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


def _count(point: Point, name: str, default: int) -> int:
    return parse_count(name, point.options.get(name, str(default)))


def _iterations(point: Point, field: settings.Field) -> int:
    default = settings.default_iterations(point.options["kernel"], field.lattice)
    return _count(point, "iterations", default)


def _require_stated_work(point: Point) -> None:
    """On a GPU the default work lasts 6 s, so it would differ from case to case."""
    kernel = point.options["kernel"]
    name = "solves" if kernel == "solve" else "iterations"
    if point.options["device"] == "gpu" and name not in point.options:
        raise BadInput(
            f"device gpu: set `{name}`, so that all cases do the same work. A GPU's energy needs "
            f"5 s of it; `joulefront bench {kernel} --device gpu` prints a number that is enough"
        )


def _arguments(point: Point) -> list[str]:
    kernel, precision, field = point.options["kernel"], point.options["precision"], _field(point)
    rank_grid(field.lattice, point.ranks)
    mass, iterations, rhs = _mass(point), _iterations(point, field), _count(point, "rhs", 1)
    settings.check_kernel(kernel, precision, rhs)
    _require_stated_work(point)
    arguments = [kernel, "--lattice", lattice_name(field.lattice)]
    if field.header:
        _check_links(field.header, field.header.path.stat().st_mtime_ns)
        arguments.append(f"--gauge={field.header.path}")
    if kernel != "dslash":
        arguments += ["--mass", str(mass)]
    if kernel != "solve":
        arguments += ["--iterations", str(iterations)]
    elif text := point.options.get("tolerance"):
        arguments += [
            "--tolerance",
            str(settings.solve_tolerance("tolerance", text, precision, mass)),
        ]
    if kernel == "solve" and "solves" in point.options:
        arguments += ["--solves", str(_count(point, "solves", 1))]
    if rhs > 1:
        arguments += ["--rhs", str(rhs)]
    for name in ("precision", "device"):
        arguments += [f"--{name}", point.options[name]]
    return [*arguments, "--threads", str(point.threads), "--json"]


def _guess_s(point: Point) -> float:
    kernel, field = point.options["kernel"], _field(point)
    of_solves = _count(point, "solves", 1) * 25 / max(_mass(point), 0.005)
    iterations = of_solves if kernel == "solve" else _iterations(point, field)
    share = (1 if point.options["precision"] == "double" else 0.5) * _count(point, "rhs", 1)
    work_s = iterations * share * settings.iteration_s(kernel, field.lattice)
    setup_s = _SETUP_S_PER_SITE * math.prod(field.lattice)
    if point.options["device"] == "gpu":
        shared_s = (setup_s + work_s / _GPU_CORES) / point.ranks
        return _GPU_START_S + shared_s + iterations * _GPU_ITERATION_S
    return _START_S + (setup_s + work_s) / (point.ranks * point.threads)


BENCHMARK = Benchmark(
    module="joulefront.workloads.qcd",
    options={
        "kernel": ConfigKey(
            "A fixed number of Dirac operators, CG iterations or RHMC trajectories, or a solve.",
            ("cg",),
            settings.KERNELS,
        ),
        "lattice": ConfigKey(
            f"Four even extents, time last. Default: the file's, or {settings.DEFAULT_LATTICE}."
        ),
        "precision": ConfigKey(
            "Of the fields; of a trajectory, its forces' solves. Only a solve can be mixed.",
            ("double",),
            settings.PRECISIONS,
        ),
        "gauge": ConfigKey("A MILC, NERSC or ILDG file, in place of a random field.", is_file=True),
        "mass": ConfigKey(f"The lightest quark's mass. Default: {settings.DEFAULT_MASS}."),
        "iterations": ConfigKey("Of all but solve. Default: by the lattice alone; none on a GPU."),
        "solves": ConfigKey("How often solve is done. Default: 1; none on a GPU."),
        "tolerance": ConfigKey(
            "The true residual of solve. Default: 1e-10; in single, by the mass."
        ),
        "rhs": ConfigKey("Right-hand sides at once. Default: 1."),
        "device": ConfigKey(
            "Where the kernels run.", ("cpu",), settings.DEVICES, role="alternative"
        ),
    },
    arguments=_arguments,
    guess_s=_guess_s,
    fixed_work=True,
    uses_mpi=True,
    builds_on=("joulefront.native.gpu",),
)
