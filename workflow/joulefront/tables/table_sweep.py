"""A table of measured times and energies, as a sweep on which to replay the search."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from joulefront.config.programs import Limits
from joulefront.decision.front import Option
from joulefront.errors import BadInput
from joulefront.inputs.table import UserTable
from joulefront.search.guide_factors import NODES, role_of
from joulefront.search.guide_replay import Sweep
from joulefront.tables.table_front import table_front

_UNLIKE = 2.0  # repeats whose times differ by this factor are probably of different programs


def _factor_columns(table: UserTable, by: Sequence[str], measured: Sequence[str]) -> list[str]:
    """`a,b` names two columns, unless the table has one of that name."""
    names = [name for each in by for name in ([each] if each in table.columns else each.split(","))]
    columns = list(dict.fromkeys(table.find(name.strip()) for name in names if name.strip()))
    if not columns:
        raise BadInput("--by names no column")
    for column in columns:
        if column in map(table.find, measured):
            raise BadInput(f"--by: '{column}' is what a probe measures, so it cannot be a factor")
        if column == "share":
            raise BadInput("--by: 'share' is the name of a probe's length; rename that column")
    return columns


def _nodes(table: UserTable, option: Option, factors: dict[str, Any]) -> float:
    for name, value in factors.items():
        if role_of(name) == NODES:
            try:
                if 0 < (nodes := float(value)) < np.inf:
                    return nodes
            except (TypeError, ValueError):
                pass
            raise BadInput(f"{table.place(min(option.times))}: '{name}' must be a positive number")
    return 1.0


def table_sweep(
    table: UserTable,
    time: tuple[str, str | None],
    energy: tuple[str, str | None],
    by: Sequence[str],
    rest_w: float | None = None,
) -> tuple[Sweep, list[str]]:
    """The sweep and any warnings. Repeated rows count by their median.

    The cases are sorted by their factors, so that the order of the rows tells the search nothing.
    """
    columns = _factor_columns(table, by, (time[0], energy[0]))
    found = table_front(table, time, energy, Limits(), columns, rest_w)

    def order(option: Option) -> list[tuple[float, str]]:
        values = found.rows[option].values()
        return [(v, "") if isinstance(v, int | float) else (np.inf, str(v)) for v in values]

    options = sorted(found.rows, key=order)
    for option in options:
        if (ratio := max(option.times.values()) / min(option.times.values())) > _UNLIKE:
            found.warnings.append(
                f"{table.place(min(option.times))}: the times of {option.label} differ "
                f"{ratio:,.1f}-fold, but count as repeats; does the table hold several sweeps, "
                "or does --by lack a factor?"
            )
            break
    sweep = Sweep(
        [found.rows[option] for option in options],
        np.array([option.time.value for option in options]),
        np.array([option.energy.value for option in options]),
        np.array([_nodes(table, option, found.rows[option]) for option in options]),
    )
    return sweep, found.warnings
