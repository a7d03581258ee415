"""Patterns for the syntax that Turtle and SPARQL share."""

import re

from joulefront.literature.record import deepest

IRI = r"""<[^<>"{}|^`\x00-\x20]*+>"""
# Text in which brackets, stops and keywords mean nothing.
OPAQUE = "|".join(
    [
        *(rf"{q}{q}{q}(?>(?:[^{q}\\]++|\\.|{q}(?!{q}{q}))*){q}{q}{q}" for q in "\"'"),
        *(rf"{q}(?>(?:[^{q}\\\n]++|\\.)*){q}" for q in "\"'"),
        IRI,
        r"#[^\n]*+",
        r"\\.",
    ]
)


def bare(source: str) -> str:
    """The source without its strings, IRIs and comments."""
    return re.sub(OPAQUE, " ", source)


def nesting(source: str) -> int:
    return deepest(re.findall(r"[][(){}]|<<|>>", bare(source)))
