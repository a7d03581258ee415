"""Staggered lattice QCD: time its kernels, measure a gauge configuration, or make some."""

import argparse
import sys
from functools import partial
from pathlib import Path

from joulefront.errors import BadInput
from joulefront.workloads.command_line import add_shared_options, positive_int
from joulefront.workloads.qcd import settings
from joulefront.workloads.ranks import World, conclude_on_ranks, on_every_rank, quieten_blas
from joulefront.workloads.result import Result

_SUMMARIES = {
    "dslash": "Apply the Dirac operator a fixed number of times.",
    "cg": "Do a fixed number of conjugate-gradient iterations.",
    "solve": "Solve the even-site system to a true residual.",
    "trajectory": "Do a fixed number of RHMC trajectories, with 2+1 stout-smeared quarks.",
    "measure": "The observables of a gauge file, reunitarised and smeared.",
    "hmc": "Run or resume a chain of RHMC trajectories.",
}
_FORMATS = "MILC, NERSC or ILDG"


def _count(text: str) -> int:
    return 0 if text == "0" else positive_int(text)


def _add_options(command: str, parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    if command == "hmc":
        add("parameters", type=Path, metavar="PARAMS.yaml")
    elif command == "measure":
        add("gauge", type=Path, metavar="FILE", help=f"a {_FORMATS} gauge file")
        add("--lattice", help="of an ILDG file that names none")
        add("--stout", type=_count, default=0, metavar="N", help="smearing steps; default: 0")
        add("--rho", default=str(settings.DEFAULT_RHO), help="their weight; default: %(default)s")
        add(
            "--sources", type=_count, default=12, metavar="N", help="of the condensate; default: 12"
        )
        add("--save", type=Path, metavar="FILE", help="write the links: .ildg, .lime, else NERSC")
    else:
        add("--lattice", help=f"time last; default: the file's, or {settings.DEFAULT_LATTICE}")
        add("--gauge", type=Path, metavar="FILE", help=f"{_FORMATS}; default: a random field")
        add("--precision", type=str.lower, choices=settings.PRECISIONS, default="double")
        add("--rhs", type=positive_int, default=1, metavar="K", help="right-hand sides at once")
    if command in ("dslash", "cg", "trajectory"):
        add("--iterations", type=positive_int, help="default: by the lattice; 6 s on a GPU")
    if command not in ("dslash", "hmc"):
        add("--mass", default=str(settings.DEFAULT_MASS), help="default: %(default)s")
    if command == "solve":
        add("--tolerance", help="true residual; default: 1e-10; in single, 1e-5 at mass 0.1")
        add("--solves", type=positive_int, metavar="N", help="default: 1; 6 s of them on a GPU")
        add("--max-iterations", type=positive_int, default=settings.MOST_ITERATIONS, metavar="N")
    add("--device", type=str.lower, choices=settings.DEVICES, default="cpu")
    add_shared_options(parser, threads=True)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"python -m {__package__}", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in _SUMMARIES.items():
        prog = f"joulefront {'bench' if name in settings.KERNELS else 'qcd'} {name}"
        _add_options(name, commands.add_parser(name, prog=prog, help=summary, description=summary))
    return parser


def _mass(options: argparse.Namespace) -> float:
    return settings.parse_number("--mass", options.mass, settings.MASSES)


def _measure(options: argparse.Namespace, ranks: World, field: settings.Field) -> Result:
    from joulefront.workloads.qcd.measure import MeasureSettings, measure

    if options.sources > settings.MOST_SOURCES:
        raise BadInput(f"--sources {options.sources}: at most {settings.MOST_SOURCES:,}")
    if options.save and options.save.resolve() == options.gauge.resolve():
        raise BadInput(f"--save {options.save}: that would overwrite the file that is measured")
    if options.save and options.save.is_dir():
        raise BadInput(f"--save {options.save}: a folder; name the file")
    if options.save and options.save.is_file():
        with options.save.open("rb") as file:
            start = file.read(4096)
        if start and b"CREATOR = joulefront" not in start and b"<creator>joulefront<" not in start:
            raise BadInput(
                f"--save {options.save}: not made by joulefront; move it, or name another"
            )
    rho = settings.parse_number("--rho", options.rho, settings.RHOS)
    what = MeasureSettings(_mass(options), options.stout, rho, options.sources)
    return measure(ranks, field, options.threads, options.device, what, options.save)


def _benchmark(options: argparse.Namespace, ranks: World, field: settings.Field) -> Result:
    from joulefront.workloads.qcd import timed

    kernel, precision = options.command, options.precision
    settings.check_kernel(kernel, precision, options.rhs)
    setup = timed.KernelSettings(
        ranks, field, precision, options.rhs, options.threads, options.device
    )
    if kernel == "solve":
        mass = _mass(options)
        tolerance = settings.solve_tolerance("--tolerance", options.tolerance, precision, mass)
        return timed.solve(setup, mass, tolerance, options.max_iterations, options.solves)
    iterations = options.iterations
    if kernel == "dslash":
        return timed.dslash(setup, iterations)
    if kernel == "cg":
        return timed.cg(setup, _mass(options), iterations)
    from joulefront.workloads.qcd.hmc.timed import trajectory

    return trajectory(setup, _mass(options), iterations)


def _work(options: argparse.Namespace, ranks: World) -> Result:
    """Each command imports only what it needs, and NumPy not before this."""
    quieten_blas()
    if options.command == "hmc":
        from joulefront.workloads.qcd.hmc.chain import run_chain

        return run_chain(ranks, options.parameters, options.threads, options.device)
    field = on_every_rank(ranks, lambda: settings.choose_field(options.lattice, options.gauge))
    return (_measure if options.command == "measure" else _benchmark)(options, ranks, field)


def main(argv: list[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else argv
    options = _parser().parse_args([word.lower() for word in words[:1]] + words[1:])
    return conclude_on_ranks(partial(_work, options), as_json=options.json)


if __name__ == "__main__":
    sys.exit(main())
