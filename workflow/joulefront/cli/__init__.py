"""The command line: a thin edge over the library."""

import atexit
import gc
import io
import sys

import typer

from joulefront import __version__
from joulefront.cli import (
    bag,
    claims,
    compare,
    doctor,
    eta,
    front,
    jobs,
    literature,
    lowpower,
    measure,
    replay,
    run,
    study,
    tune,
    workloads,
)
from joulefront.cli.common import PASS_THROUGH
from joulefront.errors import JoulefrontError

app = typer.Typer(
    help="Find how to run a parallel code for the least energy within a deadline.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command(cls=tune.ScriptOrCommand)(tune.tune)
app.command(context_settings=PASS_THROUGH)(run.run)
app.command()(run.init)
app.command()(doctor.doctor)
app.command(context_settings={"allow_interspersed_args": False})(measure.measure)
app.command(context_settings={"allow_interspersed_args": False})(lowpower.lowpower)
app.command()(jobs.jobs)
app.command()(eta.eta)
app.command()(front.front)
app.command(cls=replay.ManyColumns)(replay.replay)
app.command()(compare.compare)
app.command()(claims.claims)
app.add_typer(workloads.bench, name="bench")
app.add_typer(workloads.qcd, name="qcd")
app.add_typer(bag.app, name="bag")
app.add_typer(literature.app, name="literature")
app.add_typer(study.app, name="study")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"joulefront {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, is_eager=True, help="Print the version."
    ),
) -> None:
    pass


def main() -> None:
    # Looking for cycles among the libraries' objects is a quarter of a short command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal may lack the signs that we print
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="joulefront")
    except JoulefrontError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except OSError as error:
        from joulefront.machine.disks import explained

        print(f"error: {explained(error)}", file=sys.stderr)
        sys.exit(1)
