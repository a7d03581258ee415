"""The figures folder: each plot as SVG, PNG and CSV."""

import csv
import io
import re
import unicodedata
from pathlib import Path

from joulefront.files import digest, replacing, write_text
from joulefront.report.blocks import Plot
from joulefront.report.drawing import drawn
from joulefront.store.parquet import Row

_SUFFIXES = (".svg", ".png", ".csv")
_SVG_METADATA = ("Creator", "Date", "Format", "Type")  # left out, so that a rebuild changes nothing
_LONGEST_NAME = 80
_FORMULA_STARTS = ("=", "+", "-", "@")


class FigureFolder:
    def __init__(self, folder: Path):
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._names: set[str] = set()

    def save(self, plot: Plot) -> tuple[str, str]:
        """Write a plot's files. Returns their name, and the SVG."""
        name = self._free_name(plot.name)
        svg = io.StringIO()
        with drawn(plot, name) as figure, replacing(self._folder / f"{name}.png") as png:
            figure.savefig(png, format="png")
            figure.savefig(svg, format="svg", metadata=dict.fromkeys(_SVG_METADATA))
        write_text(self._folder / f"{name}.svg", svg.getvalue())
        _write_csv(self._folder / f"{name}.csv", plot.data)
        return name, svg.getvalue()

    def remove_stale(self) -> None:
        for path in self._folder.iterdir():
            if path.suffix in _SUFFIXES and path.stem not in self._names:
                path.unlink()

    def _free_name(self, wanted: str) -> str:
        letters = unicodedata.normalize("NFKD", wanted).encode("ascii", "ignore").decode()
        name = "-".join(re.findall("[a-z0-9]+", letters.lower()))[:_LONGEST_NAME].rstrip("-")
        if name in self._names:
            name += f"-{digest([wanted, len(self._names)])[:8]}"
        self._names.add(name)
        return name


def _as_text(value: object) -> object:
    """A spreadsheet takes a cell for a formula by its first character, unless a quote leads."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS)
    return f"'{value}" if is_formula else value


def _write_csv(path: Path, rows: list[Row]) -> None:
    columns = list(dict.fromkeys(name for row in rows for name in row))
    # Without the byte order mark, Excel garbles the multiplication sign of every label.
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8-sig", newline="") as file:
        # Quotes keep a name in one cell where the spreadsheet splits at semicolons too.
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(columns)
        writer.writerows([_as_text(row.get(name)) for name in columns] for row in rows)
