"""The command line: a thin edge over the library."""

import sys

import typer

from joulefront.errors import JoulefrontError

app = typer.Typer(
    help="Find how to run a parallel code for the least energy within a deadline.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def _root() -> None:
    pass


def main() -> None:
    try:
        app(prog_name="joulefront")
    except JoulefrontError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
