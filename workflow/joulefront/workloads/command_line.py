"""What the workloads' command lines share. They use argparse, as a bare machine has no Typer."""

import argparse
from collections.abc import Mapping

from joulefront.errors import BadInput
from joulefront.workloads.benchmark import ConfigKey


def positive_int(text: str) -> int:
    if not (text.isascii() and text.isdigit() and int(text) > 0):
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def parse_count(option: str, text: str) -> int:
    try:
        return positive_int(text)
    except argparse.ArgumentTypeError as error:
        raise BadInput(f"{option}: {error}") from None


def add_shared_options(parser: argparse.ArgumentParser, *, threads: bool) -> None:
    if threads:
        text = "of each rank; default: $OMP_NUM_THREADS, else its usable cores"
        parser.add_argument("--threads", type=positive_int, help=text)
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def bench_parser(
    name: str, description: str | None, options: Mapping[str, ConfigKey], *, threads: bool
) -> argparse.ArgumentParser:
    """The parser of `joulefront bench NAME`, with a flag for each of a study's `options`."""
    parser = argparse.ArgumentParser(f"joulefront bench {name}".strip(), description=description)
    for key, option in options.items():
        kind, choices = (str.lower, option.choices) if option.choices else (str, None)
        parser.add_argument(f"--{key}", type=kind, choices=choices, help=option.description)
    add_shared_options(parser, threads=threads)
    return parser


def given(options: argparse.Namespace, known: Mapping[str, ConfigKey]) -> dict[str, str]:
    """The `known` options that the user has set, as a study would hold them."""
    return {key: text for key in known if (text := getattr(options, key)) is not None}
