"""`literature query` and `literature export`, on a library of three works."""

import csv
import json
import select
import socket

import pytest
from bench.literature_files import Work, written
from rdflib import Graph, Literal, URIRef
from typer.testing import CliRunner

from joulefront.cli import app
from joulefront.errors import BadInput
from joulefront.literature.graph import load_graph, write_turtle
from joulefront.literature.query import find_query, ready_queries
from joulefront.literature.vocabulary import XSD
from literature.samples import WORK, read_texts, titles

ODD = '=1+1 "} ; DROP ALL # \\ <b>'
WORKS = [
    Work(1, ODD, [], 2001, "Text", [], [5]),
    Work(2, "Tides from a service", [], 2002, "Text", [1, 9], [5, 6]),
    Work(3, "Waves", [], 2003, "Text", [1], [5]),
]


def literature(*arguments):
    words = ["literature", *map(str, arguments)]
    return CliRunner().invoke(app, words, catch_exceptions=False).stdout


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    (folder / "works.ttl").write_text(written("turtle", WORKS))
    graph = folder / "results/knowledge.ttl"
    literature("ingest", folder / "works.ttl", "--out", folder / "results/tables", "--graph", graph)
    with graph.open("a") as file:
        file.write("@prefix ex: <urn:example:> .\nex:run ex:joules 2.5e0 ; ex:checked true .\n")
    return folder / "results"


@pytest.fixture(autouse=True)
def in_the_study(results, monkeypatch):
    monkeypatch.chdir(results.parent)


def answer(query):
    return [list(row.values()) for row in json.loads(literature("query", query, "--json"))["rows"]]


def test_ready_queries(results):
    assert [row[1:3] for row in answer("works")] == [[work.title, work.year] for work in WORKS]
    assert answer("most-cited") == [[WORK + "W1", ODD, 2], [WORK + "W9", None, 1]]
    assert [row[2] for row in answer("concepts")] == [3]
    assert [(row[0], row[2]) for row in answer("Citations")] == [
        (WORK + citing, WORK + "W1") for citing in ("W2", "W3")
    ]
    assert {row[2] for row in answer("sources")} == {"works.ttl"}
    graph, listing = Graph().parse(results / "knowledge.ttl"), literature("query")
    for name in ready_queries():
        assert name in listing
        assert len(answer(name)) == len(graph.query(find_query(name)[0])), name


def test_a_query_as_text_or_file_knows_the_graphs_prefixes(tmp_path):
    query = "SELECT ?j ?c { ?run ex:joules ?j ; ex:checked ?c }"
    (tmp_path / "mine").write_text(query, encoding="utf-16")
    assert answer(query) == answer(tmp_path / "mine") == [[2.5, True]]
    assert answer("ASK { ?w fabio:hasPublicationYear 1900 }") == [[False]]
    assert answer("CONSTRUCT WHERE { ?r ex:joules ?j }") == [
        ["urn:example:run", "urn:example:joules", 2.5]
    ]


@pytest.mark.filterwarnings("ignore:Parsing weird boolean")
def test_a_query_sees_named_graphs_and_gives_each_term_as_it_is(tmp_path):
    terms = '"maybe"^^xsd:boolean, "2020-01-02T03:04:05Z"^^xsd:dateTime, 1.5, "INF"^^xsd:double'
    path = tmp_path / "a #%20.trig"
    path.write_text(f"@prefix xsd: <{XSD}> .\n<urn:g> {{ <urn:s> <urn:p> {terms} }}")
    found = literature("query", "SELECT ?o { ?s ?p ?o }", "--graph", path, "--json")
    values = {row["o"] for row in json.loads(found)["rows"]}
    assert values == {"maybe", "2020-01-02T03:04:05Z", 1.5, "INF"}


def test_a_written_graph_loads_with_every_digit(tmp_path):
    values = (0.1 + 0.2, 1e-300, 2**70, True, ODD)
    triples = [(URIRef("urn:s"), URIRef("urn:p"), Literal(value)) for value in values]
    with (tmp_path / "knowledge.ttl").open("wb") as file:
        assert write_turtle(triples, {}, file) == len(values)
    assert set(load_graph(tmp_path)) == set(triples)


@pytest.mark.parametrize("text", [None, '<urn:s> <urn:p> "open', "<urn:s> <urn:p> 1 ;", "x:s a 1."])
def test_a_missing_or_damaged_graph_does_not_load(tmp_path, text):
    if text:
        (tmp_path / "knowledge.ttl").write_text(text)
    with pytest.raises(BadInput, match=r"knowledge.ttl: no(t a whole| such) graph"):
        load_graph(tmp_path)


def test_titles_stay_text():
    query = "SELECT ?t ?more { ?w dct:title ?t BIND ('a\\u001B[2J' AS ?more) } ORDER BY ?t LIMIT 1"
    table = literature("query", query)
    assert ODD in table and "\x1b" not in table
    assert [row[0] for row in csv.reader(literature("query", query, "--csv").splitlines())] == [
        "t",
        f"'{ODD}",
    ]


def test_the_refused_words_may_stand_in_names_and_text():
    query = "SELECT ?from { ?service dct:title ?from FILTER CONTAINS(?from, 'from a service') }"
    assert answer(query + " # LOAD") == [["Tides from a service"]]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * { SERVICE <URL> { ?s ?p ?o } }",
        "SELECT * { ?s ?p ?o.service silent<URL>{?s ?p ?o} }",
        "PREFIX : <URL> SELECT * { FILTER(1<2)SERVICE:x#>\n{ ?s ?p ?o } }",
        "SELECT * { \\u0053ERVICE <URL> { ?s ?p ?o } }",
        "SELECT * FROM <URL> { ?s ?p ?o }",
        "LOAD <URL>",
        "DELETE WHERE { ?s ?p ?o }",
    ],
)
def test_a_query_reads_nothing_else_and_changes_nothing(query):
    with socket.create_server(("127.0.0.1", 0)) as server:
        with pytest.raises(BadInput, match=r"is refused|not valid SPARQL"):
            answer(query.replace("URL", f"http://127.0.0.1:{server.getsockname()[1]}/"))
        assert select.select([server], [], [], 0)[0] == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["query", "wroks"], "did you mean 'works'"),
        (["query", "gone.rq"], "gone.rq: no such file"),
        (["query", "SELECT * {\n?s ?p }"], "not valid SPARQL.*2:"),
        (["query", "INSERT DATA { ex:a ex:b 1 }"], "INSERT is refused"),
        (["query", "ASK " + "{" * 101 + "}" * 101], "limit of 100 levels"),
        (["query", "SELECT (" + "1+" * 2000 + "1 AS ?n) {}"], "limit of 2,000"),
        (["query", "works", "--graph", "gone.ttl"], "no such graph"),
        (["query", "works", "--graph", "results/tables/works.parquet"], "not a whole graph"),
        (["export", "."], "no works.parquet"),
        (["export", "works.ttl", "--out", "works.ttl"], "being read"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(BadInput, match=message):
        literature(*arguments)


def test_export_from_the_tables_the_records_or_the_graph(tmp_path):
    exported = literature("export")
    literature("export", "works.ttl", "--out", tmp_path / "refs.bib")
    assert exported == (tmp_path / "refs.bib").read_text()
    assert exported == literature("export", "results/knowledge.ttl")
    assert titles(read_texts(tmp_path, exported)) == [work.title for work in WORKS]
