"""What is particular to the tagged formats, JSON, MARC and RDF. The contents are made up."""

import json
from datetime import date

import pytest
from bench.literature_files import Work, written

from joulefront.errors import BadInput
from literature.samples import graph_of, only_row, problems, read_texts, rows, titles

TIDES, WAVES = (Work(n, t, [], 2001, "Text", [], []) for n, t in enumerate(["Tides", "Waves"]))
RDF = "@prefix d: <http://purl.org/dc/terms/> . @prefix w: <https://semopenalex.org/work/> .\n"

STYLES = {
    "RIS with a banner": (
        'Record #1 of 1\nProvider: A Press\nContent: text/plain; charset="UTF-8"\n\nTY - CPAPER\n'
        "T1 - Tides\nand waves\nY1 - 2019/06/08/\nKW - sea\nmoon\nSP - 3-9\nER -",
        {"title": "Tides and waves", "date": date(2019, 6, 8), "subjects": ["sea", "moon"]},
    ),
    "RIS from IEEE": (
        "TY  - CONF\nTI  - Tides\nPY  - 2019\nY1  - 17-22 Nov. 2019\nVO  - 3\nVL  - \nER  - ",
        {"month": 11, "volume": "3", "crossref_type": "proceedings-article"},
    ),
    "RIS from Cochrane": (
        "TY  -  JOUR\nT1  -  Tides\nJA  -  Seas\nSP  -  43\N{HYPHEN}58\nC3  -  PUBMED 12\n"
        "UR  -  http://a.org/1 http://a.org/2\nER  -  \n",
        {"venue": "Seas", "last_page": "58", "pmid": "12", "url": "http://a.org/1"},
    ),
    "PubMed": (
        "\nPMID- 12\nDP  - 2006 Mar 1\nTI  - Tides and\n      MPI- waves.\nPG  - 1234-41\n"
        "FAU - Berg, Ann\nAU  - Berg A\nMH  - *Sea/physiology\nPT  - Retracted Publication\n",
        {"title": "Tides and MPI- waves", "last_page": "1241", "authors": ["Berg, Ann"]},
    ),
    "CSL": (
        '{"title": "<i>Tides</i> &amp; <script>", "issued": {"date-parts": [["2019", "6"]]},'
        '"author": [{"family": "Berg", "non-dropping-particle": "van"}, {"literal": "A Team"}]}',
        {"title": "Tides & <script>", "year": 2019, "authors": ["van Berg", "A Team"]},
    ),
    "JSON with odd types": (
        '{"type": 1, "title": ["\\ud800"], "author": "A. Berg","issued": {"date-parts": [[null]]}}',
        {"title": "\N{REPLACEMENT CHARACTER}", "authors": ["A. Berg"], "year": None},
    ),
    "MarcEdit": (
        "=LDR  00000nam\n=245  10$aMar{acute}ees {eacute} {dollar}5 :$bsub.\n\n\n",
        {"title": "Marées é $5", "subtitle": "sub"},
    ),
    "MARCXML over OAI": (
        "\n<?xml version='1.0' encoding='ISO-8859-1'?><OAI-PMH xmlns:m='urn:marc'>"
        "<record><header status='deleted'/></record><record><header/><metadata><m:record>"
        "<m:leader>nam a22</m:leader><m:datafield tag='245'><!-- <record> -->"
        "<m:subfield code='a'>A &amp; É</m:subfield></m:datafield></m:record></metadata></record>"
        "</OAI-PMH>",
        {"title": "A & É", "work_type": "book"},
    ),
    "RDF with languages and older names": (
        RDF + 'w:W1 d:title "Tides. {I}"@en; <https://semopenalex.org/property/citedByCount> "3";'
        '<http://prismstandard.org/namespaces/basic/2.0/doi> "https://doi.org/10.1000/A" .',
        {"title": "Tides. {I}", "cited_by_count": 3, "doi": "10.1000/a"},
    ),
}


@pytest.mark.parametrize("style", STYLES)
def test_an_exporters_style(tmp_path, style):
    text, expected = STYLES[style]
    assert expected.items() <= only_row(tmp_path, text).items()


@pytest.mark.parametrize(
    ("name", "whole", "damaged", "line", "cause", "left"),
    [
        ("ris", "ER  - \n", "", 1, "no ER line", 2),
        ("ris", "TY  - JOUR\n", "", 1, "lacks its first line", 2),
        ("ris", "ER  - \n\nTY  - JOUR\n", "AU  - A\nER -\nstray\nTY  - JOUR\n", 8, "no tag", 2),
        ("endnote", "%D 2001\n", "%D 2001\n%D 2002\n", 1, "a second year", 2),
        ("web_of_science", "EF\n", "", 17, "may be cut short", 2),
        ("csl", '"Tides",', '"Tides", "title": "Seas",', 2, "repeats a key", 1),
        ("csl", '"type"', '"itemType"', 2, "not a work", 1),
        ("marc_xml", '"245"', '"246"', 3, "no title", 1),
        ("marc_maker", "=520  ", "520 ", 5, "not a MARC field", 2),
        ("marc_maker", "\\$aText", "$aText", 5, "not a MARC field", 2),
        ("turtle", "2001", '"soon"', 5, "hasPublicationYear skipped", 2),
    ],
)
def test_damage_is_reported_with_its_line(tmp_path, name, whole, damaged, line, cause, left):
    library = read_texts(tmp_path, written(name, [TIDES, WAVES]).replace(whole, damaged, 1))
    ((found, message),) = problems(library)
    assert (found, len(library.works)) == (line, left) and cause in message
    assert "Waves" in titles(library)


@pytest.mark.parametrize(
    ("name", "whole", "damaged", "message"),
    [
        ("csl", '"Tides",', '"Tides,', "damaged JSON: .* line 5 column 3"),
        ("marc_xml", "Tides", "A & B", "line 5: damaged XML"),
        ("marc_xml", "</record>", "", "line 16: damaged XML: mismatched tag"),
        ("marc_xml", ' code="a"', "", "line 4: a field or subfield lacks"),
        ("marc_binary", "Waves", "Wav", "record 2: damaged MARC: .* bytes, not"),
        ("turtle", '"Text"', "Text", "line 7: damaged RDF"),
        ("turtle", '"Text"', "<<( <a:a> <a:b> 1 )>>", "line 5: .*RDF 1.2"),
    ],
)
def test_bad_syntax_is_an_error_with_its_place(tmp_path, name, whole, damaged, message):
    with pytest.raises(BadInput, match=f"0.txt.*{message}"):
        read_texts(tmp_path, written(name, [TIDES, WAVES]).replace(whole, damaged, 1))


def test_json_records_keep_their_lines_whatever_their_strings_hold(tmp_path):
    one = json.dumps({"type": "book", "title": 'A "{" ] \\', "author": [{"family": "}"}]})
    text = f'{{"items": [\n{one},\n\n{{"DOI":\n"10.1000/1"}}]}}\n\ufeff{{"DOI": "10.1000/2"}}'
    assert [entry.record.line for entry in read_texts(tmp_path, text).entries] == [2, 4, 6]


def test_rdf_records_keep_the_lines_on_which_they_start(tmp_path):
    text = RDF + (
        '# A comment. {\nw:W1\n  d:title """A. }\nB""" .\nPREFIX e: <urn:e>\n'
        f'w:W2 d:title "{"long " * 5000}". e:graph {{\n\nw:W3 d:title "C" }}\nw:W4 d:title "D".'
    )
    assert [entry.record.line for entry in read_texts(tmp_path, text).entries] == [3, 7, 9, 10]


def test_binary_marc_may_have_line_ends_between_its_records(tmp_path):
    text = written("marc_binary", [TIDES, WAVES]).replace("\x1d", "\x1d\r\n")
    library = read_texts(tmp_path, "\ufeff" + text)
    assert (titles(library), library.notices) == (["Tides", "Waves"], [])


def test_ris_files_joined_by_cat(tmp_path):
    one, other = ("\ufeff" + written("ris", [work]).rstrip("\n") for work in (TIDES, WAVES))
    library = read_texts(tmp_path, one + other)
    assert (titles(library), library.notices) == (["Tides", "Waves"], [])


@pytest.mark.parametrize("numbers", [(1, 2), (None, None)], ids=["numbered", "by cursor"])
def test_pages_of_json_join(tmp_path, numbers):
    pages = [
        json.dumps({"meta": {"count": 2, "page": n, "per_page": 1}, "results": [json.loads(text)]})
        for n, text in zip(numbers, (written("openalex", [w]) for w in (TIDES, WAVES)), strict=True)
    ]
    for texts in (pages, ["".join(pages)], [f"[{pages[1]}, {pages[0]}]"]):
        library = read_texts(tmp_path, *texts)
        assert (titles(library), library.notices) == (["Tides", "Waves"], [])
    ((_, message),) = problems(read_texts(tmp_path, pages[0], pages[0]))
    assert message.endswith("of 2")


def test_marc_8_is_decoded(tmp_path):
    data = written("marc_binary", [TIDES]).encode().replace(b"nam a", b"nam  ")
    assert only_row(tmp_path, data.replace(b"Tides", b"T\xe2ids"))["title"] == "Tíds"


def test_a_doctype_is_refused(tmp_path):
    with pytest.raises(BadInput, match="DOCTYPE"):
        read_texts(tmp_path, '<!DOCTYPE a [<!ENTITY b "c">]>' + written("marc_xml", [TIDES]))


def test_rdf_about_other_things_is_kept_with_its_source(tmp_path):
    texts = [RDF + f'<relative> d:creator _:a . _:a d:title "{n}" .' for n in "12"]
    library = read_texts(tmp_path, *texts)
    query = "SELECT ?file ?t { [] dct:source ?file; foaf:topic ?a . ?a dct:title ?t } ORDER BY ?t"
    found = [tuple(map(str, row)) for row in graph_of(library).query(query)]
    assert found == [("0.txt", "1"), ("1.txt", "2")]
    assert rows(library) == [] and "no record of a work" in library.notices[0].message
