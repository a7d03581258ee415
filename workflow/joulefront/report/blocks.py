"""What a section of the page is made of. All text is plain: the template escapes it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from matplotlib.axes import Axes

from joulefront.report import metrics, words
from joulefront.stats.intervals import Estimate
from joulefront.store.parquet import Row
from joulefront.store.rows import Item, figure_of
from joulefront.units import format_duration, format_energy, three_digits

MOST_PLOTS = 12  # of one kind, since each takes a few tenths of a second to draw
MOST_ROWS = 300


class Cell(NamedTuple):
    """A figure, with its interval or another remark in small print."""

    text: str
    remark: str


Cells = Sequence[str | Cell]


@dataclass(frozen=True)
class Table:
    headings: Sequence[str]
    rows: Sequence[Cells]

    @property
    def filled(self) -> list[int]:
        """The columns that are not empty throughout."""
        return [index for index in range(len(self.headings)) if any(r[index] for r in self.rows)]


@dataclass(frozen=True)
class Plot:
    name: str  # its files are named after this
    title: str
    caption: str
    data: list[Row]  # the rows of its CSV file
    draw: Callable[[Axes], None]
    height: float = 190  # of its axes, in points


@dataclass(frozen=True)
class Subheading:
    text: str


@dataclass(frozen=True)
class Code:
    """Lines to paste."""

    text: str


@dataclass(frozen=True)
class RankingEntry:
    title: str
    body: Sequence[str | Code]  # paragraphs
    badges: Sequence[str] = ()  # a word or two each, such as "unconfirmed"


@dataclass(frozen=True)
class Ranking:
    """A numbered list, the best first."""

    entries: Sequence[RankingEntry]


Block = str | Subheading | Code | Ranking | Table | Plot


def at_most(
    most: int, items: Iterable[Item], what: str, table: str
) -> tuple[list[Item], list[str]]:
    """Return the first items and, if there are more, a paragraph that says where to find them."""
    every = list(items)
    note = f"Only {most:,} of {len(every):,} {what} are shown; tables/{table}.parquet has them all."
    return every[:most], [note] if len(every) > most else []


def first_rows(
    headings: Sequence[str], rows: Iterable[Cells], what: str, table: str, note_last: bool = False
) -> list[Block]:
    """A table of the first rows, and a paragraph on any others. No rows give no table."""
    shown, left_out = at_most(MOST_ROWS, rows, what, table)
    grid = [Table(headings, shown)] if shown else []
    return [*grid, *left_out] if note_last else [*left_out, *grid]


def first_plots(plots: Iterable[Plot], what: str, table: str) -> list[Block]:
    """The first plots, below a paragraph on any others."""
    shown, left_out = at_most(MOST_PLOTS, plots, what, table)
    return [*left_out, *shown]


def cell(figure: Estimate, form: Callable[[float], str], mark: str = "") -> Cell:
    return Cell(f"{form(figure.value)} {mark}".strip(), words.interval(figure, form))


def _times_the_least(case: Row) -> Cell:
    """Energy for each unit of work, where the rate's unit is unknown."""
    figure = figure_of(case, "relative_energy")
    text = f"{figure.value:,.2f} times the least"
    return Cell(words.marked(text, case), words.interval(figure, "{:,.2f}".format))


def rate_and_energy(case: Row) -> list[Cell]:
    """Of a case that is ranked for each unit of work."""
    interval = words.interval(figure_of(case, "work_rate"), three_digits)
    rate = Cell(metrics.rate(case, with_interval=False), interval)
    if not case["work_unit"]:
        return [rate, _times_the_least(case)]
    figure = figure_of(case, "energy_per_work", "_j")
    return [rate, cell(figure, format_energy, words.energy_mark(case))]


def time_and_energy(case: Row) -> list[Cell]:
    return [
        cell(figure_of(case, "time", "_s"), format_duration, "projected" * bool(case["projected"])),
        cell(figure_of(case, "energy", "_j"), format_energy, words.energy_mark(case)),
    ]
