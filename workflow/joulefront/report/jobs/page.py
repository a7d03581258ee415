"""The page on past jobs: one file, which needs no other."""

import base64
import hashlib
import itertools
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from markupsafe import Markup

from joulefront import __version__
from joulefront.errors import BadInput
from joulefront.files import write_text
from joulefront.jobs.totals import Figures
from joulefront.report import folder, words
from joulefront.report.blocks import Block, Cell, Code, Plot, Subheading, Table
from joulefront.report.jobs import plots, summary
from joulefront.report.page import embedded_figure, load_templates, runs_of_blocks
from joulefront.store.ownership import require_replaceable

_ADVISED = 8
_METHODS = (
    "Each job counts once, whatever its steps. Each task of an array is a job. A job that was "
    "requeued has several runs, and its earlier runs count as unfinished. Running and pending jobs "
    "do not.",
    "A group is one user's jobs of like size, whose names differ only by numbers, shown as *. Jobs "
    "without names are grouped by partition, size and time limit.",
    "Wasted energy is all that of runs that did not complete, and the idle cores' share of the "
    "completed ones. That can overstate it: a run that timed out may have left a checkpoint, and "
    "an idle core draws less than a busy one.",
    "A core here is one of Slurm's CPUs. Where those are hardware threads, a job with one thread "
    "on each core looks half idle. Ranks that were started by ssh look idle, and ranks that wait "
    "in MPI look busy.",
    "Measured energy is whatever the site's sensor covers: whole nodes, or only their processors "
    "and memory.",
)


def free_path() -> Path:
    """The usual name, or one with a number where a file of the user's has that."""
    numbers = itertools.count(2)
    path = Path("joulefront-jobs.html")
    while True:
        with suppress(BadInput):
            require_replaceable([path], "")
            return path
        path = Path(f"joulefront-jobs-{next(numbers)}.html")


def _advice(found: Figures) -> Iterator[Block]:
    shown = summary.foremost(found, _ADVISED)
    yield from plots.groups(found, shown)
    for number, group in enumerate(shown, 1):
        yield Subheading(f"{number}. {words.one_line(group['name'])}")
        yield f"{summary.group_line(group)}."
        for step in group["next_steps"]:
            yield step["text"]
            if step["command"]:
                yield Code(step["command"])


def _use(found: Figures) -> Iterator[Block]:
    yield from plots.histogram(
        found["cores_busy"],
        "How busy the cores were",
        "CPU time used, of the core time held",
        "core_hours",
        "Completed jobs without GPUs. Those on the left held cores that they did not use.",
    )
    yield from plots.histogram(
        found["time_used"],
        "Wall time used against asked",
        "Share of the time limit that was used",
        "jobs",
        "Completed jobs. A shorter limit costs no energy, but lets a job start sooner.",
    )
    for name, (text, remark) in summary.facts(found).items():
        if text == "unknown" and name in ("Idle cores", "Wall time"):
            yield f"{name}: unknown, since {remark}."


def _all_groups(found: Figures) -> Iterator[Block]:
    if (count := found["group_count"]) > len(found["groups"]):
        yield f"These are {len(found['groups']):,} of {count:,} groups, the most wasteful first."
    headings = ["Name", "User", "Size", "Jobs", "Core-hours", "Energy", "Wasted", "Idle cores"]
    rows: list[list[str | Cell]] = [
        [
            words.one_line(group["name"]),
            words.one_line(group["user"] or ""),
            summary.size(group),
            f"{group['jobs']:,}",
            summary.amount(group["core_hours"]),
            Cell(summary.kwh(group["total_energy_j"]), summary.mark(group)),
            Cell(summary.kwh(group["wasted_energy_j"]), ""),
            summary.percent(group["idle_share"]),
            summary.percent(group["median_time_used_share"]),
        ]
        for group in found["groups"]
    ]
    yield Table([*headings, "Limit used"], rows)


def write_page(found: Figures, path: Path) -> None:
    headings, *rows = summary.outcome_rows(found)
    sections: dict[str, list[Block]] = {
        "What to do next": list(_advice(found)),
        "Where it went": [Table(headings, rows), *plots.timeline(found)],
        "Cores and wall time": list(_use(found)),
        "Groups": list(_all_groups(found)),
        "Methods": list(_METHODS),
    }
    first = plots.outcomes(found)
    every = [first, *(b for blocks in sections.values() for b in blocks if isinstance(b, Plot))]
    with tempfile.TemporaryDirectory() as scratch:
        named = zip(every, folder.save_all(Path(scratch), every), strict=True)
        figures = {
            id(plot): embedded_figure(Path(scratch), name, number)
            for number, (plot, name) in enumerate(named, 1)
        }
    templates = load_templates()
    script = templates.get_template("page.js").render()
    page = templates.get_template("jobs.html").render(
        title=summary.title(found),
        headline=summary.headline(found),
        facts=summary.facts(found),
        notes=found["notes"],
        source=words.one_line(Path(found["source"]).name.encode(errors="replace").decode()),
        first=first,
        sections={title: runs_of_blocks(blocks) for title, blocks in sections.items()},
        figure_of=lambda plot: figures[id(plot)],
        script=Markup(script),
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=__version__,
    )
    require_replaceable([path], "give another --page")
    write_text(path, words.printable(page))
