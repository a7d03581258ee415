"""Staggered lattice QCD: time its kernels, or measure a gauge configuration."""

import argparse
import os
import sys
from functools import partial
from pathlib import Path

from joulefront.errors import BadInput
from joulefront.workloads.qcd import settings
from joulefront.workloads.qcd.cost import REAL_BYTES
from joulefront.workloads.ranks import World, conclude_on_ranks, on_every_rank
from joulefront.workloads.result import Result, add_json_flag, positive_int

_SUMMARIES = {
    "dslash": "Apply the Dirac operator a fixed number of times.",
    "cg": "Do a fixed number of conjugate-gradient iterations.",
    "solve": "Solve the even-site system to a true residual.",
    "measure": "The plaquette and pion correlator of a gauge file, reunitarised and smeared.",
}


def _count(text: str) -> int:
    return 0 if text == "0" else positive_int(text)


def _add_options(command: str, parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    if command == "measure":
        add("gauge", type=Path, metavar="FILE", help="a MILC or NERSC gauge file")
        add("--stout", type=_count, default=0, metavar="N", help="smearing steps; default: 0")
        add("--rho", default="0.15", help="the stout weight; default: %(default)s")
        parser.set_defaults(lattice=None)
    else:
        add("--lattice", help=f"time last; default: the file's, or {settings.DEFAULT_LATTICE}")
        add("--gauge", type=Path, metavar="FILE", help="MILC or NERSC; default: a random field")
        add("--precision", type=str.lower, choices=tuple(REAL_BYTES), default="double")
        add("--rhs", type=positive_int, default=1, metavar="K", help="right-hand sides at once")
    if command in ("dslash", "cg"):
        add("--iterations", type=positive_int, help="default: by the lattice's size")
    if command != "dslash":
        add("--mass", default=str(settings.DEFAULT_MASS), help="default: %(default)s")
    if command == "solve":
        add("--tolerance", help="relative true residual; default: 1e-10, or 1e-5 in single")
        add("--max-iterations", type=positive_int, default=settings.MOST_ITERATIONS, metavar="N")
    add("--threads", type=positive_int, help="a rank; default: $OMP_NUM_THREADS, else its cores")
    add("--device", type=str.lower, choices=("cpu", "gpu"), default="cpu")
    add_json_flag(parser)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"python -m {__package__}", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in _SUMMARIES.items():
        prog = f"joulefront {'qcd' if name == 'measure' else 'bench'} {name}"
        _add_options(name, commands.add_parser(name, prog=prog, help=summary, description=summary))
    return parser


def _work(options: argparse.Namespace, ranks: World) -> Result:
    if options.device != "cpu":
        raise BadInput("--device gpu: the QCD kernels run on CPUs only; use --device cpu")
    field = on_every_rank(ranks, lambda: settings.choose_field(options.lattice, options.gauge))
    # BLAS starts its threads when NumPy is imported, and they would spin beside ours.
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"
    from joulefront.workloads.qcd import observables, timed

    def number(name: str, limits: tuple[float, float]) -> float:
        return settings.parse_number(f"--{name}", getattr(options, name), limits)

    if options.command == "measure":
        mass, rho = number("mass", settings.MASSES), number("rho", settings.RHOS)
        return observables.measure(ranks, field, options.threads, mass, options.stout, rho)
    if options.rhs > settings.MOST_RHS:
        raise BadInput(f"--rhs {options.rhs}: at most {settings.MOST_RHS} at once")
    run = timed.Run(ranks, field, options.precision, options.rhs, options.threads)
    if options.command == "solve":
        tolerance = settings.DEFAULT_TOLERANCES[options.precision]
        if options.tolerance is not None:
            tolerance = number("tolerance", settings.TOLERANCES[options.precision])
        return timed.solve(run, number("mass", settings.MASSES), tolerance, options.max_iterations)
    iterations = options.iterations or settings.default_iterations(options.command, field.lattice)
    if options.command == "cg":
        return timed.cg(run, number("mass", settings.MASSES), iterations)
    return timed.dslash(run, iterations)


def main(argv: list[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else argv
    options = _parser().parse_args([word.lower() for word in words[:1]] + words[1:])
    return conclude_on_ranks(partial(_work, options), as_json=options.json)


if __name__ == "__main__":
    sys.exit(main())
