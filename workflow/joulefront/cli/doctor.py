"""joulefront doctor: what this machine can measure and control."""

import sys
import textwrap
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from joulefront.cli.common import JsonFlag, emit, option
from joulefront.errors import BadInput
from joulefront.text_table import table_lines
from joulefront.units import counted, parse_duration

if TYPE_CHECKING:
    from joulefront.runner.doctor import DoctorCheck, DoctorReport, Outlook
    from joulefront.verify.checks import Check

_WIDTH = 98  # after an indent of 2
_REASON_WIDTH = 76
_LOAD = "12s"  # enough for a sensor that gives one reading a second
_LEAST_LOAD_S, _MOST_LOAD_S = 1, 3600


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
    rest = ", plus a modelled rest of the node" * (outlook.boundary != "node")
    return f"{outlook.boundary}, measured by {outlook.source} ({outlook.method}){rest}."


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


def _verdicts(title: str, checks: list["Check"]) -> str:
    """A cure that has been given in this section is not spelled out again."""
    width = max(len(check.name) for check in checks)
    indent, cures = " " * (width + 13), set()
    lines = [title]
    for check in checks:
        text = " ".join(f"{'because ' * (check.state == 'skipped')}{check.text}".split())
        cure = "as above" if check.cure in cures and not check.command else check.cure
        cure = cure and f"Cure: {cure.rstrip('.')}{'.' * (not check.command)}"
        first, *others = _wrapped(text, cure, width=max(_WIDTH - width - 11, 40))
        state = check.state.upper() if check.state == "failed" else check.state
        lines += [f"  {state:<7}  {check.name:<{width}}  {first}", *(indent + s for s in others)]
        lines += [f"    {check.command}"] if check.command else []
        cures |= {check.cure} - {""}
    return "".join(each if each.isprintable() or each == "\n" else "?" for each in "\n".join(lines))


def _verify(
    profile: str | None, sysfs: Path | None, load: str | None, dry_run: bool, as_json: bool
) -> int:
    from joulefront.verify.verification import Verification

    try:
        load_s = parse_duration(load or _LOAD)
    except BadInput as error:
        raise BadInput(f"--load: {error}") from None
    if not _LEAST_LOAD_S <= load_s <= _MOST_LOAD_S:
        raise BadInput(f"--load: give between 1s and 1h, not {load}")

    def say(text: str) -> None:
        print(text, file=sys.stderr if as_json else sys.stdout, flush=True)

    def show(title: str, checks: list["Check"]) -> None:
        if checks:
            say(f"\n{_verdicts(title, checks)}")

    found = Verification.plan(profile, sysfs, load_s)
    costs = [section.cost() for section in found.sections]
    say("\n".join(_wrapped(*costs, width=100)))
    file = None if dry_run else found.run(show)
    for section in found.sections if dry_run else ():
        show(section.nodes.title, section.checks)
    show("Besides", found.general)
    counts = {state: found.counts[state] for state in ("passed", "failed", "skipped")}
    if file:
        tally = ", ".join(f"{number} {state}" for state, number in counts.items())
        say(f"\n{'Interrupted. ' * bool(found.signal_number)}{tally}.")
        say(f"For a bug report, attach {file}. It holds no names and no secrets.")
    else:
        say("\nNothing was run or written.")
    if as_json:
        parts = [(None, found.general), *((s.nodes.device, s.checks) for s in found.sections)]
        checks = [{"device": device, **asdict(each)} for device, own in parts for each in own]
        emit(True, {"cost": costs, "checks": checks, **counts, "file": file and str(file)}, "")
    return int(bool(counts["failed"])) if dry_run else found.status


def doctor(
    verify: Annotated[
        bool,
        typer.Option("--verify", help="Prove placement, sensors, knobs and waiting by launches."),
    ] = False,
    profile: Annotated[
        str | None, option("NAME", "With --verify: the profile, as for `run`.")
    ] = None,
    load: Annotated[
        str | None, option("D", f"With --verify: how long sensors are loaded. Default: {_LOAD}.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("-n", "--dry-run", help="With --verify: only say what it will cost.")
    ] = False,
    sysfs: Annotated[
        Path | None, option("ROOT", "Look for sensors and knobs under this folder, not /sys.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show what this machine can measure and control, and how to get the rest."""
    if verify:
        raise typer.Exit(_verify(profile, sysfs, load, dry_run, as_json))
    for name, given in {"--profile": profile, "--load": load, "--dry-run": dry_run}.items():
        if given:
            raise BadInput(f"{name} goes with --verify")
    from joulefront.runner.doctor import diagnose

    found = diagnose(sysfs or Path("/sys"))
    emit(as_json, asdict(found), _text(found))
