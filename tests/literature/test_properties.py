"""What holds for every format, on generated works and generated damage."""

import re

import pytest
from bench.literature_files import FORMATS, Work, written
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import damage
from joulefront.errors import BadInput
from joulefront.literature import latex
from joulefront.literature.export import bibtex
from joulefront.literature.ingest import write
from joulefront.literature.record import MAX_NESTING, tidy
from literature.samples import graph_of, read_texts, rows, titles

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=12)
every_format = pytest.mark.parametrize("name", FORMATS)

AUTHORS = [("Léger", "Ann"), ("Writer", "Bo")]
THREE = [
    Work(n, title, AUTHORS, 2000 + n, "Saves 45% energy", [7], [8])
    for n, title in enumerate(["Marées", "Tides", "Waves"], 1)
]
# They have neither an end mark nor a count, so a record cut short can look whole.
OPEN_ENDED = {"medline", "endnote", "marc_maker", "koha"}
# A fault in their syntax is an error for the whole file.
PARSED_WHOLE = {
    "csl",
    "crossref",
    "openalex",
    "marc_xml",
    "marc_binary",
    "turtle",
    "trig",
    "ntriples",
}
PLACE = r"0.txt.* (line|record) \d"

words = st.text('abcXYZ019éж漢&%#_$@=,;"()[]+/<', min_size=1, max_size=6)
phrases = st.lists(words, max_size=4).map(lambda middle: " ".join(["From", *middle, "on"]))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


@every_format
@seeded
@given(texts=st.lists(st.tuples(phrases, phrases), min_size=1, max_size=3))
def test_what_was_written_is_read(folder, name, texts):
    works = [Work(n, title, AUTHORS, 2001, text, [], []) for n, (title, text) in enumerate(texts)]
    library = read_texts(folder, written(name, works))
    assert library.notices == []
    columns = ("doi", "title", "abstract", "year", "authors")
    names = None if name == "triple_page" else works[0].names
    assert [[row[column] for column in columns] for row in rows(library)] == [
        [work.doi, work.title, work.abstract, work.year, names] for work in works
    ]


@pytest.mark.parametrize("name", sorted(FORMATS.keys() - {"marc_binary"}))
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "latin-1"])
def test_files_saved_on_windows_read_the_same(folder, name, encoding):
    text = written(name, THREE)
    library = read_texts(folder, text.replace("\n", "\r\n").encode(encoding))
    assert library.notices == []
    assert rows(library) == rows(read_texts(folder, text))


def damaged(data, name):
    """The file, with a stretch of its middle record replaced."""
    whole, middle = written(name, THREE).encode(), FORMATS[name][0](THREE[1]).encode()
    start = data.draw(st.integers(0, len(middle) - 2))
    end = min(start + data.draw(st.integers(0, 30)), len(middle.rstrip()) - 1)
    junk = data.draw(st.lists(st.sampled_from(b'{}[]<>"\\,.@%$=\n x1\x1d\x1e'), max_size=3))
    changed = whole.replace(middle, middle[:start] + bytes(junk) + middle[max(start, end) :])
    return changed.decode(errors="ignore").encode()  # half a letter would change the encoding


@every_format
@settings(seeded, max_examples=25)
@given(data=st.data())
def test_damage_stays_in_its_record_and_a_loss_is_reported(folder, name, data):
    try:
        library = read_texts(folder, damaged(data, name))
    except BadInput as error:
        assert name in PARSED_WHOLE and re.search(PLACE, str(error))
        return
    assert {"Marées", "Waves"} <= set(titles(library)) or (name in OPEN_ENDED and library.notices)
    assert len(library.works) == 3 or library.notices


@pytest.mark.parametrize("name", sorted(FORMATS.keys() - OPEN_ENDED - PARSED_WHOLE))
@seeded
@given(share=st.floats(0.05, 0.95))
def test_a_file_cut_inside_a_record_is_reported_and_the_rest_read(folder, name, share):
    whole, last = written(name, THREE).encode(), FORMATS[name][0](THREE[2]).encode()
    library = read_texts(folder, whole[: whole.index(last) + int(share * len(last))])
    assert {"Marées", "Tides"} <= set(titles(library))
    assert library.notices


@pytest.mark.parametrize("name", sorted(PARSED_WHOLE))
@seeded
@given(share=st.floats(0.05, 0.95))
def test_a_cut_in_a_file_that_is_parsed_whole_is_an_error_with_its_place(folder, name, share):
    whole, last = written(name, THREE).encode(), FORMATS[name][0](THREE[2]).encode()
    cut = whole[: whole.index(last) + int(share * len(last))]
    assume(not cut.rstrip().endswith(b" ."))  # RDF may end after any statement
    with pytest.raises(BadInput, match=PLACE):
        read_texts(folder, cut)


@settings(seeded, max_examples=150)
@given(data=st.data())
def test_any_splice_of_any_files_gives_a_graph_or_bad_input(folder, data):
    files = [written(name, THREE).encode() for name in FORMATS]
    one, other = (data.draw(st.sampled_from(files)) for _ in "12")
    cuts = [data.draw(st.integers(0, len(file))) for file in (one, other)]
    try:
        library = read_texts(
            folder, one[: cuts[0]] + data.draw(st.binary(max_size=3)) + other[cuts[1] :]
        )
    except BadInput as error:
        assert "0.txt" in str(error)
    else:
        assert len(rows(library)) == len(library.works) and graph_of(library)


@every_format
@damage.seeded
@given(data=st.data())
def test_any_damage_gives_tables_a_graph_and_an_export_or_bad_input(folder, name, data):
    try:
        library = read_texts(folder, data.draw(damage.damaged(written(name, THREE[:1]).encode())))
    except BadInput as error:
        assert "0.txt" in str(error)
    else:
        assert write(library, folder, folder / "graph.ttl")["works"] == len(library.works)
        assert bibtex(rows(library)).count("\n}\n") == len(library.works)


_COMMANDS = ("'", "c", "i", "url", "enquote", "alpha", "frac", "TeX", "unknown")
_LATEX = [*"\\{}$^_~'` a1", "--", *(f"\\{name}" for name in _COMMANDS)]


@damage.seeded
@given(st.lists(st.sampled_from(_LATEX)).map("".join))
def test_any_latex_gives_plain_text_that_can_be_written_again(source):
    text = latex.decode(source)
    assert text == tidy(text)
    assert latex.decode(latex.encode(text)) == text


@pytest.mark.slow
@settings(seeded, max_examples=200)
@given(st.text() | st.text("\\{}$^_~%&#-`'\" aéX1\N{GREEK SMALL LETTER ALPHA}"))
def test_any_text_survives_latex(text):
    source = latex.encode(text, keep_capitals=True)
    assert latex.decode(source) == tidy(text)
    assert source.count("{") == source.count("}")


DEEP = MAX_NESTING + 1


@pytest.mark.parametrize(
    "text",
    [
        "[" * DEEP + '{"title": "Tides"}' + "]" * DEEP,
        '{"a":' * 100_000,
        "@misc{a, title = " + "{" * DEEP + "}" * DEEP + "}",
        "<a:a> <a:b> " + "[ <a:b> " * DEEP + "1" + "]" * DEEP + ".",
        "<a:a> <a:b> " + "<<( <a:a> <a:b> " * 100_000,
        "<record><leader/><leader>" + "<a>" * DEEP + "</a>" * DEEP + "</leader></record>",
    ],
    ids=["JSON", "JSON objects", "BibTeX", "Turtle", "triple terms", "XML"],
)
def test_deep_nesting_is_refused(folder, text):
    with pytest.raises(BadInput, match=r"0.txt.*limit of 100 levels"):
        read_texts(folder, text)
