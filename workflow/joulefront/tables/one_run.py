"""What a recommendation changes, and what that saves in one run of the whole command."""

from joulefront.cases.case import Case
from joulefront.decision.columns import interval
from joulefront.decision.front import Option
from joulefront.decision.rate import PerWork
from joulefront.machine.layout import Layout
from joulefront.stats.intervals import ratio
from joulefront.store.parquet import Row
from joulefront.units import SECONDS, counted

_TIMES = "\N{MULTIPLICATION SIGN}"


def node_hours(option: Option, nodes: int) -> Row:
    return interval("node_hours", "", option.command.time, lambda s: s * nodes / SECONDS["h"])


def saved(choice: Option, baseline: Option, nodes: int, baseline_nodes: int) -> Row:
    """The figures of one run of the baseline, and how much of each the choice saves.

    With `rate`, the choice does the work of that run, at its own rate and mean power.
    """
    run = baseline.command
    ours, theirs = (choice, baseline) if isinstance(choice, PerWork) else (choice.command, run)
    times = ours.time.value / theirs.time.value, ratio(ours.times, theirs.times)
    energies = ours.energy.value / theirs.energy.value, ratio(ours.energies, theirs.energies)
    hours = run.time.value * baseline_nodes / SECONDS["h"]
    row: Row = {}
    for name, unit, whole, scale, (share, spread) in (
        ("time", "_s", run.time.value, 1, times),
        ("node_hours", "", hours, nodes / baseline_nodes, times),
        ("energy", "_j", run.energy.value, 1, energies),
    ):
        row[f"baseline_{name}{unit}"] = whole
        for end, each in {"": share, "_low": spread.high, "_high": spread.low}.items():
            row[f"saved_{name}{end}{unit}"] = None if each is None else whole * (1 - scale * each)
    return row


def change(new: Case, old: Case) -> str:
    """The factors that differ, such as `64 ranks in place of 128`. It is empty if none does."""
    ours, theirs = _settings(new), _settings(old)
    parts = _layout_changes(new.layout, old.layout)
    for name in ours | theirs:
        if name not in ours:
            parts.append(f"the default {name} in place of {theirs[name]}")
        elif ours[name] != theirs.get(name):
            parts.append(f"{name}={ours[name]} in place of {theirs.get(name, 'the default')}")
    return ", and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def _settings(case: Case) -> dict[str, str]:
    return {
        name: f"{value:g}" if name in case.knobs else str(value)
        for name, value in case.factors.items()
        if name not in vars(case.layout) and (name != "wait" or case.policy)
    }


def _layout_changes(new: Layout, old: Layout) -> list[str]:
    ours = theirs = ""
    if new.ranks != old.ranks:
        ours, theirs = counted(new.ranks, "rank"), f"{old.ranks:,}"
        if new.threads != old.threads:
            ours += f" {_TIMES} {counted(new.threads, 'thread')}"
            theirs += f" {_TIMES} {old.threads}"
    elif new.threads != old.threads:
        ours, theirs = (
            counted(new.threads, "thread") + " a rank" * (new.ranks > 1),
            str(old.threads),
        )
    if new.nodes != old.nodes:
        nodes = counted(new.nodes, "node")
        theirs = f"{theirs} on {counted(old.nodes, 'node')}" if ours else f"{old.nodes:,}"
        ours = f"{ours} on {nodes}" if ours else nodes
    parts = [f"{ours} in place of {theirs}"] if ours else []
    if new.gpus != old.gpus:
        cards = f"{counted(new.gpus, 'GPU')} a rank" if new.gpus else "no GPU"
        parts.append(f"{cards} in place of {old.gpus or 'none'}")
    return parts
