"""Past jobs in a few lines. The page uses the same phrases."""

import textwrap
from collections.abc import Callable

from joulefront.jobs.totals import Figures, share
from joulefront.report.words import one_line, printable
from joulefront.text_table import table_lines
from joulefront.units import JOULES, counted, format_duration, format_energy, three_digits

OUTCOMES = {
    "completed": "completed",
    "failed": "failed",
    "timeout": "timed out",
    "cancelled": "cancelled",
    "out_of_memory": "out of memory",
    "node_failure": "node failure",
    "requeued": "requeued or preempted",
    "running": "still running",
    "pending": "pending",
    "unknown": "state unknown",
}
_GROUPS, _WIDTH = 3, 100


def kwh(joules: float | None) -> str:
    if joules is None:
        return "unknown"
    unit = "Wh" if 0 < joules < JOULES["kWh"] else "kWh"
    return f"{amount(joules / JOULES[unit])} {unit}"


def amount(value: float | None) -> str:
    if value is None:
        return "unknown"
    return f"{value:,.0f}" if value >= 100 or not value else three_digits(value)


def percent(part: float | None) -> str:
    return "" if part is None else "<1%" if 0 < part < 0.005 else f"{part:.0%}"


def mark(figures: Figures) -> str:
    """How much of the total energy is modelled, if any is."""
    if not (part := share(figures["modelled_energy_j"], figures["total_energy_j"])):
        return ""
    return f"{percent(min(part, 0.99))} modelled" if figures["measured_energy_j"] else "modelled"


def title(found: Figures) -> str:
    days = " to ".join(dict.fromkeys(filter(None, (found["first_day"], found["last_day"]))))
    return ", ".join(filter(None, (counted(found["jobs"], "job"), days)))


def headline(found: Figures) -> str:
    what = {"measured": "measured energy", "modelled": "modelled energy"}.get(
        found["energy_method"], "partly modelled energy"
    )
    if found["unfinished_jobs"] is None:
        return f"What went to unfinished jobs is unknown: {found['reasons']['unfinished_jobs']}"
    if (part := share(found["unfinished_energy_j"], found["energy_j"])) is None:
        return f"{found['unfinished_jobs']:,} of {counted(found['jobs'], 'job')} did not complete"
    return f"{percent(part)} of the {what} went to jobs that did not complete"


def facts(found: Figures) -> dict[str, tuple[str, str]]:
    """Each main figure, with a remark on it."""
    lines = {}
    keys = ("total_energy_j", "core_hours", "idle_share", "median_time_used_share")
    for name, key in zip(("Energy", "Core-hours", "Idle cores", "Wall time"), keys, strict=True):
        lines[name] = "unknown", found["reasons"].get(key, "")
    measured, modelled = found["measured_energy_j"], found["modelled_energy_j"]
    if measured:
        more = f", and {kwh(modelled)} more modelled" if modelled else ""
        lines["Energy"] = kwh(measured), f"{format_energy(measured)}, measured{more}"
    elif modelled:
        lines["Energy"] = kwh(modelled), f"{format_energy(modelled)}, modelled, not measured"
    if found["core_hours"] is not None:
        nodes = found["node_hours"] and f"{amount(found['node_hours'])} node-hours"
        lost = percent(share(found["unfinished_core_hours"], found["core_hours"]))
        remarks = filter(None, (nodes, lost and f"{lost} in unfinished jobs"))
        lines["Core-hours"] = amount(found["core_hours"]), "; ".join(remarks)
    if found["idle_share"] is not None:
        remark = f"{amount(found['idle_core_hours'])} core-hours of completed jobs without GPUs"
        lines["Idle cores"] = percent(found["idle_share"]), remark
    if (used := found["median_time_used_share"]) is not None:
        asked, took = (format_duration(found[f"median_{k}_s"]) for k in ("time_limit", "elapsed"))
        remark = f"medians of completed jobs: {asked} asked, {took} used"
        lines["Wall time"] = f"{percent(used)} of the limit", remark
    return lines


def outcome_rows(found: Figures) -> list[list[str]]:
    """A header, and a row for each outcome. Columns that are unknown throughout are left out."""
    columns: dict[str, tuple[str, Callable[[float], str]]] = {
        "Runs": ("runs", "{:,}".format),
        "Core-hours": ("core_hours", amount),
        "Measured": ("measured_energy_j", kwh),
        "Modelled": ("modelled_energy_j", kwh),
    }
    shown = {name: each for name, each in columns.items() if found.get(each[0], 0) is not None}
    rows = [
        [
            OUTCOMES[outcome],
            *("-" if own[k] is None else form(own[k]) for k, form in shown.values()),
        ]
        for outcome, own in found["outcomes"].items()
    ]
    return [["Outcome", *shown], *rows]


def size(group: Figures) -> str:
    nouns = {"cores": "core", "nodes": "node", "gpus": "GPU"}
    return ", ".join(counted(group[key], noun) for key, noun in nouns.items() if group[key])


def group_line(group: Figures) -> str:
    parts = [counted(group["jobs"], "job")]
    parts[0] += f" of {one_line(group['user'], 30)}" if group["user"] else ""
    if group["cores"] and group["is_named"]:
        parts[0] += f" on {counted(group['cores'], 'core')}"
    if group["total_energy_j"] is not None:
        wasted = f"{kwh(group['wasted_energy_j'])} wasted of " if group["wasted_energy_j"] else ""
        marked = f" ({mark(group)})" if mark(group) else ""
        parts.append(f"{wasted}{kwh(group['total_energy_j'])}{marked}")
    return ", ".join(parts)


def foremost(found: Figures, count: int) -> list[Figures]:
    """The most wasteful groups, and the one whose completed jobs used the most energy."""
    groups: list[Figures] = found["groups"][:count]
    largest = max(found["groups"], key=lambda group: group["completed_energy_j"] or 0)
    return groups if largest in groups else [*groups, largest]


def _wrapped(text: str, indent: str = "") -> list[str]:
    lines = textwrap.wrap(text, _WIDTH - len(indent), break_on_hyphens=False)
    return [indent + line for line in lines]


def summary(found: Figures) -> str:
    lines = [title(found), f"{headline(found)}.", ""]
    lines += table_lines(
        [name, f"{text} ({remark})" if remark else text]
        for name, (text, remark) in facts(found).items()
    )
    lines += ["", *table_lines(outcome_rows(found), right=range(1, 5)), "", "Look at these first:"]
    for number, group in enumerate(foremost(found, _GROUPS), 1):
        lines.append(f"{number}. {one_line(group['name'], 40)}: {group_line(group)}")
        first, *others = group["next_steps"]
        lines += _wrapped(first["text"], "   ")
        if first["command"]:
            lines.append(f"   {first['command']}")
        elif group["script"]:
            lines += [f"   Then: {step['command']}" for step in others if step["command"]]
    lines += [""] + [line for note in found["notes"] for line in _wrapped(note)]
    if found["page"]:
        lines.append(f"Plots and more groups: {found['page']}")
    return printable("\n".join(lines).rstrip())
