"""Where the cores' time goes: POP efficiencies, each rank's time, MPI calls, serial fractions."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from joulefront.report import drawing, words
from joulefront.report.blocks import (
    Block,
    Cell,
    Plot,
    Subheading,
    at_most,
    cell,
    first_rows,
)
from joulefront.report.results import Results
from joulefront.store.parquet import Row
from joulefront.store.rows import figure_of
from joulefront.units import counted, format_duration, three_digits

_MOST_PICTURES = 6
_MOST_CALLS = 8
_MOST_BARS = 64  # more ranks are drawn as areas
_EFFICIENCIES = {
    "Global": "global",
    "Parallel": "parallel",
    "Load balance": "load_balance",
    "Communication": "communication",
    "Threads: serial": "thread_serial",
    "Threads: balance": "thread_balance",
    "Computation scaling": "computation_scaling",
}
_PARTS = {
    "compute_s": ("computing", drawing.BLUE),
    "waiting_s": ("in blocking MPI calls", drawing.ORANGE),
    "posting_s": ("in other MPI calls", drawing.GREEN),
    "done_s": ("done, and waiting for the others", drawing.GREY),
}


def _ranged(row: Row, name: str) -> str | Cell:
    if row[name] is None:
        return ""
    least, most = row[f"{name}_least"], row[f"{name}_most"]
    ends = f"{least:.2f} to {most:.2f}" if row["n"] > 1 else "1 launch"
    if name == "computation_scaling":
        ends += f", against {row['reference']}"
    if name.startswith("thread_") and row["thread_source"] == "cpu_time":
        ends += ", if spinning is work"
    return Cell(f"{row[name]:.2f}", ends)


def _traffic(row: Row) -> str | Cell:
    if row["memory_gbs"] is None or not row["ceiling_gbs"]:
        return ""
    how = "declared" if row["memory_source"] == "declared" else "estimated from pages"
    share = row["memory_gbs"] / row["ceiling_gbs"]
    return Cell(f"{three_digits(row['memory_gbs'])} GB/s", f"{share:.0%} of the roof, {how}")


def _cells(row: Row) -> list[str | Cell]:
    efficiencies = (_ranged(row, name) for name in _EFFICIENCIES.values())
    ipc = f"{row['ipc']:.2f}" if row["ipc"] else ""
    return [words.case_name(row), *efficiencies, _traffic(row), ipc]


def _one_launch(case: Row) -> str:
    typical = f" It is the median of {case['n']}, whose range is in the table." * (case["n"] > 1)
    return f"This is one launch, so there is no interval.{typical}"


def _rank_picture(case: Row, ranks: pd.DataFrame) -> Plot:
    mpi_s = ranks.mpi_s.clip(upper=ranks.wall_s)
    waiting_s = ranks.waiting_s.clip(upper=mpi_s)
    parts = ranks.wall_s - mpi_s, waiting_s, mpi_s - waiting_s, case["span_s"] - ranks.wall_s
    data = ranks[["rank", "host"]].assign(**dict(zip(_PARTS, parts, strict=True)))
    unit, size = drawing.time_unit(case["span_s"])

    def draw(axes: Axes) -> None:
        places, heights = data["rank"].tolist(), data[list(_PARTS)].astype(float) / size
        tops = heights.cumsum(axis=1)
        for part, (label, colour) in _PARTS.items():
            style: dict[str, Any] = {"color": colour, "label": label}
            bottoms = tops[part] - heights[part]
            if heights[part].max() < 0.005 * case["span_s"] / size:
                continue
            if len(data) <= _MOST_BARS:
                axes.bar(places, heights[part], bottom=bottoms, **style)
            else:
                axes.fill_between(places, bottoms, tops[part], step="mid", linewidth=0, **style)
        axes.set(xlabel="Rank", ylabel=f"Time ({unit})")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(visible=False, axis="x")

    compute_s, name = data.set_index("rank").compute_s, words.case_name(case)
    caption = (
        f"Level blue bars mean balanced work. Rank {compute_s.idxmax()} computes for "
        f"{format_duration(compute_s.max())} and rank {compute_s.idxmin()} for "
        f"{format_duration(compute_s.min())}. {_one_launch(case)}"
    )
    rows = data.to_dict("records")
    return Plot(f"ranks {name}", f"Compute and wait: {name}", caption, rows, draw)


def _call_picture(case: Row, calls: pd.DataFrame, ranks: int) -> Plot:
    calls = calls.assign(call="MPI_" + calls.name, share=calls.time_s / case["span_s"])
    by_call = calls.groupby("call", sort=False)
    sums = by_call[["count", "bytes", "share"]].sum(min_count=1)
    data = sums[[]].assign(
        calls_per_rank=sums["count"] / ranks,
        bytes_per_call=sums.bytes / sums["count"],
        mean_share=sums.share / ranks,
        least_share=by_call.share.min().where(by_call.size() == ranks, 0.0),
        most_share=by_call.share.max(),
    )
    data = data.sort_values("mean_share", ascending=False, kind="stable").reset_index()
    rows, shown = data.to_dict("records"), data.head(_MOST_CALLS)

    def draw(axes: Axes) -> None:
        places = range(len(shown))
        least, mean, most = (100 * shown[f"{n}_share"] for n in ("least", "mean", "most"))
        axes.barh(places, mean, height=0.35, color=drawing.ORANGE, label="the mean rank")
        axes.hlines(places, least, most, color=drawing.INK, label="from the least to the most")
        for place, row in enumerate(rows[:_MOST_CALLS]):
            text = f" {row['call']}, {round(row['calls_per_rank'], 1):,.12g} a rank"
            axes.text(0, place - 0.22, text, va="bottom")
        axes.set(xlabel="Share of the program's time (%)", yticks=[])
        axes.set_ylim(max(len(shown), 3) - 0.5, -0.8)

    caption = (
        f"{rows[0]['call']} takes the most: {words.percent(rows[0]['mean_share'])} of a rank's "
        f"time. A long line means that some of the {counted(ranks, 'rank')} wait there for the "
        f"others. {_one_launch(case)}"
    )
    name, height = words.case_name(case), drawing.height_for(len(shown), 32)
    return Plot(f"calls {name}", f"Time by MPI call: {name}", caption, rows, draw, height)


def _pictures(results: Results, profiled: list[Row]) -> Iterator[Block]:
    ranks, calls = results.frame("ranks"), results.frame("mpi_calls")
    sizes = ranks.launch_id.value_counts()
    timed = (row for row in profiled if row["load_balance"] is not None)
    parallel = [row for row in timed if sizes.get(row["launch_id"], 0) > 1]
    parallel.sort(key=lambda row: row["mpi_parallel"])
    shown, left_out = at_most(_MOST_PICTURES, parallel, "cases", "ranks")
    for case in shown:
        yield _rank_picture(case, own := ranks[ranks.launch_id == case["launch_id"]])
        if len(own_calls := calls[(calls.launch_id == case["launch_id"]) & (calls.time_s > 0)]):
            yield _call_picture(case, own_calls, len(own))
    yield from left_out


def _fit_cells(row: Row) -> list[str | Cell]:
    forms = {"speedup": "{:,.2f}", "karp_flatt": "{:.1%}", "amdahl": "{:.1%}"}
    cores = Cell(f"{row['cores']:,}", f"against {row['base_cores']:,}")
    figures = (cell(figure_of(row, name), form.format) for name, form in forms.items())
    return [words.case_name(row), cores, *figures]


def blocks(results: Results) -> Iterator[Block]:
    if profiled := results.rows("efficiencies"):
        yield (
            "The POP efficiencies, in their multiplicative form: 1 is ideal, and above 0.8 is "
            "acceptable. Parallel is the product of load balance, communication and any of the "
            "threads', and global is that times computation scaling. Each is the median of the "
            "profiled launches, over their range."
        )
        headings, rows = ["Case", *_EFFICIENCIES, "Memory traffic", "IPC"], map(_cells, profiled)
        yield from first_rows(headings, rows, "cases", "efficiencies", note_last=True)
        yield from _pictures(results, profiled)
    if fits := results.rows("scaling"):
        yield Subheading("Serial fractions")
        yield (
            "Karp and Flatt's fraction is the serial share that would explain one speed-up, of the "
            "region that the case is ranked on. Where it stays level as cores are added, the limit "
            "is serial work, and Amdahl's fit gives its size. Where it rises, overheads grow and "
            "the fit does not hold. Below zero, the speed-up is better than linear."
        )
        headings = ["Case", "Cores", "Speed-up", "Karp-Flatt", "Amdahl's fit"]
        yield from first_rows(headings, map(_fit_cells, fits), "cases", "scaling", note_last=True)
