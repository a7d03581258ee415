"""Tables for the terminal."""

from collections.abc import Collection, Iterable, Sequence


def table_lines(rows: Iterable[Sequence[str]], *, right: Collection[int] = ()) -> list[str]:
    """Align `rows` in columns two spaces apart, and return one line for each row.

    A header is simply the first row. `right` holds the indices of the columns to align right.
    Cells are never read as numbers or markup, cut or wrapped.
    """
    from tabulate import tabulate  # imported here, so that `--help` does not pay for it

    cells = [[_printable(cell) for cell in row] for row in rows]
    columns = max(map(len, cells), default=0)
    if not columns:
        return ["" for _ in cells]
    sides = ["right" if column in right else "left" for column in range(columns)]
    text: str = tabulate(cells, tablefmt="plain", disable_numparse=True, colalign=sides)
    return text.split("\n")


def _printable(cell: str) -> str:
    """Replace line breaks and control characters, so that a cell cannot steer the terminal."""
    if cell.isprintable():
        return cell
    return "".join(c if c.isprintable() else " " if c.isspace() else "\ufffd" for c in cell)
