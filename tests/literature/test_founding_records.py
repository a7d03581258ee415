"""The five founding records, against values that other tools extracted."""

import json
import re
from collections import Counter

import pytest
from rdflib import Graph, URIRef

from joulefront.literature.formats.koha_text import read_fields
from joulefront.literature.ingest import read, write
from joulefront.store.parquet import read_table
from literature.samples import SHIPPED, rows
from support import shared

BOOK = "cluster-tools-book.txt"
PAPERS = ["cuda-openacc.txt", "e-bats.txt", "low-power-collectives.txt", "openstaple.txt"]


def reference(name):
    return json.loads(shared(f"literature/{name}").read_text())


def original(name):
    return shared(f"literature/records/{name}")


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("founding")
    library = read([original(name) for name in [BOOK, *PAPERS]])
    assert library.notices == []
    write(library, folder, folder / "knowledge.ttl")
    return folder


@pytest.fixture(scope="module")
def graph(results):
    return Graph().parse(results / "knowledge.ttl")


def table_rows(results, table, name):
    everything = read_table(results / f"{table}.parquet").to_pylist()
    return [row for row in everything if row["source_file"] == name]


@pytest.mark.parametrize("name", PAPERS)
def test_a_paper_gives_its_expected_values(results, graph, name):
    (row,) = table_rows(results, "works", name)
    work = URIRef(row["work_id"])
    names = {entry["iri"]: name for name, entry in reference("predicates.json").items()}
    statements = [(names[str(p)], value) for p, value in graph.predicate_objects(work)]
    to_self = statements.count(("hasRelatedWork", work))
    same_name = ("doi", "year", "title", "work_type", "crossref_type", "cited_by_count")
    assert work not in map(URIRef, row["related_works"])
    assert reference("expected.json")["records"][name] == {
        **{key: row[key] for key in same_name},
        "work": row["work_id"],
        "statements": len(statements),
        "cites": len(table_rows(results, "citations", name)),
        "creators": len(row["author_ids"]),
        "concepts": len(row["concepts"]),
        "related_works": len(row["related_works"]) + to_self,
        "related_to_self": to_self,
        "abstract_chars": len(row["abstract"]),
        "predicates": Counter(predicate for predicate, _ in statements),
    }


def test_the_book_gives_its_expected_values(results, graph):
    (row,) = table_rows(results, "works", BOOK)
    fields = read_fields(original(BOOK).read_text(encoding="utf-8"))
    (contributor,) = graph.query("SELECT ?name { ?work dct:contributor/foaf:name ?name }")
    expected = reference("expected.json")["records"][BOOK]
    del expected["method"]
    assert expected == {
        **{key: row[key] for key in expected.keys() & row.keys()},
        "not_an_author": f"{contributor.name} (710)",
        "fields_without_leader": sum(field.tag != "000" for field in fields),
        "subfields": sum(len(field.subfields) for field in fields),
    }


@pytest.mark.parametrize("name", PAPERS)
def test_every_statement_has_its_real_iri_and_datatype(graph, name):
    predicates = reference("predicates.json")
    for line in original(name).read_text().splitlines()[4:]:
        work, predicate, shown = line.removesuffix(" @default.").split(" ", 3)[1:]
        entry = predicates[predicate]
        objects = graph.objects(
            URIRef("https://semopenalex.org/work/" + work), URIRef(entry["iri"])
        )
        if "object_prefix" in entry:
            assert URIRef(entry["object_prefix"] + shown) in objects
        else:
            (literal,) = objects
            assert str(literal) == shown[1:-1]
            datatype = graph.qname(literal.datatype) if literal.datatype else "xsd:string"
            assert datatype == entry["datatype"]


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.name)
def test_a_shipped_record_is_the_original_without_its_prose(path):
    lines = original(path.name).read_text(encoding="utf-8").splitlines()
    kept = [line for line in lines if not re.match(r"- W\d+ abstract |520 ", line)]
    assert len(kept) == len(lines) - 1
    if path.name != BOOK:
        kept[1:3] = [f"Showing items 1 to {len(kept) - 4} of", str(len(kept) - 4)]
    assert path.read_text(encoding="utf-8").splitlines() == kept


def test_the_shipped_records_are_whole_and_have_no_abstracts():
    library = read(SHIPPED)
    assert library.notices == []
    assert sorted(row["source_file"] for row in rows(library)) == [BOOK, *PAPERS]
    assert {row["abstract"] for row in rows(library)} == {None}
