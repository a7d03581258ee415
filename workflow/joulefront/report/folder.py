"""The figures folder: each plot as SVG, PDF, PNG and CSV, and its caption.

Reference: formats, Figures
`results/figures` holds each figure as `NAME.pdf` (119 mm wide, for a paper), `NAME.svg` and
`NAME.png`. Its data is in `NAME.csv`, and its caption in `captions/NAME.html`. If you edit one of
these files, or one in `results/recommended`, yours is kept and the new one is named `NAME-2`.

- `front-GROUP` shows time against energy, with the limits and the recommended case.
- `scaling-GROUP`, `scaling-GROUP-on-gpus` and `weak-scaling-GROUP` show scaling.
- `power-GROUP` shows power over time, if a sensor measured it.
- `roofline-N-threads` needs the `ceilings` benchmark, and shows any CPU case with the metrics
  `gflops` and `flop_per_byte`. A point is hollow if its `working_set_bytes` on a node is under four
  times the last-level cache, and may then lie above the roof.
- `latency-PROGRAM` shows metrics named `latency.OPERATION.BYTES`, in µs.
- Names that begin with `qcd-`, `waiting-`, `offload-`, `bag-`, `tuning-`, `baseline-`, `claims` and
  `literature-links` belong to those sections of the report.
"""

import csv
import html
import io
import multiprocessing
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.patheffects import Normal
from matplotlib.text import Text

from joulefront.errors import JoulefrontError
from joulefront.files import digest
from joulefront.machine.disks import lack_of_room
from joulefront.machine.topology import usable_cores
from joulefront.report import drawing, layout, words
from joulefront.report.blocks import Plot
from joulefront.store import manifest
from joulefront.store.manifest import FIGURE_FILES, Manifest
from joulefront.store.parquet import Row

_SVG_METADATA = ("Creator", "Date", "Format", "Type")  # left out, so that a rebuild changes nothing
_FORMULA_STARTS = ("=", "+", "-", "@")
_MOST_TIPS = 400
_MOST_PROCESSES, _PLOTS_A_PROCESS = 4, 4


def save_all(folder: Path, plots: Sequence[Plot]) -> list[str]:
    """Write the plots' files, remove those of our earlier plots, and return the plots' names."""
    folder.mkdir(parents=True, exist_ok=True)
    files = manifest.figures(folder)
    wanted: dict[str, Plot] = {}
    for plot in plots:
        name = words.file_stem(plot.name)
        wanted[f"{name}-{digest([plot.name, len(wanted)])[:8]}" if name in wanted else name] = plot
    named = dict(zip(files.free_stems(wanted, FIGURE_FILES), plots, strict=True))
    names = {form.format(name) for name in named for form in FIGURE_FILES}
    files.keep_only(names)
    count = max(1, min(usable_cores(), _MOST_PROCESSES, len(plots) // _PLOTS_A_PROCESS))

    def save_share(first: int) -> None:
        for name in list(named)[first::count]:
            _save(files, name, named[name])

    # Forked, since a plot's drawing function cannot be pickled.
    process = multiprocessing.get_context("fork").Process
    helpers = [process(target=save_share, args=[first], daemon=True) for first in range(1, count)]
    for helper in helpers:
        helper.start()
    try:
        save_share(0)
    finally:
        for helper in helpers:
            helper.join()
    if any(helper.exitcode for helper in helpers):
        raise JoulefrontError(
            lack_of_room(folder) or f"some figures could not be written to {folder}"
        )
    files.keep_only(names)
    return list(named)


def _save(files: Manifest, name: str, plot: Plot) -> None:
    svg = io.StringIO()
    with drawing.drawn(plot, name) as figure:
        with files.replacing(f"{name}.png") as png:
            figure.savefig(png, format="png", pil_kwargs={"compress_level": 3})
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(_SVG_METADATA))
        marked = svg.getvalue().replace("</svg>", f"{_spots(figure)}</svg>")
        # Draw letters as outlines. Publishers refuse Type 3 fonts, and TrueType is slow to embed.
        for text in figure.findobj(Text):
            text.set_path_effects([Normal()])
        with files.replacing(f"{name}.pdf") as pdf:
            figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    files.write_text(f"{name}.svg", words.printable(marked))
    with files.replacing(f"{name}.csv") as scratch:
        _write_csv(scratch, plot.data)
    title, caption = (html.escape(words.printable(text)) for text in (plot.title, plot.caption))
    files.write_text(f"captions/{name}.html", f"<p><b>{title}.</b> {caption}</p>\n")


def _spots(figure: Figure) -> str:
    """Unseen SVG circles that carry the tips, from left to right. The topmost points are kept."""
    to_points, (axes, *_) = layout.WIDTH / figure.bbox.width, figure.axes
    spots = [
        (x * to_points, (figure.bbox.height - y) * to_points, text)
        for tips in sorted(axes.findobj(drawing.Tips), key=lambda each: -each.zorder)
        for (x, y), text in zip(axes.transData.transform(tips.places), tips.texts, strict=True)
    ]
    return "".join(
        f'<circle class="spot" cx="{x:.1f}" cy="{y:.1f}" r="8" fill="none" pointer-events="all">'
        f"<title>{html.escape(text)}</title></circle>\n"
        for x, y, text in sorted(spots[:_MOST_TIPS])
    )


def _as_text(value: object) -> object:
    """Put a quote before text that a spreadsheet would run as a formula."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS)
    return f"'{value}" if is_formula else value


def _write_csv(path: Path, rows: list[Row]) -> None:
    columns = list(dict.fromkeys(name for row in rows for name in row))
    # Without the byte order mark, Excel garbles the multiplication sign of every label.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        # Quotes keep a name in one cell where the spreadsheet splits at semicolons too.
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(columns)
        writer.writerows([_as_text(row.get(name)) for name in columns] for row in rows)
