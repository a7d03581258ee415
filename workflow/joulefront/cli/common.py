"""What all commands share. Commands import the library late, so that --help is quick."""

import json
from typing import Annotated, Any

import typer

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]

# For commands that hand their arguments to another program.
PASS_THROUGH = {"allow_extra_args": True, "ignore_unknown_options": True}


def emit(as_json: bool, data: dict[str, Any], text: str) -> None:
    print(json.dumps(data, allow_nan=False) if as_json else text)
