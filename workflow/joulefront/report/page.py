"""report.html: one self-contained page that opens with the recommendation."""

import base64
import gzip
import hashlib
import re
from collections.abc import Callable, Iterable
from importlib import import_module
from itertools import groupby
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from joulefront import __version__
from joulefront.files import write_text
from joulefront.report import folder, opening, scripts, sorting, words
from joulefront.report.blocks import Block, Plot
from joulefront.report.results import Results
from joulefront.report.sections import failures
from joulefront.store.tables import MissingTable

_CODE = re.compile(r"`([\w :=.,/{}\[\]-]+)`")

Section = Callable[[Results], Iterable[Block]]

# Each section's title and module, in the page's order. One that yields nothing is left out.
_MODULES = {
    "The search": "search",
    "Metrics": "metrics",
    "Machine": "machine",
    "Roofline": "roofline",
    "Lattice QCD": "qcd",
    "NAS kernels": "nas",
    "Strong scaling": "scaling",
    "Weak scaling": "weak_scaling",
    "Power over time": "power",
    "Collectives": "collectives",
    "Low-power waiting": "waiting",
    "CUDA and OpenACC": "offload",
    "Bags of tasks": "bags",
    "Advice": "advice",
    "Where the time goes": "efficiency",
    "MPI tuning": "tuning",
    "Against the baseline": "baseline",
    "Claims": "claims",
    "Literature": "literature",
    "All cases": "cases",
    failures.TITLE: "failures",
    "Methods": "methods",
    "Provenance": "provenance",
}
SECTIONS: dict[str, Section] = {
    title: import_module(f"joulefront.report.sections.{name}").blocks
    for title, name in _MODULES.items()
}
_MOST_PLAIN_BYTES = 100_000


def build_report(results: Path) -> None:
    study = Results(results)
    scripts.write(results, study.rows("recommendations"))
    top = opening.opening(study)
    sections = {title: _blocks(section, study) for title, section in SECTIONS.items()}
    plots = [card["front"] for card in top["cards"] if card["front"]]
    plots += [block for blocks in sections.values() for block in blocks if isinstance(block, Plot)]
    names = folder.save_all(results / "figures", plots)
    figures = {
        id(plot): embedded_figure(results / "figures", name, number)
        for number, (plot, name) in enumerate(zip(plots, names, strict=True), 1)
    }
    templates = load_templates()
    script = templates.get_template("page.js").render()
    page = templates.get_template("page.html").render(
        opening=top,
        sections={title: runs_of_blocks(blocks) for title, blocks in sections.items() if blocks},
        figure_of=lambda plot: figures[id(plot)],
        failures_title=failures.TITLE,
        script=Markup(script),
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=__version__,
    )
    write_text(results / "report.html", words.printable(page))


def load_templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("joulefront.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["anchor"] = lambda title: title.lower().replace(" ", "-")
    templates.filters["prose"] = _prose
    templates.filters["ranks"] = sorting.ranks
    return templates


def _prose(text: str) -> Markup:
    """A paragraph, in which backticks hold the name of a command or a key."""
    return Markup(_CODE.sub(r'<code class="word">\1</code>', str(escape(text))))


def _blocks(section: Section, study: Results) -> list[Block]:
    try:
        return list(section(study))
    except MissingTable as missing:
        return [f"This section needs tables/{missing.name}, which `joulefront run` makes."]


def runs_of_blocks(blocks: list[Block]) -> list[tuple[str, list[Block]]]:
    """Runs of blocks of one kind, so that neighbouring figures can stand side by side."""
    return [(kind.__name__, list(run)) for kind, run in groupby(blocks, type)]


def embedded_figure(files: Path, name: str, number: int) -> dict[str, object]:
    """Return what the template needs to embed a saved figure and its data."""
    svg = (files / f"{name}.svg").read_text(encoding="utf-8")
    # Matplotlib has escaped the text. Its groups' ids repeat in every figure, so they are removed.
    inline = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
    data, suffix, kind = (files / f"{name}.csv").read_bytes(), "csv", "text/csv"
    if len(data) > _MOST_PLAIN_BYTES:
        data, suffix, kind = gzip.compress(data, mtime=0), "csv.gz", "application/gzip"
    url = f"data:{kind};base64,{base64.b64encode(data).decode()}"
    return {"number": number, "name": name, "svg": Markup(inline), "suffix": suffix, "url": url}
