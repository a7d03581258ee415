from joulefront.text_table import table_lines


def test_columns_are_aligned_left_or_right() -> None:
    rows = [("case", "time", "note"), ("a", "1.50 s", ""), ("longer", "2 s", "chosen")]
    assert table_lines(rows, right={1}) == [
        "case      time  note",
        "a       1.50 s",
        "longer     2 s  chosen",
    ]


def test_cells_stay_text_and_whole() -> None:
    cells = ["007", "1e3", "1.50", "[bold]x[/bold]", ":smile:", "word " * 100 + "end"]
    assert table_lines([cell] for cell in cells) == cells


def test_a_cell_cannot_break_its_line_or_steer_the_terminal() -> None:
    assert table_lines([("a\nb", "\x1b[2J")]) == ["a b  \ufffd[2J"]


def test_short_rows_and_no_rows() -> None:
    assert table_lines([("a",), ("bb", "c")], right={1}) == ["a", "bb  c"]
    assert table_lines([]) == []
