"""joulefront measure: the time and energy of one command."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from joulefront.cli.common import JsonFlag, RestOption, emit, option, parsed, prepare_to_launch
from joulefront.text_table import table_lines
from joulefront.units import format_duration, format_energy, parse_duration, three_digits


def measure(
    command: Annotated[list[str], typer.Argument(metavar="-- CMD...", show_default=False)],
    sysfs: Annotated[Path, option("ROOT", "Where sensors are looked for.")] = Path("/sys"),
    gpu: Annotated[
        bool, typer.Option("--gpu", help="The command uses the GPUs: count them.")
    ] = False,
    idle: Annotated[str | None, option("TIME", "First measure idle power for so long.")] = None,
    timeout: Annotated[str | None, option("TIME", "End the command after so long.")] = None,
    interval: Annotated[str | None, option("TIME", "The time between sensor readings.")] = None,
    meter_command: Annotated[str | None, option("CMD", "Prints an external meter's watts.")] = None,
    meter_trace: Annotated[Path | None, option("CSV", "An external meter's log.")] = None,
    meter_column: Annotated[str | None, option("COL", "The log's watts or joules.")] = None,
    meter_time_zone: Annotated[str | None, option("ZONE", "Of the log's times.")] = None,
    meter_boundary: Annotated[str | None, option("NAME", "What the meter measures.")] = None,
    tdp_w: Annotated[str | None, option("W", "For the model: one socket's TDP.")] = None,
    idle_w: Annotated[str | None, option("W", "For the model: the node's idle power.")] = None,
    full_w: Annotated[str | None, option("W", "For the model: its power at full load.")] = None,
    rest_w: RestOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Measure the time and energy of one command."""
    from joulefront.config.study import EnergySettings
    from joulefront.runner.single import measure_once

    meter = {"meter_command": meter_command, "meter_trace": meter_trace}
    meter |= {"meter_column": meter_column, "meter_time_zone": meter_time_zone}
    meter |= {"meter_boundary": meter_boundary}
    model = {"tdp_w": tdp_w, "idle_w": idle_w, "full_w": full_w, "rest_w": rest_w}
    settings = parsed(EnergySettings, sysfs=sysfs, interval=interval, **meter, **model)
    prepare_to_launch()
    result = measure_once(
        command,
        settings,
        output_to=(sys.stderr if as_json else sys.stdout).fileno(),
        uses_gpu=gpu,
        idle_s=parse_duration(idle) if idle else None,
        timeout_s=parse_duration(timeout) if timeout else None,
    ).as_json()
    emit(as_json, result, "\n".join(_lines(result)))
    raise typer.Exit(0 if result["status"] == "ok" else 1)


def _energy(figures: dict[str, Any]) -> str:
    if figures["energy_j"] is None:
        return "unknown"
    kind = [figures[f"energy_{name}"] for name in ("method", "boundary", "source")]
    words = [word for word in kind if word != "model"] + figures["energy_flags"]
    return f"{format_energy(figures['energy_j'])} ({', '.join(words)})"


def _lines(result: dict[str, Any]) -> list[str]:
    rows = [
        ("time", format_duration(result["time_s"])),
        ("CPU time", format_duration(result["cpu_s"])),
    ]
    rows.append(("energy", _energy(result)))
    if band := result.get("energy_systematic_j"):
        rows.append(("could be", " to ".join(map(format_energy, band)) + ", by systematic error"))
    if joules := result["node_energy_j"]:
        rest = f"with {format_energy(result['rest_energy_j'])} modelled for the rest"
        rows.append(("whole node", f"{format_energy(joules)}, {rest}"))
    if watts := result.get("power_w"):
        rows.append(("mean power", f"{three_digits(watts)} W"))
    if joules := result.get("energy_above_idle_j"):
        rows.append(
            ("above idle", f"{format_energy(joules)}, with idle at {result['idle_w']:.3g} W")
        )
    for total in result["totals"]:
        if total["method"] != "modelled" and total["boundary"] != result["energy_boundary"]:
            rows.append((total["boundary"], format_energy(total["energy_j"])))
    for name, figures in result["regions"].items():
        rows.append((f"region {name}", f"{format_duration(figures['time_s'])}, {_energy(figures)}"))
    notes = [("model", result["assumptions"]), ("the rest", result["rest_basis"])]
    notes += [(result["status"], result["reason"])]
    rows += [note for note in notes if note[1]] + [("warning", w) for w in result["warnings"]]
    return table_lines(rows)
