"""SPARQL over a graph file. Queries only read, and only that file.

Reference: commands, literature query

The ready-made queries are `works`, `citations`, `most-cited`, `concepts`, `sources`, `claims` and
`results`. The graph's prefixes need no declaration. Updates, SERVICE and FROM are refused. `--json`
prints `columns` and `rows`. In CSV, an apostrophe precedes text that a spreadsheet would take for a
formula.
"""

import math
import os
import re
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import rdflib
from rdflib.graph import DATASET_DEFAULT_GRAPH_ID
from rdflib.query import Result

from joulefront.errors import BadInput, suggestion
from joulefront.inputs.text import read_text
from joulefront.literature.graph import graph_file
from joulefront.literature.record import require_shallow
from joulefront.literature.syntax import IRI, OPAQUE, bare, nesting
from joulefront.literature.vocabulary import OWN, PREFIXES

MAX_QUERY_BYTES = 2**20
MAX_TOKENS = 2000  # the engine recurses over a chain of patterns, as it does over brackets

AnswerCell = str | int | float | bool | None

_READY = Path(__file__).parent / "queries"
_USUAL_PREFIXES = PREFIXES | {"rdfs": "http://www.w3.org/2000/01/rdf-schema#"}
_PREFIX = re.compile(rf"(?:@prefix|PREFIX)\s+([A-Za-z][\w-]*):\s*({IRI})")
_OUTWARD = re.compile("service|from", re.IGNORECASE)
_REFUSED = re.compile(
    r"(?<![\w:?$@-])(service|from|load|insert|delete|clear|drop|create|add|move|copy|with)(?![\w:-])",
    re.IGNORECASE,
)
_ESCAPED_LETTER = re.compile(r"\\(?:u|U0000)00([4-7][0-9A-Fa-f])")


class Answer(NamedTuple):
    columns: list[str]
    rows: list[list[AnswerCell]]


def ready_queries() -> dict[str, str]:
    """The name of each ready query, with the description on the first line of its file."""
    return {
        path.stem: path.read_text(encoding="utf-8").partition("\n")[0].lstrip("# ")
        for path in sorted(_READY.glob("*.rq"))
    }


def find_query(given: str) -> tuple[str, str]:
    """The text of a ready query, of a file or of the argument itself, and its name in messages."""
    ready = ready_queries()
    if given.lower() in ready:
        return read_text(_READY / f"{given.lower()}.rq"), f"the query {given}"
    if os.path.exists(given) or re.fullmatch(r"[^{<\n]*\.(?:rq|sparql|txt)", given):  # noqa: PTH110
        return read_text(Path(given), MAX_QUERY_BYTES), given
    if re.fullmatch(r"[\w./-]*", given):
        raise BadInput(f"'{given}' is no ready query and no file; {suggestion(given, ready)}")
    return given, "the query"


def ask(query: str, name: str, path: Path) -> Answer:
    """Run a query on the graph at `path`. The graph's prefixes need no declaration in it."""
    path = graph_file(path)
    prefixes = _USUAL_PREFIXES | _declared_prefixes(path)
    _require_local(query, name, prefixes)
    graph = _empty_graph()
    try:
        with path.open("rb") as file:  # TriG takes in Turtle and N-Triples
            graph.parse(file=file, format="ox-trig", publicID=OWN, transactional=False)
    except (SyntaxError, MemoryError) as error:
        raise BadInput(f"{path}: not a whole graph in Turtle: {error}") from None
    # Left to itself, rdflib respells literals: a boolean that is not valid would become `false`.
    normalizes, rdflib.NORMALIZE_LITERALS = rdflib.NORMALIZE_LITERALS, False
    try:
        return _answer(graph.query(query, initNs=prefixes))
    except (SyntaxError, RuntimeError, ValueError) as error:
        raise BadInput(f"{name}: {error}") from None
    finally:
        rdflib.NORMALIZE_LITERALS = normalizes


def _empty_graph() -> rdflib.Graph:
    """A graph in Oxigraph's store, which loads and answers about ten times as fast as rdflib's."""
    graph = rdflib.Graph("Oxigraph", DATASET_DEFAULT_GRAPH_ID, bind_namespaces="none")
    graph.default_union = True  # a query also sees the named graphs of a TriG file
    return graph


def _declared_prefixes(graph: Path) -> dict[str, str]:
    prefixes = {}
    with graph.open(encoding="utf-8", errors="replace") as file:
        for line in file:
            if found := _PREFIX.match(line):
                prefixes[found[1]] = found[2][1:-1]
    return prefixes


def _require_local(query: str, name: str, prefixes: dict[str, str]) -> None:
    """Refuse a query that is too large, that would change the graph, or that would read another.

    The engine parses a copy in which SERVICE and FROM are misspelt. The copy still parses if
    those words are only in names, strings or comments, and fails if one is a keyword. An update
    such as LOAD never parses as a query.
    """

    def misspelt(text: str) -> str:
        text = _ESCAPED_LETTER.sub(
            lambda e: c if (c := chr(int(e[1], 16))).isalpha() else e[0], text
        )
        return _OUTWARD.sub(lambda word: word[0][:-1] + "q", text)

    require_shallow(nesting(query), name)
    if len(re.findall(rf"{OPAQUE}|[\w?$:]+|\S", query)) > MAX_TOKENS:
        raise BadInput(f"{name}: more than the limit of {MAX_TOKENS:,} terms and signs")
    try:
        _empty_graph().query(misspelt(query), initNs={misspelt(k): v for k, v in prefixes.items()})
    except (SyntaxError, RuntimeError, ValueError) as error:
        if word := _REFUSED.search(bare(query)):
            cause = f"{word[1].upper()} is refused: a query only reads, and only the given graph"
        else:
            cause = "not valid SPARQL: " + " ".join(str(error).split())[:200]
        raise BadInput(f"{name}: {cause}") from None


def _answer(result: Result) -> Answer:
    if result.type == "ASK":
        return Answer(["answer"], [[bool(result)]])
    if result.graph is not None:
        triples = sorted(result.graph, key=str)
        return Answer(["subject", "predicate", "object"], [[*map(_cell, t)] for t in triples])
    names = result.vars or []
    return Answer([*map(str, names)], [[_cell(row[n]) for n in names] for row in result.bindings])


def _cell(term: object) -> AnswerCell:
    if isinstance(term, rdflib.BNode):
        return term.n3()
    value = term.value if isinstance(term, rdflib.Literal) and not term.ill_typed else None
    if isinstance(value, int):
        return value
    if isinstance(value, float | Decimal) and math.isfinite(value):  # JSON has no NaN or infinity
        return float(value)
    return None if term is None else str(term)
