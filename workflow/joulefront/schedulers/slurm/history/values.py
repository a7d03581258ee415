"""Turn the text of sacct's cells into numbers. What Slurm does not know becomes NaN."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from joulefront.errors import BadInput
from joulefront.inputs.cells import is_missing, read_number
from joulefront.schedulers.slurm.history.columns import Column
from joulefront.schedulers.slurm.history.rows import Rows
from joulefront.units import JOULES, SECONDS, parse_duration, unit_factor

TEXT = pd.StringDtype("pyarrow")
TEXTS = ("id", "name", "user", "cluster", "partition", "hosts", "folder", "submit_line")
DATES = ("submit", "start", "end")
_CLOCK = r"^(?:(?:(?P<d>\d+)-)?(?P<h>\d+):)?(?P<m>\d+):(?P<s>\d\d(?:\.\d+)?)$"
_AMOUNT = r"^(?P<number>\d+(?:\.\d+)?)(?P<prefix>[KMGTP]?)$"
_NO_VALUE = re.compile(r"(?i)unknown|unlimited|infinite|invalid|partition.*|.*\+")
_NO_ENERGY = (0, 2**32 - 2, 2**32 - 1)
# Each outcome's states, with their short forms.
_STATES = {
    "completed": "COMPLETED CD COMPLETE",
    "failed": "FAILED F LAUNCH_FAILED SPECIAL_EXIT SE",
    "timeout": "TIMEOUT TO DEADLINE DL",
    "cancelled": "CANCELLED CA CANCELED",
    "out_of_memory": "OUT_OF_MEMORY OOM",
    "node_failure": "NODE_FAIL NF BOOT_FAIL BF",
    "requeued": "REQUEUED RQ PREEMPTED PR REQUEUE_HOLD RH REQUEUE_FED RF",
    "running": "RUNNING R SUSPENDED S COMPLETING CG CONFIGURING CF STOPPED ST STAGE_OUT SO",
    "pending": "PENDING PD RESV_DEL_HOLD RD",
    "resized": "RESIZING RS",
    "revoked": "REVOKED RV",
    "unknown": "",
}
OUTCOMES = list(_STATES)
_OUTCOME_OF = {state: outcome for outcome, states in _STATES.items() for state in states.split()}


def _outcome(state: str) -> int:
    word = re.sub(r" BY\b.*", "", state.upper()).replace(" ", "_")
    if word.endswith("+"):
        start = word[:-1].removesuffix("_")
        word = next((known for known in _OUTCOME_OF if known.startswith(start)), word)
    return OUTCOMES.index(_OUTCOME_OF.get(word, "unknown"))


def _floats(texts: pa.Array, blank: str | None = None) -> np.ndarray:
    filled = pc.if_else(pc.equal(texts, ""), pa.scalar(blank, pa.string()), texts)
    return np.array(filled.cast(pa.float64()).to_numpy(zero_copy_only=False))


def _by_distinct(texts: pa.Array, convert: Callable[[pa.Array], np.ndarray]) -> np.ndarray:
    encoded = texts.dictionary_encode()
    values: np.ndarray = convert(encoded.dictionary)[encoded.indices.to_numpy()]
    return values


def _written_otherwise(text: str, field: str, column: Column) -> float:
    """A value as a spreadsheet or a script writes it, such as `1,200,000` or `1.5 kWh`."""
    if is_missing(text) or _NO_VALUE.fullmatch(text):
        return np.nan
    if not (number := read_number(text)):
        if field.endswith("_s"):
            return parse_duration(re.sub(r" days?,? ", "-", text))
        raise BadInput("not a number")
    unit = column.unit
    if number.unit:
        unit = unit_factor(number.unit, JOULES if field == "energy_j" else SECONDS)
    is_thousands = number.doubtful_mark and column.is_whole
    if number.doubtful_mark == "," and not is_thousands:
        raise BadInput("the comma may set off decimals or thousands")
    value = float(number.text.replace(".", "") if is_thousands else number.text) * unit
    return value if 0 <= value < np.inf else np.nan


def _numbers(rows: Rows, field: str, source: str) -> np.ndarray:
    column, cells = rows.columns[field], rows.cells[field]

    def convert(texts: pa.Array) -> np.ndarray:
        number, prefix = pc.extract_regex(texts, _AMOUNT).flatten()
        power = pc.index_in(prefix, pa.array(["", *"KMGTP"])).fill_null(0).to_numpy()
        base = 1000.0 if field == "energy_j" else 1024.0
        values: np.ndarray = _floats(number) * base**power * column.unit
        if "node" in field or "cpus" in field:
            values = values.round()
        if column.is_whole:  # 9.875 is a spreadsheet's way to write 9875
            is_grouped = pc.match_substring_regex(texts, r"^[1-9]\d{0,2}\.\d{3}$")
            values[is_grouped.to_numpy(zero_copy_only=False)] = np.nan
        if field.endswith("_s"):
            parts = (_floats(part, "0") for part in pc.extract_regex(texts, _CLOCK).flatten())
            clock = sum(part * size for part, size in zip(parts, (86400, 3600, 60, 1), strict=True))
            values = np.where(np.isnan(values), clock, values)
        for place in np.flatnonzero(np.isnan(values)):
            text = texts[place].as_py()
            try:
                values[place] = _written_otherwise(text, field, column)
            except BadInput as error:
                line = rows.lines[pc.index(cells, text).as_py()]
                cause = str(error) if len(str(error)) < 50 else "not a value that sacct writes"
                raise BadInput(
                    f"{source}, line {line}: {column.heading} is {text[:60]!r}: {cause}"
                ) from None
        return values

    return _by_distinct(cells, convert)


def _dates(texts: pa.Array) -> np.ndarray:
    """Seconds from 1970 on the cluster's clock. Only dates that start with the year are read."""
    parsed = pc.strptime(texts, "%Y-%m-%dT%H:%M:%S", "s", error_is_null=True)
    values = np.array(parsed.cast(pa.int64()).to_numpy(zero_copy_only=False), float)
    others = texts.take(places := np.flatnonzero(np.isnan(values)))
    form = r"^(\d{4})[-/.](\d\d)[-/.](\d\d)[T -](\d\d:\d\d:\d\d).*"
    usual = pc.replace_substring_regex(others, form, r"\1-\2-\3T\4")
    parsed = pc.strptime(usual, "%Y-%m-%dT%H:%M:%S", "s", error_is_null=True)
    dated = np.array(parsed.cast(pa.int64()).to_numpy(zero_copy_only=False), float)
    epoch = _floats(pc.extract_regex(others, r"^(?P<s>\d{9,10})(?:\.\d+)?$").flatten()[0])
    values[places] = np.where(np.isnan(dated), epoch, dated)
    return values


def _from_tres(tres: pa.Array, name: str) -> np.ndarray:
    """A count from `billing=8,cpu=8,energy=800,gres/gpu=4,node=2`, unless it was cut short."""
    pattern = rf"(?:^|,){name}=(?P<count>\d+)(?:,|$)"
    return _by_distinct(tres, lambda texts: _floats(pc.extract_regex(texts, pattern).flatten()[0]))


def _only_rows(rows: Rows, skipped: list[int]) -> Rows:
    """Without repeated headers, ruled lines and footers."""
    field = next((name for name in ("id", "state") if name in rows.cells), next(iter(rows.cells)))
    cells = rows.cells[field]
    is_header = pc.equal(pc.utf8_ltrim(cells, "\ufeff"), rows.columns[field].heading)
    shape = {"id": r"\d", "state": r"^\pL"}.get(field, "")
    keep = pc.and_not(pc.match_substring_regex(cells, shape), is_header)
    if pc.all(keep).as_py():
        return rows
    kept = keep.to_numpy(zero_copy_only=False)
    whole = pc.binary_join_element_wise(*(c.filter(~kept) for c in rows.cells.values()), "")
    says = pc.and_not(pc.match_substring_regex(whole, r"\w"), is_header.filter(~kept))
    skipped += rows.lines[~kept][says.to_numpy(zero_copy_only=False)].tolist()
    return Rows({f: c.filter(keep) for f, c in rows.cells.items()}, rows.lines[kept], rows.columns)


def frame(rows: Rows, source: str, skipped: list[int]) -> pd.DataFrame:
    """The rows, with a column for each field that the file gives."""
    rows = _only_rows(rows, skipped)
    data = {}
    for field, cells in rows.cells.items():
        if field in TEXTS:
            data[field] = pd.array(cells, TEXT)
        elif field in DATES:
            data[field] = _by_distinct(cells, _dates)
        elif field == "state":
            data[field] = _by_distinct(
                cells, lambda texts: np.array([*map(_outcome, texts.to_pylist())], np.int8)
            )
        elif field != "tres":
            data[field] = _numbers(rows, field, source)
    if "tres" in rows.cells:
        names = {"cpus": "cpu", "nodes": "node", "gpus": "gres/gpu", "energy_j": "energy"}
        for field in names.keys() - data.keys():
            data[field] = _from_tres(rows.cells["tres"], names[field])
    if "energy_j" in data:
        joules = data["energy_j"]
        data["energy_j"] = np.where(np.isin(joules, _NO_ENERGY) | (joules >= 2**62), np.nan, joules)
    if {"user_s", "system_s"} <= data.keys():
        data.setdefault("cpu_s", data.pop("user_s") + data.pop("system_s"))
    if "limit_s" in rows.cells:
        data["has_limit"] = pc.not_equal(rows.cells["limit_s"], "").to_numpy(zero_copy_only=False)
    return pd.DataFrame(data)
