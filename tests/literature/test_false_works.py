"""What stands between the records of a file becomes no work, and no part of one."""

import pytest
from bench.literature_files import Work, written

from literature.samples import problems, read_texts, rows

WORKS = [Work(n, f"Title {n}", [("Family", "Given")], 2001, "Text", [], []) for n in (1, 2)]


@pytest.mark.parametrize(
    ("name", "stray", "cause"),
    [
        ("ris", "C1  - Database: Example <1990 to 2020>", "outside any record: 'C1'"),
        ("ris", "TI  - Results of a search\nDB  - Example", "outside any record"),
        ("ris", "AU  - Other, A.\nER  -", "outside any record"),
        ("ris", "DO  - 10.1000/1", "outside any record"),
        ("ris", "TY  - JOUR\nN1  - Exported today\nER  -", "it has no title"),
        ("ris", "TY  - JOUR\nTI  - \nAU  - Anonymous\nER  -", "it has no title"),
        ("web_of_science", "DA 2020-01-01", "outside any record"),
        ("medline", "FAU - Other, A", "outside any record"),
        ("endnote", "%A Other, A.", "outside any record"),
        ("endnote", "%T Results of a search", "outside any record"),
        ("bibtex", "@misc{empty,}", "it has no title"),
        ("bibtex", "@misc{footnote, note = {See the appendix}}", "it has no title"),
        ("bibtex", "@comment{\n@article{old, title = {Old}}\n}", None),
        ("bibtex", "@set{both, entryset = {k1, k2}}", None),
        ("bibtex", "@IEEEtranBSTCTL{style, CTLuse_forced_etal = {yes}}", None),
        ("openalex", '{"type": "about:blank", "title": "Not Found", "detail": ""}', "not a work"),
    ],
)
def test_text_between_records(tmp_path, name, stray, cause):
    one, other = (written(name, [work]) for work in WORKS)
    library = read_texts(tmp_path, f"{one}\n{stray}\n\n{other}")
    found = [(row["title"], row["authors"]) for row in rows(library)]
    assert (found, library.records) == ([(work.title, work.names) for work in WORKS], 2)
    expected = [(one.count("\n") + 2, True)] if cause else []
    assert [(line, cause in message) for line, message in problems(library)] == expected


@pytest.mark.parametrize("after", ["\nExported from a library", "# checked", "% checked"])
def test_a_remark_after_an_author_is_no_author(tmp_path, after):
    library = read_texts(tmp_path, f"%0 Book\n%T Title\n%A Family, Given\n{after}\n")
    assert [row["authors"] for row in rows(library)] == [["Family, Given"]]
    assert "it has no tag" in library.notices[0].message


def test_a_blank_line_after_every_line_parts_no_record(tmp_path):
    library = read_texts(tmp_path, "%0 Book\n\n%A One, A.\n\n%A Other, B.\n\n%T Title")
    assert [row["authors"] for row in rows(library)] == [["One, A.", "Other, B."]]


def test_a_chapter_does_not_merge_with_the_book_that_it_refers_to(tmp_path):
    text = """@incollection{a, title = {Chapter}, crossref = {b}}
        @book{b, title = {Book}, unique-id = {WOS:000221807500020}, arxivid = {2101.00001}}"""
    assert len(read_texts(tmp_path, text).works) == 2
