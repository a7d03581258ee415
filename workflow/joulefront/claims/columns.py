"""What the result tables offer a claim, and what each column's name says about it."""

import re
from collections.abc import Iterable

import pyarrow as pa

from joulefront.config.bags import Bag
from joulefront.literature.tables import CITATIONS, WORKS
from joulefront.store import schemas

SCHEMAS = schemas.TABLES | {"works": WORKS, "citations": CITATIONS}

# Tables with rows for each launch. These columns tell apart the rows of one launch.
BY_LAUNCH = {
    "launches": ("energy_method", "energy_boundary"),
    "energy": ("host", "source", "channel", "boundary", "method", "region"),
    "metrics": ("name", "unit"),
    "ranks": ("rank",),
    "mpi_calls": ("rank", "name", "blocking"),
    "power": ("host", "kind", "name"),
}
FLAGS = {"launches": "energy_flags", "energy": "flags"}
OF_BAGS = ("bags", "bag_plans", "schedules")
SIMULATED = ("bag_plans", "schedules")

# A case's figures that are known for each launch, and the lists that hold them.
SAMPLED = {"time_s": "times_s", "cpu_s": "cpu_times_s", "energy_j": "energies_j"}

_SETTINGS = ("energy_budget_j", "power_limit_w")
_RESTS_ON_ENERGY = re.compile(
    r".*_(j|w|kwh)|.*saving(_low|_high)?|cost|co2_g|least_(energy|edp)|within_limits"
    r"|(on|ties_with)_front|(ties_with_)?recommended"
)
_MEASURED = re.compile(r"energy(_low|_high)?_j|power_w|measured_.*")  # as a claim sees them
_UNITS = {"s": "s", "j": "J", "w": "W", "kwh": "kWh", "mhz": "MHz", "bytes": "B", "g": "g"}


def is_of_cases(table: str) -> bool:
    """Whether each row stands for a case, and so has its factors, whatever their names."""
    return table == "cases" or table in BY_LAUNCH


def _typed(table: str, *kinds: pa.DataType) -> list[str]:
    return [field.name for field in SCHEMAS[table] if field.type in kinds]


def numbers(table: str) -> list[str]:
    return _typed(table, pa.float64(), pa.int64(), pa.int32())


def outcomes(table: str) -> set[str]:
    """The columns that vary by chance. Choosing rows by one of them biases a comparison."""
    tables = ("cases",) if is_of_cases(table) else (table,)
    found = {name for each in tables for name in _typed(each, pa.float64(), pa.bool_())}
    return found - {"deadline_s", "contention_measured", *_SETTINGS}


def selectable(table: str) -> list[str]:
    """The names that can select rows of a table whose rows do not stand for cases."""
    return [*SCHEMAS[table].names, *(Bag.model_fields if table in OF_BAGS else ())]


def rest_on_energy(table: str, names: Iterable[str]) -> bool:
    """Whether any of the columns depends on energy. A metric that a program printed does not."""
    columns = {*SCHEMAS[table].names, *schemas.CASES.names} - set(_SETTINGS)
    return any(_RESTS_ON_ENERGY.fullmatch(name) for name in names if name in columns)


def rest_on_the_model(table: str, names: Iterable[str]) -> bool:
    """Whether any of the columns includes the modelled rest, for a case that is ranked with one."""
    return rest_on_energy(table, (name for name in names if not _MEASURED.fullmatch(name)))


def unit_of(name: str) -> str | None:
    if name == "cost":
        return None
    return _UNITS.get(name.rpartition("_")[2], "")


def interval_columns(name: str) -> tuple[str, str]:
    """`time_low_s` and `time_high_s` for `time_s`; `saving_low` and `saving_high` for `saving`."""
    stem, _, ending = name.rpartition("_")
    if stem and ending in _UNITS:
        return f"{stem}_low_{ending}", f"{stem}_high_{ending}"
    return f"{name}_low", f"{name}_high"
