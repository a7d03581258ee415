"""Read claims files, and refuse whatever no study could make sense of."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pyoxigraph import NamedNode

from joulefront.claims import columns
from joulefront.claims.formula import Formula
from joulefront.config.claims import Claim, Claims
from joulefront.config.reading import Keys, Mistake, YamlDocument
from joulefront.config.study import Study
from joulefront.errors import BadInput, suggestion
from joulefront.files import workflow_home
from joulefront.literature.identifiers import doi_iri, parse_doi


@dataclass(frozen=True)
class StatedClaim:
    """A claim as its file states it."""

    name: str
    claim: Claim
    formula: Formula
    works: list[str]  # the IRIs of its work
    file: str  # without its folder, since results get published
    line: int


def founding_file() -> Path:
    return workflow_home() / "resources/claims.yaml"


def read_claims(files: Sequence[Path], founding: Path | None = None) -> list[StatedClaim]:
    """The founding claims, and then those of the files."""
    distinct = {path.resolve(): path for path in [founding or founding_file(), *files]}
    found: dict[str, StatedClaim] = {}
    for path in distinct.values():
        document = YamlDocument.read([path])
        if not document.data:
            raise BadInput(f"{path}: it holds no claim")
        try:
            for stated in _claims(document, path):
                if (first := found.setdefault(stated.name, stated)) is not stated:
                    cause = f"the name is taken, in {first.file}:{first.line}"
                    raise Mistake((stated.name,), cause)
        except Mistake as mistake:
            raise document.locate(mistake) from None
    return list(found.values())


def _claims(document: YamlDocument, path: Path) -> Iterator[StatedClaim]:
    file = os.fsencode(path.name).decode(errors="backslashreplace")
    for name, body in document.data.items():
        if not isinstance(body, dict):
            raise Mistake((name,), "expected a claim's name, and its keys indented below it")
    for name, claim in document.parse(Claims).root.items():
        try:
            formula = Formula(claim.quantity)
        except BadInput as error:
            raise Mistake((name, "quantity"), str(error)) from None
        _check_columns(name, claim, formula)
        if isinstance(claim.to_test, dict):
            _check_config(document, (name, "to_test"), claim.to_test)
        works = [_iri(text, (name, "work")) for text in claim.work or ()]
        place = document.places.get((name,)) or document.places["<<",]
        yield StatedClaim(name, claim, formula, works, file, int(place.rpartition(":")[2]))


def _iri(text: str, keys: Keys) -> str:
    if doi := parse_doi(text):
        return doi_iri(doi)
    try:
        return NamedNode(text).value  # the graph's serializer accepts exactly these
    except ValueError:
        cause = f"'{text}' is neither a DOI nor an IRI; for a title, use `title`"
        raise Mistake(keys, cause) from None


def _check_config(document: YamlDocument, keys: Keys, config: dict[str, object]) -> None:
    depth = len(keys)
    places = {at[depth:]: place for at, place in document.places.items() if at[:depth] == keys}
    YamlDocument(config, places or {(): document.places[()]}).parse(Study)


def _require(names: Iterable[str], known: Sequence[str], keys: Keys, what: str) -> None:
    for name in names:
        if name not in known:
            raise Mistake(keys, f"'{name}' is no {what}; {suggestion(name, known)}")


def _check_columns(name: str, claim: Claim, formula: Formula) -> None:
    """Factors and metrics have any names, so only a study can tell whether they exist."""
    table = claim.table
    _require([table], list(columns.SCHEMAS), (name, "table"), "table")
    own, numbers = columns.SCHEMAS[table].names, columns.numbers(table)
    if table == "cases":
        operands = [each for each in formula.names if each in own]
    else:
        operands = formula.names
    if table in columns.BY_LAUNCH:
        numbers += ["nodes", "ranks", "threads", "gpus", "cores"]
    _require(operands, numbers, (name, "quantity"), f"column of numbers in {table}")

    for key in ("select", "against", "match"):
        used = list(getattr(claim, key) or ())
        if table in columns.BY_LAUNCH:
            fixed = [*columns.BY_LAUNCH[table], *columns.SCHEMAS["cases"].names]
            what = "column that is the same in each launch"
            _require([each for each in used if each in own], fixed, (name, key), what)
        elif table != "cases":
            _require(used, columns.selectable(table), (name, key), f"column of {table}")
    if claim.against and not (claim.match or columns.is_of_cases(table) or table == "bags"):
        cause = f"rows of {table} have no factors: name under `match` what a baseline must share"
        raise Mistake((name, "against"), cause)
