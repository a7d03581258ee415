"""A study's tables as the subjects of claims: rows, each with its factors and its samples.

In `cases`, a match is a case, and `time_s`, `cpu_s`, `energy_j`, `power_w` and the metrics take
their intervals from its launches. In `launches`, `ranks`, `mpi_calls`, `energy`, `metrics` and
`power`, a match is a case together with one rank, call, sensor or metric. In the other tables it
is a row. Warm-up, confirming and outdated launches never count.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from statistics import fmean

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from joulefront.cases.case import spelled
from joulefront.cases.spec import Spec
from joulefront.claims import columns
from joulefront.config.programs import LAYOUT_FACTORS
from joulefront.config.study import Study
from joulefront.energy.flags import KNOWN_WRONG
from joulefront.errors import BadInput
from joulefront.store.parquet import Row, read_table
from joulefront.store.rows import as_measured

ByRound = dict[str, float]  # by round

_MEASURED = "measured_energies_j"
_LISTS = (*columns.SAMPLED.values(), _MEASURED, "rounds")
_TAKEN = set(columns.SCHEMAS["cases"].names) - set(LAYOUT_FACTORS)
_NAMING = ("bag", "group", "label", "name", "title", "kind", "citing_id")
_IS_SOUND = pc.field("current") & (pc.field("status") == "ok") & (pc.field("phase") == "measure")


@dataclass(eq=False)
class ClaimRow:
    label: str
    row: Row  # all that a claim may name, but for metrics
    factors: Row  # the settings that tell it from other rows
    case: Row | None = None
    samples: dict[str, ByRound] = field(default_factory=dict)  # from a table of launches' rows

    @property
    def case_id(self) -> str | None:
        return self.case["case_id"] if self.case else None


class StudyTables:
    """Reads a study's tables. Of the large ones it reads only the rows and columns in use."""

    def __init__(self, results: Path) -> None:
        if not (results / "tables").is_dir():
            raise BadInput(f"{results} has no tables: `joulefront run` makes them")
        self.results = results
        self._cases = read_table(self._path("cases"))
        self._places = {key: at for at, key in enumerate(self._cases["case_id"].to_pylist())}
        self._jobs: dict[str, list[str]] = {}
        self._metrics: dict[str, dict[str, ByRound]] = {}
        self.metric_units: dict[str, str | None] = {}

    def _path(self, table: str) -> Path:
        return self.results / f"tables/{table}.parquet"

    def scan(self, table: str, names: Sequence[str], rows: pc.Expression = None) -> pa.Table:
        """Read some columns of the matching rows. A table that does not exist reads as empty."""
        if not (path := self._path(table)).exists():
            return columns.SCHEMAS[table].empty_table().select(names)
        try:
            # With the schema, a column that a stored study lacks reads as null.
            schema = columns.SCHEMAS[table]
            return pq.read_table(path, columns=list(names), filters=rows, schema=schema)
        except (OSError, pa.ArrowException) as error:
            cause = str(error).splitlines()[0]
            raise BadInput(f"{path}: not a readable table ({cause})") from None

    def launches(self, case_ids: Sequence[str], names: Sequence[str]) -> pa.Table:
        """The current, successful, measured launches of the cases."""
        return self.scan("launches", names, _IS_SOUND & _is_in("case_id", case_ids))

    @cached_property
    def spec(self) -> Spec | None:
        path = self.results / "state/study.json"
        return Spec.read(path) if path.exists() else None

    @cached_property
    def study(self) -> Study:
        return self.spec.study if self.spec else Study()

    @cached_property
    def facts(self) -> dict[str, dict[str, str]]:
        """The provenance of each measuring job, by name."""
        found: dict[str, dict[str, str]] = defaultdict(dict)
        for row in self.scan("provenance", columns.SCHEMAS["provenance"].names).to_pylist():
            if row["current"] and row["value"]:
                found[row["session_id"]][row["name"]] = row["value"]
        return dict(found)

    @cached_property
    def cases(self) -> dict[str, ClaimRow]:
        rows = self._cases.select([n for n in self._cases.column_names if n not in _LISTS])
        return {row["case_id"]: _case(as_measured(row)) for row in rows.to_pylist()}

    def _listed(self, case: Row, name: str) -> list[str]:
        return self._cases[name][self._places[case["case_id"]]].as_py() or []

    def jobs_of(self, case: Row) -> list[str]:
        if (case_id := case["case_id"]) not in self._jobs:
            rounds = self._listed(case, "rounds")
            self._jobs[case_id] = sorted({each.rpartition("/")[0] for each in rounds})
        return self._jobs[case_id]

    def subjects(
        self, table: str, names: Sequence[str], may_matter: Callable[[Row], bool]
    ) -> list[ClaimRow]:
        """A table's rows as subjects.

        Of a table with rows for each launch, only the figures in `names` are read, and only for
        the cases that `may_matter`.
        """
        if table == "cases":
            return list(self.cases.values())
        if table in columns.BY_LAUNCH:
            wanted = [key for key, case in self.cases.items() if may_matter(case.row)]
            return list(self._by_launch(table, names, wanted))
        rows = self.scan(table, columns.SCHEMAS[table].names).to_pylist()
        return [self._of_row(row) for row in rows]

    def _of_row(self, row: Row) -> ClaimRow:
        case = self.cases.get(row.get("case_id") or "")
        bag = self.study.bags.get(row.get("bag") or "")
        config = bag.model_dump(mode="json") if bag else {}
        label = ", ".join(str(row[name]) for name in _NAMING if row.get(name))
        return ClaimRow(
            label, config | row, config or {"bag": row.get("bag")}, case.case if case else None
        )

    def _in_rounds(
        self, table: str, names: Sequence[str], case_ids: Sequence[str], rows: pc.Expression
    ) -> Iterator[tuple[str, str, Row]]:
        """Each row of a sound launch, with its case and its round."""
        found = self.scan(table, ["launch_id", *names], rows)
        if not found.num_rows:
            return
        launches = self.launches(case_ids, ["launch_id", "case_id", "session_id", "round"])
        places = pc.index_in(found["launch_id"], launches["launch_id"])
        owners = launches.drop_columns("launch_id").take(places.drop_null())
        found = found.filter(places.is_valid()).select(names)
        for start in range(0, found.num_rows, 2**16):
            batches = (each.slice(start, 2**16).to_pylist() for each in (owners, found))
            for owner, row in zip(*batches, strict=True):
                yield owner["case_id"], f"{owner['session_id']}/{owner['round']}", row

    def _by_launch(self, table: str, names: Sequence[str], cases: list[str]) -> Iterator[ClaimRow]:
        keys = columns.BY_LAUNCH[table]
        figures = [name for name in names if name in columns.numbers(table) and name not in keys]
        ids = self.launches(cases, ["launch_id"])["launch_id"]
        flags = [columns.FLAGS[table]] if table in columns.FLAGS else []
        rows = self._in_rounds(table, [*keys, *figures, *flags], cases, _is_in("launch_id", ids))
        found: dict[tuple[object, ...], dict[str, dict[str, list[float]]]] = {}
        for case_id, round_, row in rows:
            own = found.setdefault((case_id, *map(row.get, keys)), {name: {} for name in figures})
            if any(KNOWN_WRONG.intersection((row[name] or "").split(",")) for name in flags):
                row["energy_j"] = None
            for name in figures:
                if row[name] is not None:
                    own[name].setdefault(round_, []).append(row[name])
        for (key, *levels), own in found.items():
            case, apart = self.cases[str(key)], dict(zip(keys, levels, strict=True))
            samples = {name: {r: fmean(v) for r, v in each.items()} for name, each in own.items()}
            row = case.row | apart | ({"region": "launch"} if table == "launches" else {})
            if table == "energy":
                row |= {"energy_method": row["method"], "energy_boundary": row["boundary"]}
            label = f"{case.label}, {spelled(apart)}"
            yield ClaimRow(label, row, case.factors | apart, case.case, samples)

    def samples(self, subject: ClaimRow, name: str) -> ByRound | None:
        """The figure in each launch; None if the row has just one value for it."""
        if name in subject.samples:
            return subject.samples[name]
        if not (case := subject.case) or subject.row is not case:
            return None
        if name == "power_w":
            times, energies = (self.samples(subject, each) or {} for each in ("time_s", "energy_j"))
            return {round_: joules / times[round_] for round_, joules in energies.items()}
        if name in columns.SAMPLED:
            is_mixed = name == "energy_j" and case.get("measured_method")
            listed = _MEASURED if is_mixed else columns.SAMPLED[name]
            lists = self._listed(case, "rounds"), self._listed(case, listed)
            return {r: float(v) for r, v in zip(*lists, strict=False) if v is not None}
        if name in columns.SCHEMAS["cases"].names or case.get(name) is not None:
            return None
        return self._metric(name).get(case["case_id"], {})

    def _metric(self, name: str) -> dict[str, ByRound]:
        if name not in self._metrics:
            found = self._metrics[name] = defaultdict(dict)
            wanted = (pc.field("name") == name) & pc.is_finite(pc.field("value"))
            for case_id, round_, row in self._in_rounds(
                "metrics", ["value", "unit"], list(self.cases), wanted
            ):
                found[case_id][round_] = row["value"]
                self.metric_units[name] = row["unit"] or None
        return self._metrics[name]

    @cached_property
    def metric_names(self) -> list[str]:
        return list(self.scan("metrics", ["name"])["name"].unique().to_pylist())


def _is_in(name: str, values: Sequence[str] | pa.ChunkedArray) -> pc.Expression:
    return pc.field(name).isin(pa.array(values, pa.string()))


def _case(row: Row) -> ClaimRow:
    levels = json.loads(row["factors"] or "{}").items()
    factors = {f"factor_{name}" if name in _TAKEN else name: level for name, level in levels}
    cores = row["ranks"] * row["threads"]
    derived = {
        "cores": cores,
        "ranked": row["on_front"] is not None,
        "crowded": cores > row["nodes"] * (row["cores_per_node"] or cores),
    }
    row = row | derived | factors
    label = f"{row['group']}, {row['label']}"
    return ClaimRow(label, row, {"program": row["program"], **factors}, row)
