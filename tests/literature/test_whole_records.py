"""One well-known paper with all its fields, written out in each family of formats.

The abstract, the keywords and the OpenAlex numbers are made up.
"""

import json
import re
from collections import Counter
from datetime import date

import pytest
from rdflib import Graph

from joulefront.literature.export import bibtex
from joulefront.literature.ingest import read
from joulefront.literature.tables import citation_rows
from literature.samples import SHIPPED, WORK, graph_of, only_row, problems, read_texts, rows

TITLE, DOI = "The Byzantine Generals Problem", "10.1145/357172.357176"
VENUE = "ACM Transactions on Programming Languages and Systems"
PEOPLE = [("Lamport", "Leslie"), ("Shostak", "Robert"), ("Pease", "Marshall")]
INVERTED = [f"{family}, {given}" for family, given in PEOPLE]
SPOKEN = [f"{given} {family}" for family, given in PEOPLE]
CITED_DOI, CITED_TITLE = "10.1145/322186.322188", "New directions in cryptography"
PAPER = {
    "title": TITLE,
    "doi": DOI,
    "year": 1982,
    "month": 7,
    "venue": VENUE,
    "volume": "4",
    "issue": "3",
    "first_page": "382",
    "last_page": "401",
    "abstract": "Some agree and some lie.",
    "authors": INVERTED,
    "subjects": ["faults", "votes"],
}

BIBTEX = f"""@article{{generals, author = {{{" and ".join(SPOKEN)}}}, title = {{{TITLE}}},
  journal = {{{VENUE}}}, year = 1982, month = jul, volume = 4, number = 3, pages = {{382--401}},
  doi = {{{DOI}}}, keywords = {{faults, votes}}, abstract = {{Some agree and some lie.}}}}"""
RIS = "".join(
    f"{tag}  - {text}\n"
    for tag, text in [
        *[("TY", "JOUR"), ("TI", TITLE), *(("AU", name) for name in INVERTED), ("T2", VENUE)],
        *[("PY", "1982/07//"), ("VL", 4), ("IS", 3), ("SP", 382), ("EP", 401), ("DO", DOI)],
        *[("KW", "faults"), ("KW", "votes"), ("AB", PAPER["abstract"]), ("ER", "")],
    ]
)
WEB_OF_SCIENCE = f"""PT J
AU Lamport, L
   Shostak, R
   Pease, M
AF {INVERTED[0]}
   {INVERTED[1]}
   {INVERTED[2]}
TI The Byzantine
   Generals Problem
SO {VENUE}
DE faults; votes
AB Some agree and some lie.
CR Pease M, 1980, J ACM, V27, P228, DOI {CITED_DOI}
   Diffie W, 1976, {CITED_TITLE}
PD JUL
PY 1982
VL 4
IS 3
BP 382
EP 401
DI {DOI}
ER
"""
CSL = {
    "type": "article-journal",
    "title": TITLE,
    "author": [{"family": family, "given": given} for family, given in PEOPLE],
    "container-title": VENUE,
    "issued": {"date-parts": [[1982, 7]]},
    "volume": 4,
    "issue": "3",
    "page": "382-401",
    "DOI": DOI,
    "keyword": "faults, votes",
    "abstract": PAPER["abstract"],
}
CROSSREF = CSL | {
    "type": "journal-article",
    "title": [TITLE],
    "container-title": [VENUE],
    "abstract": "<jats:p>Some agree and some lie.</jats:p>",
    "is-referenced-by-count": 12,
    "reference": [
        {"key": "a", "DOI": CITED_DOI},
        {"key": "b", "author": "Diffie", "year": "1976", "article-title": CITED_TITLE},
    ],
}
OPENALEX = {
    "id": "https://openalex.org/W1",
    "doi": f"https://doi.org/{DOI}",
    "title": TITLE,
    "publication_year": 1982,
    "publication_date": "1982-07-01",
    "authorships": [
        {"author": {"id": f"https://openalex.org/A{3 - n}", "display_name": name}}
        for n, name in enumerate(SPOKEN)
    ],
    "primary_location": {"source": {"display_name": VENUE}},
    "biblio": {"volume": "4", "issue": "3", "first_page": "382", "last_page": "401"},
    "abstract_inverted_index": {"lie.": [4], "agree": [1], "Some": [0], "some": [3], "and": [2]},
    "keywords": [{"display_name": "faults"}, {"display_name": "votes"}],
    "concepts": [{"id": "https://openalex.org/C1", "display_name": "Consensus"}],
    "referenced_works": ["https://openalex.org/W2", "https://openalex.org/W3"],
}
# The authors are listed out of order, and their authorships give their places.
TURTLE = f"""@prefix d: <http://purl.org/dc/terms/> . @prefix f: <http://xmlns.com/foaf/0.1/> .
@prefix s: <https://semopenalex.org/ontology/> . @prefix x: <http://www.w3.org/2001/XMLSchema#> .
@prefix a: <https://semopenalex.org/author/> . @prefix e: <https://example.org/> .
<{WORK}W1> a <https://semopenalex.org/class/Work> ; d:title "{TITLE}" ;
  d:date "1982-07-01"^^x:date ; d:creator a:A1, a:A2, a:A3 ; s:hasAuthorship e:last, e:first ;
  s:hasPrimaryLocation e:place ; s:isRetracted "False" .
e:first s:position "first" ; s:hasAuthor a:A3 . e:last s:position "last" ; s:hasAuthor a:A1 .
a:A3 f:name "{SPOKEN[0]}" . a:A2 f:name "{SPOKEN[1]}" . a:A1 f:name "{SPOKEN[2]}" .
e:place s:hasSource e:journal . e:journal f:name "{VENUE}" .
"""
# The text, what it gives beyond PAPER, and how many works it cites.
FORMS = {
    "BibTeX": (BIBTEX, {"citation_key": "generals"}, 0),
    "RIS": (RIS, {"crossref_type": "journal-article"}, 0),
    "Web of Science": (WEB_OF_SCIENCE, {}, 2),
    "CSL": (json.dumps(CSL), {"crossref_type": "journal-article"}, 0),
    "Crossref": (json.dumps({"status": "ok", "message": CROSSREF}), {"cited_by_count": 12}, 2),
    "OpenAlex": (
        json.dumps(OPENALEX),
        {"authors": SPOKEN, "month": None, "date": date(1982, 7, 1), "work_id": f"{WORK}W1"},
        2,
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_field_is_read(tmp_path, form):
    text, more, citations = FORMS[form]
    library = read_texts(tmp_path, text)
    (row,) = rows(library)
    assert {column: row[column] for column in PAPER | more} == PAPER | more
    assert (len(citation_rows(library.works)), library.notices) == (citations, [])


@pytest.mark.parametrize("form", ["Web of Science", "Crossref"])
def test_a_reference_without_a_doi_is_kept_as_text(tmp_path, form):
    graph = graph_of(read_texts(tmp_path, FORMS[form][0]))
    ((text,),) = graph.query("SELECT ?t { [] cito:cites/dct:bibliographicCitation ?t }")
    assert re.fullmatch(f"Diffie( W)?, 1976, {CITED_TITLE}", text)


def test_a_concept_keeps_its_name(tmp_path):
    graph = graph_of(read_texts(tmp_path, json.dumps(OPENALEX)))
    ((concept, name),) = graph.query("SELECT ?c ?n { [] soa:hasConcept ?c . ?c skos:prefLabel ?n }")
    assert (str(concept), str(name)) == ("https://semopenalex.org/concept/C1", "Consensus")


def test_pages_of_crossref_join_by_their_offsets(tmp_path):
    first, second = (
        json.dumps({"message": {"total-results": 2, "query": {"start-index": n}, "items": [work]}})
        for n, work in enumerate([CROSSREF, {"DOI": CITED_DOI, "title": ["Reaching agreement"]}])
    )
    library = read_texts(tmp_path, second, first)
    assert (len(library.works), library.notices) == (2, [])
    ((_, message),) = problems(read_texts(tmp_path, second))
    assert message.endswith("of 2")


def test_ris_from_pubmed_has_its_number_as_the_accession(tmp_path):
    texts = (RIS.replace("ER  -", f"DB  - {name}\nAN  - 12\nER  -") for name in ("PubMed", "Other"))
    assert [only_row(tmp_path, text)["pmid"] for text in texts] == ["12", None]


def test_rdf_gives_the_order_of_authors_and_the_venue_through_other_nodes(tmp_path):
    row = only_row(tmp_path, TURTLE)
    assert (row["authors"], row["venue"], row["date"]) == (SPOKEN, VENUE, date(1982, 7, 1))
    assert row["is_retracted"] is False


def test_triples_about_other_things_reach_the_graph_with_their_types(tmp_path):
    values = '"1982-07-01"^^x:date, true, 7, 2.5, "sept"@fr, "a \\"b\\"\\n", e:other'
    text = f"{TURTLE}e:thing e:has {values} ."
    theirs = {t for t in Graph().parse(data=text) if str(t[0]) == "https://example.org/thing"}
    assert len(theirs) == 7 and theirs <= set(graph_of(read_texts(tmp_path, text)))


def test_an_export_reads_back_the_same(tmp_path):
    book = """@book{art, author = {Knuth, Donald E.}, title = {Fundamental Algorithms}, year = 1997,
      series = {The Art of Computer Programming}, edition = 3, publisher = {Addison-Wesley},
      address = {Reading, Mass.}, isbn = {0-201-89683-4}, keywords = {lists, linked; trees}}"""
    dated = "@article{cited, title = {" + CITED_TITLE + "}, date = {1976-11-01}}"
    before = rows(read_texts(tmp_path, BIBTEX, book, dated))
    after = read_texts(tmp_path, bibtex(before))
    columns = [*PAPER, "date", "citation_key", "series", "edition", "publisher", "place", "isbn"]
    assert after.notices == []
    kept = [{row["title"]: [row[c] for c in columns] for row in r} for r in (before, rows(after))]
    assert kept[0] == kept[1] and len(kept[0]) == 3


def test_a_shipped_page_gives_what_its_lines_say():
    pages = [path for path in SHIPPED if path.read_text().startswith("Matches")]
    assert len(pages) == 4
    for path in pages:
        lines = re.findall(r'(?m)^- (W\d+) (\w+) "?(.*?)"? @default\.$', path.read_text())
        counts, last = Counter(name for _, name, _ in lines), {name: v for _, name, v in lines}
        library = read([path])
        (row,) = rows(library)
        assert (row["work_id"], row["title"]) == (WORK + lines[0][0], last["title"])
        assert (row["doi"] or "") == last.get("doi", "").removeprefix("https://doi.org/").lower()
        numbers = int(last["hasPublicationYear"]), int(last["citedByCount"])
        assert (row["year"], row["cited_by_count"]) == numbers
        sizes = len(row["author_ids"]), len(row["concepts"]), len(citation_rows(library.works))
        assert sizes == (counts["creator"], counts["hasConcept"], counts["cites"])
        assert row["work_id"] not in row["related_works"]
