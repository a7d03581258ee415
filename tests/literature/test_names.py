"""Lists of names as people write them. `*` marks a body and `?` what is kept as unclear."""

import json

import bibtexparser
import pytest
from bibtexparser.middlewares import SeparateCoAuthors
from hypothesis import given, settings
from hypothesis import strategies as st
from rdflib import FOAF

from joulefront.literature import tables
from joulefront.literature.export import bibtex
from joulefront.literature.ingest import write
from joulefront.store.parquet import read_table, write_table
from literature.samples import book, graph_of, only_row, problems, read_texts, rows


def bib(names, more=""):
    return f"@article{{k, title = {{T}}, author = {{{names}}}, {more}}}"


def ris(*names):
    return "TY  - JOUR\nTI  - T\n" + "".join(f"AU  - {name}\n" for name in names) + "ER  -\n"


def csl(*names):
    return json.dumps({"type": "book", "title": "T", "author": names})


def shown(row, role="authors"):
    marks = dict.fromkeys(row["organisations"], "*") | dict.fromkeys(row["unclear_names"], "?")
    names = [marks.get(name, "") + name for name in row[role] or []]
    return " | ".join(names + ["+"] * (role in row["shortened"]))


TWO = "Gropp, W. | Lusk, E."
THREE = TWO + " | Skjellum, A."
ANYWHERE = {
    **dict.fromkeys(
        [
            "Gropp, W. and Lusk, E.",
            "Gropp, W. AND Lusk, E.",
            "Gropp, W. And Lusk, E.",
            "Gropp, W. und Lusk, E.",
            "Gropp, W. & Lusk, E.",
            "Gropp, W., & Lusk, E.",
            "Gropp, W. &amp; Lusk, E.",
            "Gropp, W.[1] with Lusk, E.[2]",
            "Gropp, W.; Lusk, E.;",
            "Gropp, W., Lusk, E.,",
            "and Gropp, W. and and Lusk, E. and",
            "Gropp W., Lusk E.",
            "Gropp W. and Lusk E.",
            "Gropp, W.1,2, Lusk, E.3*",
            "Gropp, W.¹ and Lusk, E.²†",
            "Gropp, W. (University of Illinois, Urbana) and Lusk, E. <name@example.org>",
            "Gropp, W., 1955-; Lusk, E. (7003383232)",
            "Gropp, W. and Anonymous and Lusk, E.",
        ],
        TWO,
    ),
    **dict.fromkeys(
        [
            "Gropp, W., Lusk, E., and Skjellum, A.",
            "Gropp, W., Lusk, E. & Skjellum, A.",
            "Gropp, W.; Lusk, E.; and Skjellum, A.",
            "Gropp W., Lusk E., Skjellum A.",
        ],
        THREE,
    ),
    **{
        f"Gropp, W. and Lusk, E.{marker}": TWO + " | +"
        for marker in (
            *(" and others", " and Others", ", others", " and {others}", " and 12 others"),
            *(" et al.", ", et al", " et. al.", " and et al.", " [et al.]", " and {et al.}"),
            *(" u. a.", " u.a.", " и др.", ", ...", " …"),
        )
    },
    "Gropp, W., ... & Lusk, E.": TWO + " | +",
    "al., Gropp W. et": "Gropp, W. | +",
    **dict.fromkeys(["Anonymous", "Anon.", "{Anonymous}", "[No author name available]", "-"], ""),
    "Dongarra JJ, Luszczek P, Petitet A": "Dongarra, JJ | Luszczek, P | Petitet, A",
    "Knuth, Donald E., Plass, Michael F.": "Knuth, Donald E. | Plass, Michael F.",
    "Steele, G. L., Jr., Sussman, G. J.": "Steele, G. L., Jr. | Sussman, G. J.",
    **dict.fromkeys(
        ["Steele, Jr., Guy L.", "Steele Jr., Guy L.", "Guy L. Steele, Jr.", "Guy L. Steele Jr."],
        "Steele, Guy L., Jr.",
    ),
    "{Barnes and Noble, Inc.} and Lusk, E.": "*Barnes and Noble, Inc. | Lusk, E.",
    "{Gropp, W. and Lusk, E.}": TWO,
    "Gropp, W. on behalf of the MPI Forum": "Gropp, W. | *MPI Forum",
    "Team, R Core": "*R Core Team",
    **{
        body: f"*{body}"
        for body in (
            "National Institute of Standards and Technology",
            "University of California, Berkeley",
            "Advanced Micro Devices, Inc.",
            "World Health Organization (WHO)",
        )
    },
    # These only look like markers or lists.
    **{
        name: name
        for name in (
            *("Family, U. A.", "Family, Ed", "Family, ED", "Anon, A.", "And, Metin", "Aristotle"),
            *("de Supinski, Bronis R.", "Portegies Zwart, Simon F.", "Ramón y Cajal, Santiago"),
            *("van de Geijn, Robert Alexander", "LI, WEI", "Wei LI", "Family1, Given1", "AT&T"),
        )
    },
    "{García Márquez}, Gabriel José": "García Márquez, Gabriel José",
    "García Márquez, Gabriel José and Lusk, E.": "García Márquez, Gabriel José | Lusk, E.",
}


@pytest.mark.parametrize("form", [bib, ris, csl])
def test_a_list_reads_the_same_in_any_format_and_after_an_export(tmp_path, form):
    found = {text: read_texts(tmp_path, form(text)) for text in ANYWHERE}
    again = {text: read_texts(tmp_path, bibtex(rows(found[text]))) for text in ANYWHERE}
    for libraries in (found, again):
        assert {text: shown(*rows(library)) for text, library in libraries.items()} == ANYWHERE
        assert not any(library.notices for library in libraries.values())


IN_FULL = "Gropp, William | Lusk, Ewing | Skjellum, Anthony"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (bib("William Gropp, Ewing Lusk, Anthony Skjellum"), IN_FULL),
        (bib("William Gropp, Ewing Lusk, and Anthony Skjellum"), IN_FULL),
        (bib("Gropp, William, Ewing Lusk, and Anthony Skjellum"), IN_FULL),
        (bib(r"William Gropp$^{1,2}$ \and Ewing Lusk\thanks{A, B} \& Anthony Skjellum3"), IN_FULL),
        (bib(r"W.~Gropp, E.~Lusk \textit{et~al.}"), TWO + " | +"),
        (bib("W. {Gropp} and E. {Lusk} and Guy {Steele, Jr.}"), TWO + " | Steele, Guy, Jr."),
        (bib("Lusk, E. and Thomas More"), "Lusk, E. | More, Thomas"),
        (bib("William Gropp, Ewing Lusk and Anthony Skjellum"), IN_FULL),
        (bib("family=Geijn, given=Robert, prefix=van de"), "van de Geijn, Robert"),
        (bib("Lusk, E. and others", "collaboration = {SEA}"), "Lusk, E. | *SEA Collaboration | +"),
        (
            bib("{Virgo Collaboration}", "collaboration = {Virgo, Particle Data Group}"),
            "*Virgo Collaboration | *Particle Data Group",
        ),
        ("@article{k, Author = {{Lusk, E.}}, Title = {{T}}, Year = {{1999}}}", "Lusk, E."),
        (ris("W. Gropp, E. Lusk", "et al."), "W. Gropp | E. Lusk | +"),
        (ris("Wang, Y.", "Wang, Y."), "Wang, Y. | Wang, Y."),
        (ris("Ernst & Young,", "Gropp W.,"), "*Ernst & Young | Gropp, W."),
        (ris("Lusk, E.\nA1  - Lusk, E."), "Lusk, E."),
        ("%0 Book\n%T T\n%A Gropp, W.\nLusk, E.\n%A et al.", TWO + " | +"),
        ("PMID- 1\nTI  - T\nAU  - Steele GL Jr\nAU  - et al.", "Steele, GL, Jr | +"),
        ("PT J\nAU [Anonymous]\nTI T\nER", ""),
        (csl({"family": "Lusk", "given": "E."}, {"literal": "others"}), "Lusk, E. | +"),
        (csl({"family": "Lusk", "given": "E."}, {"family": "al.", "given": "et"}), "Lusk, E. | +"),
        (csl({"literal": "Gropp, W.; Lusk, E."}, {"family": "&NA;"}), TWO),
        (csl({"family": "Gropp, W., Lusk, E."}), TWO),
        (
            '{"title": "T", "is_authors_truncated": true,'
            '"authorships": [{"raw_author_name": "E. Lusk"}]}',
            "E. Lusk | +",
        ),
        (book("100 1 _aLusk, E.", "245 _aT /\n_cE. Lusk ... [et al.]."), "Lusk, E. | +"),
        (book("100 0 _aAnonymous.", "245 _aT"), ""),
        (
            "@prefix d: <http://purl.org/dc/terms/> ."
            "<https://semopenalex.org/work/W1> d:title 'T';"
            "d:creator 'Gropp, W.; Lusk, E.', [ <http://xmlns.com/foaf/0.1/name> 'et al.' ] .",
            TWO + " | +",
        ),
    ],
)
def test_what_is_particular_to_a_format(tmp_path, text, expected):
    assert shown(only_row(tmp_path, text)) == expected


@pytest.mark.parametrize(
    ("names", "authors", "editors"),
    [
        ("Gropp, W. and Lusk, E. (eds.)", "", TWO),
        ("Gropp, W., & Lusk, E., editors", "", TWO),
        ("Gropp, W.; Lusk, E. u. a. (Hrsg.)", "", TWO + " | +"),
        ("edited by Gropp, W. and Lusk, E.", "", TWO),
        ("Gropp, W. and Lusk, E. (Ed.)", "Gropp, W.", "Lusk, E."),
    ],
)
@pytest.mark.parametrize("form", [bib, ris])
def test_editors_among_the_authors(tmp_path, form, names, authors, editors):
    row = only_row(tmp_path, form(names))
    assert (shown(row), shown(row, "editors")) == (authors, editors)


@pytest.mark.parametrize(
    "names",
    [
        "William Gropp, Ewing Lusk",
        "Gropp, Lusk, Skjellum",
        "Gropp, Lusk and Skjellum",
        "Gropp, William, Lusk, Ewing",
        "Gropp, W. Lusk, E.",
        "William Gropp Ewing Lusk Anthony Skjellum",
        "William Gropp, University of Illinois",
        "Food and Drug Administration",
        "Ernst & Young",
        "William Gropp/Ewing Lusk",
    ],
)
@pytest.mark.parametrize("form", [bib, ris])
def test_an_ambiguous_list_is_named_and_makes_no_person(tmp_path, form, names):
    library = read_texts(tmp_path, form(names))
    ((line, message),) = problems(library)
    assert line == 1 and f"{names!r} may be one name or several" in message
    assert [*map(shown, rows(library))] == [f"?{names}"]
    assert not [*graph_of(library).objects(None, FOAF.name)]
    assert "author = {{" + names.replace("&", r"\&") + "}}" in bibtex(rows(library))


def test_a_body_does_not_decide_how_the_name_before_it_is_read(tmp_path):
    (row,) = rows(read_texts(tmp_path, bib("García Márquez, Gabriel José and {MPI Forum}")))
    assert shown(row) == "?García Márquez, Gabriel José | *MPI Forum"


def test_a_shortened_list_survives_the_table_the_graph_and_the_export(tmp_path):
    library = read_texts(tmp_path, bib("Lusk, E. and others", "collaboration = {SEA}"))
    write(library, tmp_path, tmp_path / "graph.ttl")
    exported = bibtex(tables.stored_works(tmp_path))
    (entry,) = bibtexparser.parse_string(exported, append_middleware=[SeparateCoAuthors()]).entries
    assert entry["author"] == ["Lusk, E.", "{SEA Collaboration}", "others"]
    again = only_row(tmp_path, (tmp_path / "graph.ttl").read_text())
    assert shown(again) == "Lusk, E. | *SEA Collaboration | +"


def test_a_table_without_the_columns_on_lists_is_exported(tmp_path):
    write(read_texts(tmp_path, bib("Lusk, E.")), tmp_path, tmp_path / "graph.ttl")
    table = read_table(tmp_path / "works.parquet").drop_columns(["shortened", "unclear_names"])
    write_table(tmp_path / "works.parquet", table.to_pylist(), table.schema)
    assert "author = {Lusk, E.}" in bibtex(tables.stored_works(tmp_path))


@pytest.mark.parametrize(
    ("lists", "expected"),
    [
        (["Gropp, W. et al.", "Gropp, W.; Lusk, E."], TWO),
        (["Gropp, W. et al.", "Gropp, W."], "Gropp, W. | +"),
        (["Gropp, W.; Lusk, E.", "Gropp, W. et al."], TWO),
        (["Anonymous", "Gropp, W.; Lusk, E."], TWO),
        (["William Gropp, Ewing Lusk", "Gropp, W.; Lusk, E."], TWO),
    ],
)
def test_merging_keeps_the_list_that_names_more(tmp_path, lists, expected):
    library = read_texts(tmp_path, *(bib(names, "doi = {10.1000/a}") for names in lists))
    assert [*map(shown, rows(library))] == [expected]


_WORDS = ["Ab", "Cd", "E.", "FG", "van", "Jr.", "and", "others", "et al.", "(eds.)", "Team", "of"]
_WORDS += [*",;&()1*", "{", "}", "family=", "Inc."]


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(st.lists(st.sampled_from(_WORDS), max_size=9).map(" ".join))
def test_no_list_gives_a_marker_or_an_empty_name(tmp_path_factory, names):
    (row,) = rows(read_texts(tmp_path_factory.getbasetemp(), ris(names)))
    for name in (row["authors"] or []) + (row["editors"] or []):
        assert name.isprintable() and name == name.strip(" ,;") != ""
        assert "et al" not in name and name not in ("others", "and", "(eds.)")
