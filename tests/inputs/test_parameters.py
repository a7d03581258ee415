"""Every row of a table of parameters is kept."""

import pytest

from joulefront.errors import BadInput
from joulefront.inputs.parameters import read_parameters


@pytest.fixture
def read(tmp_path):
    def rows_and_warnings(text, names):
        (path := tmp_path / "p.csv").write_text(text, encoding="utf-8")
        table = read_parameters(path, list(names))
        return list(map(list, zip(*map(table.texts, names), strict=True))), table.warnings

    return rows_and_warnings


@pytest.mark.parametrize(
    "rows",
    [
        ["H", "He", "Li"],
        ["s,ms", "1,2", "3,4"],
        ["(s),[J]", "1,2", "3,4"],
        ["+,+,+", "-,-,-", "+,-,+"],
        ["---,---", "x,y", "===,==="],
        ["#ff0000", "blue", "# red", "//host/share", "```"],
        ["x", "A", "a", "y"],
        ["a,b", "A,B", "1,2"],
        ["x,1", "x,1", "x,1"],
        ["x,1", "y,2", "Total,3"],
        ["x,1", "y,2", "z,3", "mean,2"],
        ["1,x", "2,y", "made on the new cluster,"],
        ["-x,-y", "-x,", ",-y", ","],
        ["NA", "none", "-", "\N{FULLWIDTH DIGIT ONE}.dat"],
    ],
    ids=" / ".join,
)
def test_rows_that_look_like_something_else_are_kept(read, rows):
    expected = [row.split(",") for row in rows]
    names = "abc"[: len(expected[0])]
    assert read("\n".join([",".join(names), *rows]), names)[0] == expected


@pytest.mark.parametrize(
    "text",
    [
        "a;b\r\nx;1\r\n;\r\ny;2\r\n;\r\n",
        "Scan of b\n\na\tb\nx\t1\ny\t2\n",
        "# a,b\nx,1\ny,2\n",
        "# a, b\n\n# by Kim\na,b\nx,1\ny,2\n",
        "a,b\nx,1\n# the heavy one\ny,2\n",
        "```\n| a | b |\n|---|:-:|\n| x | 1 |\n| y | 2 |\n```\n",
        "sep=:\nA:B\nx:1\ny:2\n",
    ],
)
def test_what_surrounds_the_rows_is_no_row(read, text):
    assert read(text, "ab")[0] == [["x", "1"], ["y", "2"]]


def test_one_column_keeps_its_commas_and_its_quoted_empty_values(read):
    rows, (warning,) = read('a\n1,5\n""\n\nx;y\n', "a")
    assert rows == [["1,5"], [""], ["x;y"]]
    assert "line 4 is empty" in warning


@pytest.mark.parametrize(
    ("text", "doubt"),
    [
        ("a,b\nx,1\n# y,2\n", "line 3 looks like a comment"),
        ("a,b\nx,1\n# remark\n", "line 3 is passed over as a comment"),
        ("a,b\nx,1\ny,2\nTotal,3\n", "line 4 looks like units, a total"),
        ("a,b\n,ms\nx,1\ny,2\n", "line 2 looks like units"),
        ("a,b\nx\ny,1\n", "line 2 has too few cells"),
        ("x,1\na,b\ny,2\n", "line 1 is above the header"),
    ],
)
def test_a_doubtful_line_is_named(read, text, doubt):
    (warning,) = read(text, "ab")[1]
    assert doubt in warning


@pytest.mark.parametrize(
    ("text", "cause"),
    [("1,2\n3,4\n", "no header row that names a, b"), ("a,b\n1,2,3\n", "line 2: 3 cells")],
)
def test_a_table_that_cannot_be_read_whole_is_refused(read, text, cause):
    with pytest.raises(BadInput, match=cause):
        read(text, "ab")
