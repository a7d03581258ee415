"""Real exports, against values that other tools extracted, and through BibTeX and back."""

import json
import unicodedata

import bibtexparser
import pytest
import rispy
from bibtexparser.middlewares import SeparateCoAuthors
from rdflib import Dataset

from joulefront.literature.export import bibtex
from joulefront.literature.identifiers import parse_isbn
from joulefront.literature.ingest import read
from joulefront.literature.tables import citation_rows, work_rows
from literature.samples import SHIPPED, graph_of, read_texts, rows
from support import shared

FORMAT_NAMES = {"biblatex": "bibtex", "marc21": "binary", "ntriples": "n-triples", "wos": "science"}


@pytest.fixture(scope="module")
def samples():
    expected = json.loads(shared("literature/expected.json").read_text())["samples"]
    paths = sorted(shared("literature/samples").iterdir())
    assert {path.name for path in paths} == expected.keys()
    return {path.name: (read([path]), expected[path.name]) for path in paths}


def plain(title):
    return title and unicodedata.normalize("NFC", title).casefold().split()


def first_record(library):
    """Lines do not tell in a file of one line, so the works are put in the order of reading."""
    (work,) = [w for w in library.works if any(e is library.entries[0] for e in w.entries)]
    (row,) = work_rows([work])
    citations = len(citation_rows([work]))
    return row | {
        "key": row["citation_key"],
        "id": row["work_id"],
        "authors": len(row["authors"] or []),
        "cites": citations,
        "references": citations,
        "isbn_020a": row["isbn"],
    }


def test_every_sample_gives_its_expected_values(samples):
    for name, (library, expected) in samples.items():
        (summary,) = library.files
        family = expected["format"].partition("-")[0]
        assert FORMAT_NAMES.get(family, family) in summary.format.lower(), name
        counts = {
            "records": library.records,
            "triples": summary.triples,
            "with_doi": sum(
                len(w.entries)
                for w, r in zip(library.works, rows(library), strict=True)
                if r["doi"]
            ),
            "distinct_keys": len({e.record.subject for e in library.entries}),
        }
        if name == "biblatex-examples.bib":  # two entries are one paper, by their arXiv number
            counts["distinct_keys"] += 1
            for count in ("records", "distinct_keys"):  # two @set entries only list other entries
                counts[count] += 2
        assert {
            k: counts[k] for k in counts.keys() & expected.keys()
        }.items() <= expected.items(), name
        for key, value in expected.get("first", {}).items():
            found = first_record(library).get(key)
            if key.endswith("title"):
                assert plain(found) == plain(value), name
            elif key == "isbn_020a":
                assert found == [*map(parse_isbn, value)], name
            elif key == "id":
                assert found.rpartition("/")[2] == value.rpartition("/")[2], name
            elif key != "date_260c":  # the year comes from field 008
                assert found == value, (name, key)


def test_whole_files_get_no_warning_of_damage(samples):
    harmless = ("has no title", "a partial page", "holds no record")
    for library, _ in samples.values():
        assert [n for n in library.notices if not any(h in n.message for h in harmless)] == []


@pytest.mark.parametrize("name", ["scopus", "zotero", "googlescholar", "openalex"])
def test_ris_agrees_with_rispy(samples, name):
    theirs = rispy.load(shared(f"literature/samples/{name}.ris"), encoding="utf-8-sig")
    ours = sorted(rows(samples[f"{name}.ris"][0]), key=lambda row: row["source_line"])
    assert [(plain(row["title"]), row["authors"], plain(row["abstract"])) for row in ours] == [
        (
            plain(entry.get("title") or entry["primary_title"]),
            entry.get("authors") or entry.get("first_authors"),
            plain(entry.get("abstract")),
        )
        for entry in theirs
    ]


@pytest.mark.parametrize("name", ["ginkgo-joss", "cats-refs"])
def test_bibtex_has_as_many_authors_as_bibtexparser_finds(samples, name):
    path = shared(f"literature/samples/{name}.bib")
    theirs = bibtexparser.parse_file(str(path), append_middleware=[SeparateCoAuthors()])
    ours = {row["citation_key"]: row for row in rows(samples[f"{name}.bib"][0])}
    lists = {entry.key: entry["author"] for entry in theirs.entries if "author" in entry}
    assert len(lists) > 10
    for key, names in lists.items():
        is_shortened = names[-1] == "others"
        assert len(ours[key]["authors"]) == len(names) - is_shortened, key
        assert ours[key]["shortened"] == ["authors"] * is_shortened, key


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_every_triple_of_an_rdf_file_reaches_the_graph(samples):
    name = "process-run-crate.nt"
    theirs = Dataset().parse(shared(f"literature/samples/{name}"), format="nt")
    named = {
        triple
        for triple in theirs.triples((None,) * 3)
        if "_:" not in "".join(t.n3()[:2] for t in triple)
    }
    assert len(named) > 400 and named <= set(graph_of(samples[name][0]))


def test_marc_gives_the_same_in_binary_and_in_text(samples):
    binary, text = (
        [{k: v for k, v in row.items() if "source" not in k} for row in rows(samples[name][0])]
        for name in ("camel.mrc", "camel.mrk")
    )
    assert binary == text


KEPT = (
    *("title", "subtitle", "year", "doi", "abstract", "venue", "series", "volume", "issue"),
    *("first_page", "last_page", "edition", "publisher", "place", "language", "isbn", "subjects"),
    *("arxiv", "pmid", "organisations", "shortened", "unclear_names"),
)


def test_bibtex_export_reads_back_the_same(samples, tmp_path):
    def kept(row):
        # `Given Family` comes back as `Family, Given`.
        people = [
            [sorted(name.replace(",", " ").split()) for name in row[role] or []]
            for role in ("authors", "editors")
        ]
        return repr([row[column] for column in KEPT] + people)

    before = rows(read([*SHIPPED, *shared("literature/samples").iterdir()]))
    exported = bibtex(before)
    after = read_texts(tmp_path, exported)
    assert len(before) > 250
    assert [notice for notice in after.notices if "has no title" not in notice.message] == []
    assert sorted(map(kept, rows(after))) == sorted(map(kept, before))
    assert {row["citation_key"] for row in rows(after)} > {"westfahl:space", "old_spmv"}
