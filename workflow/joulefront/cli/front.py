"""joulefront front: the time-energy front of any measured table.

Reference: commands, front
The table may have a million rows. These rows are left out, with a warning:

- rows with an empty or zero time or energy, or a `status` or `state` such as `FAILED`;
- job steps, such as `7.batch`, whose job is also in the column `JobID`;
- a study's launches that are outdated, are not of the phase `measure`, or have `shared` or
  `inflated` in `energy_flags`.

Negative figures, different values of `energy_boundary`, and modelled beside measured energy are
errors. `--rest-w` is multiplied by the column `nodes`, if there is one.

With `--json`, the keys `front`, `recommended`, `ties`, `fastest`, `least_energy` and `least_edp`
hold rows. `changes_at_rest_w` is the value of `--rest-w` at which the choice would change. `rest_w`
repeats that option. The other keys, such as `saving`, `slowdown`, `risk` and `remedy`, are as in
the table [`recommendations`](tables.md#recommendations).
"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from joulefront.cli.common import JsonFlag, RestOption, emit, option, parsed
from joulefront.text_table import table_lines
from joulefront.units import format_duration, format_energy, three_digits

if TYPE_CHECKING:
    from joulefront.tables.table_front import TableFront

_UNIT = "Default: the unit in the column's name, else {}."


def front(
    table: Annotated[Path, typer.Argument(help="A CSV or Parquet file.", show_default=False)],
    time: Annotated[str, option("COL", "The column of times.")],
    energy: Annotated[str, option("COL", "The column of energies.")],
    time_unit: Annotated[str | None, option("UNIT", _UNIT.format("s"))] = None,
    energy_unit: Annotated[str | None, option("UNIT", _UNIT.format("J"))] = None,
    deadline: Annotated[
        str | None, option("TIME", "Such as 10min; a bare number is seconds.")
    ] = None,
    energy_budget: Annotated[str | None, option("ENERGY", "Such as 20kJ or 1.5kWh.")] = None,
    power_limit: Annotated[str | None, option("POWER", "The highest mean power.")] = None,
    by: Annotated[
        list[str] | None, option("COL", "Rows equal in these columns are repeats.")
    ] = None,
    rest_w: RestOption = None,
    price_per_kwh: Annotated[float | None, option("PRICE", "Show the cost.")] = None,
    co2_g_per_kwh: Annotated[float | None, option("GRAMS", "Show the emissions.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Find the Pareto front of a table, and its least-energy row within limits."""
    from joulefront.config.programs import Limits
    from joulefront.config.study import EnergySettings
    from joulefront.decision.choice import describe_limits
    from joulefront.decision.columns import footprint, saving, slowdown
    from joulefront.inputs.table import read_table
    from joulefront.schedulers import quote_free_text
    from joulefront.tables.table_front import table_front

    limits = parsed(Limits, deadline=deadline, energy_budget=energy_budget, power_limit=power_limit)
    factors = parsed(
        EnergySettings, price_per_kwh=price_per_kwh, co2_g_per_kwh=co2_g_per_kwh, rest_w=rest_w
    )
    source = read_table(table, [time, energy], quote_free_text)
    found = table_front(
        source, (time, time_unit), (energy, energy_unit), limits, by or (), factors.rest_w
    )
    decision, choice = found.decision, found.decision.choice
    data: dict[str, Any] = {
        "front": [found.figures(each) for each in decision.front],
        "recommended": choice and found.figures(choice),
        "ties": [found.figures(each) for each in decision.recommended[1:]],
        "fastest": found.figures(decision.fastest[0]),
        "least_energy": found.figures(decision.least_energy[0]),
        "least_edp": found.figures(decision.least_edp[0]),
        "limits": describe_limits(limits) or None,
        "remedy": decision.remedy or None,
        "risk": decision.risk and decision.risk.value,
        "risk_high": decision.risk and decision.risk.high,
        "rest_w": factors.rest_w,
        "changes_at_rest_w": found.turn and found.turn.rest_w,
        "warnings": found.warnings,
    }
    if choice:
        fastest = decision.fastest[0]
        data |= saving("saving", choice, fastest) | slowdown(choice, fastest)
        data |= footprint(choice.energy.value, factors)
    for warning in found.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    emit(as_json, data, "" if as_json else _text(found, data))


def _text(found: "TableFront", data: dict[str, Any]) -> str:
    decision = found.decision
    titles = {
        "fastest": decision.fastest,
        "least energy": decision.least_energy,
        "least EDP": decision.least_edp,
        "recommended": decision.recommended[:1],
        "tied": decision.recommended[1:],
    }
    rows = [("time", "energy", f"on the front, of {len(found.rows):,}")]
    for each in decision.front:
        held = ", ".join(title for title, holders in titles.items() if each in holders)
        label = f"{each.label}  <- {held}" if held else each.label
        rows.append((format_duration(each.time.value), format_energy(each.energy.value), label))
    lines = table_lines(rows, right={0, 1})
    within = f" within {data['limits']}" if data["limits"] else ""
    if not (choice := decision.choice):
        return "\n".join([*lines, "", f"Nothing is{within}: {decision.remedy}."])
    lines += ["", f"Least energy{within}: {found.described(choice)}"]
    if choice is decision.fastest[0]:
        lines.append("It is also the fastest.")
    else:
        lines.append(
            f"It saves {data['saving']:.1%} of the fastest's energy, for {data['slowdown']:.1%} "
            "more time."
        )
    if data["saving_low"] is None:
        lines.append("Without six repeats of each (see --by), small differences may be noise.")
    elif choice is not decision.fastest[0]:
        lines.append(f"95% interval: {data['saving_low']:.1%} to {data['saving_high']:.1%}.")
    if decision.recommended[1:]:
        lines.append(f"Tied with: {'; '.join(each.label for each in decision.recommended[1:9])}.")
    if decision.risk:
        lines.append(f"Risk of missing: {data['risk']:.1%}, at most {data['risk_high']:.1%}.")
    if decision.too_risky:
        lines.append(f"{decision.too_risky.label} needs less energy, but its risk is higher.")
    if data["rest_w"]:
        lines.append(f"Energies include {three_digits(data['rest_w'])} W for the rest of a node.")
    if turn := found.turn:
        lines.append(
            f"If the table's energy leaves out over {three_digits(turn.rest_w)} W of each node, as "
            f"that of a card or a socket does, {turn.rival.label} needs less: see --rest-w."
        )
    extras = [("cost", "Cost: {:.3g}."), ("co2_g", "CO2: {:.3g} g.")]
    return "\n".join(
        lines + [form.format(data[key]) for key, form in extras if data[key] is not None]
    )
