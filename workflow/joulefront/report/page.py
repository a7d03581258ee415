"""report.html: one self-contained page that opens with the recommendation."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from joulefront import __version__
from joulefront.files import write_text
from joulefront.report import opening, words
from joulefront.report.blocks import Block, Plot
from joulefront.report.folder import FigureFolder
from joulefront.report.results import Results
from joulefront.report.sections import (
    bags,
    cases,
    collectives,
    failures,
    fronts,
    literature,
    machine,
    methods,
    offload,
    power,
    qcd,
    roofline,
    scaling,
    waiting,
    weak_scaling,
)

# In the page's order. A section that yields nothing is left out.
SECTIONS: dict[str, Callable[[Results], Iterable[Block]]] = {
    "Time and energy": fronts.blocks,
    "Strong scaling": scaling.blocks,
    "Weak scaling": weak_scaling.blocks,
    "Lattice QCD": qcd.blocks,
    "Roofline": roofline.blocks,
    "Collectives": collectives.blocks,
    "Low-power waiting": waiting.blocks,
    "CUDA and OpenACC": offload.blocks,
    "Bags of tasks": bags.blocks,
    "Power over time": power.blocks,
    "All cases": cases.blocks,
    failures.TITLE: failures.blocks,
    "Literature": literature.blocks,
    "Machine": machine.blocks,
    "Methods": methods.blocks,
}


def build_report(results: Path) -> None:
    study = Results(results)
    folder = FigureFolder(results / "figures")
    sections = {title: list(_runs(blocks(study), folder)) for title, blocks in SECTIONS.items()}
    templates = Environment(
        loader=PackageLoader("joulefront.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["anchor"] = lambda title: title.lower().replace(" ", "-")
    page = templates.get_template("page.html").render(
        opening=opening.opening(study),
        sections={title: runs for title, runs in sections.items() if runs},
        failures_title=failures.TITLE,
        version=__version__,
    )
    write_text(results / "report.html", words.printable(page))
    folder.remove_stale()


def _runs(blocks: Iterable[Block], folder: FigureFolder) -> Iterator[tuple[str, list[Any]]]:
    """Runs of blocks of one kind, so that neighbouring figures can stand side by side."""
    for kind, run in groupby(blocks, lambda block: type(block).__name__):
        yield kind, [_saved(block, folder) if isinstance(block, Plot) else block for block in run]


def _saved(plot: Plot, folder: FigureFolder) -> dict[str, str]:
    name, svg = folder.save(plot)
    # Matplotlib has escaped the text. It numbers its groups alike in every figure.
    inline = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
    return {"name": name, "title": plot.title, "caption": plot.caption, "svg": Markup(inline)}
