import pytest

from literature.samples import book, problems, read_texts, rows

TITLE = "245 1 0 _aTides."


def row_of(folder, *lines):
    library = read_texts(folder, book(*lines))
    assert library.notices == []
    (row,) = rows(library)
    return row


def test_an_underscore_in_text_starts_no_subfield(tmp_path):
    row = row_of(tmp_path, "245 10\t_aMPI_Bcast in depth :", "\t\t_bMPI_barrier too /")
    assert (row["title"], row["subtitle"]) == ("MPI_Bcast in depth", "MPI_barrier too")


def test_spaces_and_accents_have_one_form(tmp_path):
    title = "Les\N{NO-BREAK SPACE}mare\N{COMBINING ACUTE ACCENT}es"
    assert row_of(tmp_path, f"245 _a{title}")["title"] == "Les marées"


def test_only_authors_are_authors(tmp_path):
    row = row_of(
        tmp_path,
        *("100 1 _aFirst, A. B.", TITLE, "700 1 _aEditor, Some,", "_eeditor."),
        *("700 1 _aCited, Some.", "_tAnother work.", "700 1 _aSecond, Some,", "_eautor."),
        "710 2 _aA distributor",
    )
    assert row["authors"] == ["First, A. B.", "Second, Some"]


def test_the_imprint_is_the_publication_and_not_the_copyright(tmp_path):
    row = row_of(tmp_path, TITLE, "264 4 _c©1998", "264 1 _aOslo :", "_bPress,", "_c[2001?]")
    assert (row["place"], row["publisher"], row["year"]) == ("Oslo", "Press", 2001)


@pytest.mark.parametrize(
    ("fixed", "year", "language"),
    [
        ("141009s2014    xxu           000 0 eng d", 2014, "eng"),
        ("141009s2014 gw a 000 0ager", 2014, "ger"),
        ("141009s2014 ru 000 0 rusoc", 2014, "rus"),
        ("141009s2014 xxu", 2014, None),
        ("141009nuuuuuuuuxx 000 0 ||| d", None, None),
    ],
)
def test_field_008_with_or_without_its_blanks(tmp_path, fixed, year, language):
    row = row_of(tmp_path, f"008 {fixed}", TITLE)
    assert (row["year"], row["language"]) == (year, language)


def test_subfields_after_a_damaged_line_do_not_join_the_field_before(tmp_path):
    library = read_texts(tmp_path, book(TITLE, "26 _aOslo :", "_bPress,", "650 0 _aOceans."))
    assert [line for line, _ in problems(library)] == [3, 4]
    assert [(row["subtitle"], row["subjects"]) for row in rows(library)] == [(None, ["Oceans"])]


def test_invalid_identifiers_are_reported(tmp_path):
    lines = ("020 _a9781430264973", "020 _a020161622X (pbk.)", "024 7 _anone", "_2doi", TITLE)
    library = read_texts(tmp_path, book(*lines))
    assert problems(library) == [
        (2, "ISBN skipped: '9781430264973' is not valid"),
        (4, "DOI skipped: 'none' is not valid"),
    ]
    assert [(row["isbn"], row["doi"]) for row in rows(library)] == [(["9780201616224"], None)]


def test_damaged_records_do_not_harm_their_neighbours(tmp_path):
    no_leader = "001 17\n245 0 0 _aWaves.\n"
    text = book(TITLE) + no_leader + book("650 0 _aOceans.") + book(TITLE, "245 _aWinds.")
    library = read_texts(tmp_path, text)
    assert sorted(row["title"] for row in rows(library)) == ["Tides", "Waves"]
    (first_line, first), (second_line, second) = problems(library)
    assert (first_line, second_line) == (5, 9)
    assert "no title" in first and "second title" in second
