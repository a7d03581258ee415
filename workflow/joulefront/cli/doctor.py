"""joulefront doctor: what this machine can measure and control."""

import textwrap
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from joulefront.cli.common import JsonFlag, emit
from joulefront.text_table import table_lines
from joulefront.units import counted

if TYPE_CHECKING:
    from joulefront.runner.doctor import DoctorCheck, DoctorReport, Outlook

_WIDTH = 98  # after an indent of 2
_REASON_WIDTH = 76


def _wrapped(*texts: str, width: int = _WIDTH) -> list[str]:
    wrapper = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False)
    return [line for text in texts for line in wrapper.wrap(text)]


def _table(checks: list["DoctorCheck"]) -> list[str]:
    rows = []
    for check in checks:
        reason = check.reason
        if check.state == "absent" and check.fix:
            reason += f" (try: {check.fix})"
        if check.high:
            reason += f"; {f'{check.low:g}' if check.low else 'up'} to {check.high:g} {check.unit}"
        first, *others = _wrapped(reason, width=_REASON_WIDTH) or [""]
        rows += [(check.name, check.state, first), *(("", "", line) for line in others)]
    return table_lines(rows)


def _measured(outlook: "Outlook") -> str:
    return f"{outlook.boundary}, measured by {outlook.source} ({outlook.method})."


def _energy(found: "DoctorReport") -> list[str]:
    energy = found.energy
    if energy.assumptions:
        lines = [
            f"{energy.boundary}, modelled. {energy.assumptions}",
            "The model cannot compare clocks or power caps. To improve it, give idle_w and full_w,"
            " or an external meter, in the study.",
        ]
    else:
        lines = [_measured(energy)]
    if found.gpu_energy and found.gpu_energy != energy:
        lines.append(f"For work on a GPU: {_measured(found.gpu_energy)}")
    return _wrapped(*lines, *found.doubts)


def _fixes(found: "DoctorReport") -> list[str]:
    """These lines are never wrapped, so that each can be pasted."""
    names: dict[str, list[str]] = {}
    for check in [*found.sensors, *found.knobs]:
        if check.state == "denied" and check.fix:
            names.setdefault(check.fix, []).append(check.name)
    return [line for fix, each in names.items() for line in (f"# {', '.join(each)}", fix)]


def _text(found: "DoctorReport") -> str:
    node = found.node
    parts = [
        node.cpu_model,
        counted(node.sockets, "socket"),
        counted(node.cores, "core"),
        f"{found.usable_cpus} of {counted(node.hardware_threads, 'CPU')} usable",
        f"{node.memory_bytes / 2**30:.0f} GB",
    ]
    sections = {
        "Left by an earlier run": _wrapped(*found.recovered),
        f"Node {found.host}": _wrapped(", ".join(parts)),
        "Tools": _table(found.tools),
        "Sensors": _table(found.sensors),
        "Knobs": _table(found.knobs),
        "Energy that a study here would report": _energy(found),
        "For what is denied, ask an administrator to run as root": _fixes(found),
    }
    return "\n\n".join("\n  ".join([title, *lines]) for title, lines in sections.items() if lines)


def doctor(
    sysfs: Annotated[
        Path, typer.Option(metavar="ROOT", help="Look for sensors and knobs under this folder.")
    ] = Path("/sys"),
    as_json: JsonFlag = False,
) -> None:
    """Show what this machine can measure and control, and how to get the rest."""
    from joulefront.runner.doctor import diagnose

    found = diagnose(sysfs)
    emit(as_json, asdict(found), _text(found))
