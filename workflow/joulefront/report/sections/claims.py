"""Whether what the works claim holds here, and what it would take to test the rest."""

from collections.abc import Iterator

from matplotlib.axes import Axes

from joulefront.claims import wording
from joulefront.report import drawing, words
from joulefront.report.blocks import MOST_ROWS, Block, Cell, Plot, Table, at_most
from joulefront.report.results import Results
from joulefront.stats.intervals import Estimate
from joulefront.store.claims import CONSISTENT, CONTRADICTED, INCONCLUSIVE, NOT_TESTED
from joulefront.store.parquet import Row
from joulefront.store.rows import columns, grouped

_MOST_DRAWN, _ROW_POINTS = 30, 32
_STYLES = {
    CONSISTENT: {"color": drawing.BLUE, "marker": "o"},
    CONTRADICTED: {"color": drawing.RED, "marker": "X"},
    INCONCLUSIVE: {"color": drawing.INK, "marker": "s", "markerfacecolor": "white"},
}
_BAND = "#CFE6F5"
_ORIGINS = {"paper": "the paper's threshold", "ours": "our threshold"}
_DATA = ("claim", "verdict", "value", "low", "high", "threshold_low", "threshold_high")
_DATA_TOO = ("threshold_from", "test", "n", "comparisons", "basis", "same_hardware", "qualified")


def blocks(results: Results) -> Iterator[Block]:
    if not results.has("claims"):
        return
    claims = results.rows("claims")
    # A second file is one that the user gave to `joulefront claims`.
    if results.is_own_work and len({row["source_file"] for row in claims}) < 2:
        return
    yield (
        f"{wording.summary(claims)} A claim is consistent if the whole 95% interval of its figure "
        "is within its threshold, and contradicted if none of it is. Modelled energy, emulation "
        "and host fallback settle nothing. On other hardware, or with a caveat, a verdict "
        "qualifies a claim, and neither confirms nor refutes the work."
    )
    shown, left_out = at_most(MOST_ROWS, claims, "claims", "claims")
    yield from left_out
    if tested := [row for row in shown if row["verdict"] != NOT_TESTED]:
        headings = ("Claim", "Verdict", "Found", "True if", "Notes")
        yield Table(headings, [_tested(row) for row in tested])
        yield from _plots(tested)
    if untested := [row for row in shown if row["verdict"] == NOT_TESTED]:
        rows: list[list[str | Cell]] = [
            [
                _claim(row),
                Cell(words.sentence(row["reason"]), " ".join(row["notes"])),
                row["to_test"] or "",
            ]
            for row in untested
        ]
        yield Table(("Not tested", "Why", "What would test it"), rows)


def _claim(row: Row) -> Cell:
    source = row["title"] or row["work"] or row["source_file"]
    return Cell(row["says"], f"{row['claim']}; {', '.join(filter(None, [source, row['locator']]))}")


def _tested(row: Row) -> list[str | Cell]:
    energy = [f"energy boundary: {row['energy_boundary']}"] if row["energy_boundary"] else []
    remedy = [f"To settle it: {row['to_test']}"] if row["to_test"] else []
    return [
        _claim(row),
        Cell(wording.verdict(row), row["reason"]),
        Cell(wording.value(row), "; ".join([wording.interval(row), row["evidence"], *energy])),
        Cell(row["threshold"], f"{_ORIGINS[row['threshold_from']]}, for {row['test']}"),
        " ".join([*row["notes"], *remedy]),
    ]


def _ends(row: Row) -> list[float]:
    names = ("value", "low", "high", "threshold_low", "threshold_high")
    return [row[name] for name in names if row[name] is not None]


def _plots(tested: list[Row]) -> Iterator[Block]:
    """Plot the positive figures on one axis, each as a multiple of its threshold."""
    positive = [row for row in tested if min(_ends(row)) > 0]
    rows, left_out = at_most(_MOST_DRAWN, positive, "claims", "claims")
    yield from left_out
    if rows:
        yield Plot(
            "claims",
            "Claims against their thresholds",
            "A claim is true within its shaded range. It is settled where its 95% interval lies "
            "wholly inside or outside; a short one hides behind its mark. Only figures above 0 are "
            "drawn.",
            [columns(row, *_DATA, *_DATA_TOO) for row in rows],
            lambda axes: _draw(axes, rows),
            height=_ROW_POINTS * (len(rows) + 1),
        )


def _scale(row: Row) -> float:
    return float(row["threshold_high"] or row["threshold_low"])


def _estimate(row: Row) -> Estimate:
    return Estimate(row["value"], row["low"], row["high"], row["n"])


def _name(row: Row) -> str:
    marks = {
        "other hardware": row["same_hardware"] is False,
        "caveat": row["qualified"] and row["same_hardware"] is not False,
        "simulated": row["basis"] == "simulated",
        "no interval": row["low"] is None,
    }
    named = ", ".join(mark for mark, applies in marks.items() if applies)
    return words.one_line(row["claim"], 45) + (f" ({named})" if named else "")


def _draw(axes: Axes, rows: list[Row]) -> None:
    ends = [end / _scale(row) for row in rows for end in _ends(row)]
    margin = max(1.1, (max(ends) / min(ends)) ** 0.08)
    left, right = min(ends) / margin, max(ends) * margin
    for place, row in enumerate(rows):
        low, high = row["threshold_low"], row["threshold_high"]
        band = low / _scale(row) if low else left, 1 if high else right
        axes.fill_between(band, place - 0.2, place + 0.2, color=_BAND, linewidth=0)
        axes.text(0.01, place - 0.26, _name(row), transform=axes.get_yaxis_transform())
    for verdict, alike in grouped(enumerate(rows), lambda pair: pair[1]["verdict"]).items():
        points = [
            (drawing.scaled(_estimate(row), _scale(row)), drawing.exact(place))
            for place, row in alike
        ]
        drawing.marks(axes, points, markersize=5, **_STYLES[verdict])
        drawing.key(axes, verdict, **_STYLES[verdict])
    drawing.key(axes, "where it is true", marker="s", markersize=9, color=_BAND)
    axes.set(xlim=(left, right), ylim=(len(rows) - 0.6, -0.7), yticks=[])
    axes.set_xlabel("Figure / threshold (the upper, if there are two)")
    drawing.log_axis(axes, "x")
