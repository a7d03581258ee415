"""What every built-in benchmark prints, and how it ends."""

import argparse
import json
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from joulefront.errors import BadInput, JoulefrontError


def _figure(value: float, unit: str) -> str:
    return str(value) if isinstance(value, bool) else f"{value:.6g} {unit}"


@dataclass
class Result:
    """With `--json`: one line holding the details, the metrics, their `units` and `verified`."""

    verified: bool
    metrics: dict[str, tuple[float, str]] = field(default_factory=dict)  # name: value, unit
    details: Mapping[str, Any] = field(default_factory=dict)

    def as_json(self) -> str:
        values = {name: value for name, (value, _) in self.metrics.items()}
        units = {name: unit for name, (_, unit) in self.metrics.items()}
        return json.dumps({**self.details, **values, "units": units, "verified": self.verified})

    def as_text(self) -> str:
        rows = {name: str(value) for name, value in self.details.items()}
        rows |= {name: _figure(value, unit) for name, (value, unit) in self.metrics.items()}
        rows["verified"] = "yes" if self.verified else "NO"
        width = max(map(len, rows))
        return "\n".join(f"{name:<{width}}  {text}".rstrip() for name, text in rows.items())


def positive_int(text: str) -> int:
    if not (text.isascii() and text.isdigit() and int(text) > 0):
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def parse_count(option: str, text: str) -> int:
    try:
        return positive_int(text)
    except argparse.ArgumentTypeError as error:
        raise BadInput(f"{option}: {error}") from None


def add_json_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def add_threads_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--threads", type=positive_int, help="a rank; default: $OMP_NUM_THREADS, else its cores"
    )


def conclude(work: Callable[[], Result], *, as_json: bool, speaks: bool = True) -> int:
    """Do the work and return the exit status. Of many ranks, only one `speaks`."""
    try:
        result = work()
    except JoulefrontError as error:
        if speaks:
            print(f"error: {error}", file=sys.stderr)
        return error.exit_status
    if speaks:
        print(result.as_json() if as_json else result.as_text(), flush=True)
    return 0 if result.verified else 1
