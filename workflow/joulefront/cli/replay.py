"""joulefront replay: the guided search on a recorded sweep.

Reference: commands, replay

The table is read as by `front`, and should hold one program. Columns with names such as `nodes`,
`ranks`, `ranks_per_node`, `threads`, `core_mhz`, `mem_mhz` or `cpu_cap_w` get the matching scaling
law. `--json` prints:

- The `recommended` case, with the table's `time_s` and `energy_j` for it, and `meets_deadline`.
- The table's `optimum` within the deadline, `optimum_time_s` and `optimum_energy_j`.
  `excess_energy` is the share by which the recommended case needs more.
- The `probes`, each with its `share` of a run, and their `readings`. A reading has its `wave`,
  `time_s` and `energy_j`, and whether it `confirms` a winner.
- The search's cost as `cost_node_s`, and in runs of the optimum as `cost_runs`.
- `cases`, `cases_probed`, `fastest_time_s`, `deadline_s`, `seed` and `warnings`.
"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from joulefront.cli.common import JsonFlag, RestOption, emit, option, parsed
from joulefront.text_table import table_lines
from joulefront.units import counted, format_duration, format_energy, three_digits

if TYPE_CHECKING:
    from joulefront.search.guide_replay import Replayed, Sweep

_UNIT = "Default: the unit in the column's name, else {}."


class ManyColumns(TyperCommand):
    """A command that reads `--by a b` as `--by a --by b`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        flags = {"--json", "--help", "--"}
        words: list[str] = []
        further: list[int] = []  # where a column got a `--by` of its own
        last, awaits_value, has_table = "", False, False
        for word in args:
            if awaits_value:
                awaits_value = False
            elif word.startswith("--"):
                last, awaits_value = word.partition("=")[0], not ("=" in word or word in flags)
            elif last == "--by":
                further.append(len(words))
                words.append("--by")
            else:
                has_table = True
            words.append(word)
        if further and not has_table:  # the table follows the columns
            del words[further[-1]]
        return super().parse_args(ctx, words)


def replay(
    table: Annotated[Path, typer.Argument(help="A CSV or Parquet file.", show_default=False)],
    time: Annotated[str, option("COL", "The column of times.")],
    energy: Annotated[str, option("COL", "The column of energies.")],
    by: Annotated[list[str], option("COL...", "The factors. Rows equal in them are repeats.")],
    time_unit: Annotated[str | None, option("UNIT", _UNIT.format("s"))] = None,
    energy_unit: Annotated[str | None, option("UNIT", _UNIT.format("J"))] = None,
    deadline: Annotated[
        str | None, option("TIME", "Such as 10min; a bare number is seconds.")
    ] = None,
    rest_w: RestOption = None,
    seed: Annotated[int, typer.Option(metavar="S", min=0, help="Of the probes' noise.")] = 0,
    as_json: JsonFlag = False,
) -> None:
    """Run the guided search on a recorded sweep, and compare its choice with the best row."""
    from joulefront.config.programs import Limits
    from joulefront.config.study import EnergySettings
    from joulefront.inputs.table import read_table
    from joulefront.schedulers import quote_free_text
    from joulefront.search import guide_replay
    from joulefront.tables.table_sweep import table_sweep

    deadline_s = parsed(Limits, deadline=deadline).deadline
    rest = parsed(EnergySettings, rest_w=rest_w).rest_w
    source = read_table(table, [time, energy], quote_free_text)
    sweep, warnings = table_sweep(source, (time, time_unit), (energy, energy_unit), by, rest)
    for warning in warnings:
        print(f"warning: {warning}", file=sys.stderr)
    found = guide_replay.replay(sweep, deadline_s, seed)
    data = _data(sweep, found, deadline_s) | {"seed": seed, "warnings": warnings}
    emit(as_json, data, "" if as_json else _text(data))


def _data(sweep: "Sweep", found: "Replayed", deadline: float | None) -> dict[str, Any]:
    chosen, best = found.recommended, sweep.optimum(deadline)
    time_s, energy_j = sweep.time_s.tolist(), sweep.energy_j.tolist()
    return {
        "recommended": sweep.factors[chosen],
        "probes": [{**sweep.factors[each.case], "share": each.share} for each in found.probes],
        "readings": [
            {"wave": number, "time_s": p.time_s, "energy_j": p.energy_j, "confirms": p.confirms}
            for number, wave in enumerate(found.waves, 1)
            for p in wave
        ],
        "time_s": time_s[chosen],
        "energy_j": energy_j[chosen],
        "deadline_s": deadline,
        "meets_deadline": deadline is None or time_s[chosen] <= deadline,
        "optimum": None if best is None else sweep.factors[best],
        "optimum_time_s": None if best is None else time_s[best],
        "optimum_energy_j": None if best is None else energy_j[best],
        "excess_energy": None if best is None else energy_j[chosen] / energy_j[best] - 1,
        "fastest_time_s": min(time_s),
        "cost_node_s": found.cost,
        "cost_runs": found.cost / sweep.node_seconds(chosen if best is None else best),
        "cases": len(time_s),
        "cases_probed": len({each.case for each in found.probes}),
    }


def _label(factors: dict[str, Any]) -> str:
    shown = {name: value for name, value in factors.items() if name != "share"}
    return ", ".join(f"{name}={'' if value is None else value}" for name, value in shown.items())


def _figures(time_s: float, energy_j: float) -> tuple[str, str]:
    return format_duration(time_s), format_energy(energy_j)


def _text(data: dict[str, Any]) -> str:
    rows = [("wave", "share", "time", "energy", "probe")]
    for probe, reading in zip(data["probes"], data["readings"], strict=True):
        label = _label(probe) + ("  <- the longer probe" if reading["confirms"] else "")
        figures = _figures(reading["time_s"], reading["energy_j"])
        rows.append((str(reading["wave"]), f"{probe['share']:.0%}", *figures, label))
    recorded = " and ".join(_figures(data["time_s"], data["energy_j"]))
    lines = [*table_lines(rows, right={0, 1, 2, 3}), ""]
    lines.append(f"Recommended: {_label(data['recommended'])}. The table gives it {recorded}.")
    deadline = data["deadline_s"] and format_duration(data["deadline_s"])
    within = f" within the deadline of {deadline}" if deadline else ""
    if data["optimum"] is None:
        fastest = format_duration(data["fastest_time_s"])
        lines.append(f"No case is{within}: the fastest takes {fastest}.")
    elif data["optimum"] == data["recommended"]:
        lines.append(f"That is the table's least energy{within}.")
    else:
        best = " and ".join(_figures(data["optimum_time_s"], data["optimum_energy_j"]))
        lines.append(f"The table's best{within}: {_label(data['optimum'])}, with {best}.")
        lines.append(
            f"The recommended case needs {data['excess_energy']:.1%} more energy."
            if data["meets_deadline"]
            else "The recommended case misses the deadline."
        )
    case = "recommended" if data["optimum"] is None else "best"
    lines.append(
        f"{counted(len(data['probes']), 'probe')} on {data['cases_probed']:,} of "
        f"{counted(data['cases'], 'case')} cost {three_digits(data['cost_runs'])} runs of the "
        f"{case} case."
    )
    return "\n".join(lines)
