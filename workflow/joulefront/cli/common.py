"""What all commands share. Commands import the library late, so that --help is quick."""

import json
import signal
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from joulefront.config.reading import M

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]

# For commands that hand their arguments to another program.
PASS_THROUGH = {"allow_extra_args": True, "ignore_unknown_options": True}


def emit(as_json: bool, data: dict[str, Any], text: str) -> None:
    print(json.dumps(data, allow_nan=False) if as_json else text)


def prepare_to_launch() -> None:
    """Undo what a killed run left changed, and let a request to stop unwind as Ctrl-C does."""
    from joulefront.energy.knobs.control import recover

    for sentence in recover():
        print(sentence, file=sys.stderr)
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:  # nohup
            signal.signal(number, lambda number, _: sys.exit(128 + number))


def parsed(model: "type[M]", **options: Any) -> "M":
    """Options, checked by the model that checks the same keys in a config."""
    from joulefront.config.reading import YamlDocument

    given = {name: value for name, value in options.items() if value is not None}
    places: dict[Any, str] = {(name,): f"--{name.replace('_', '-')}" for name in given}
    return YamlDocument(given, places | {(): "options"}).parse(model)


def option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False)


RestOption = Annotated[str | None, option("W", "What a node draws beyond the measured energy.")]
