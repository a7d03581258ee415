"""Read the tables of a results folder, as pandas frames or as rows."""

import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from joulefront.errors import BadInput, suggestion
from joulefront.store import claims, diagnosis, findings, schemas
from joulefront.store.parquet import Row, read_table
from joulefront.store.rows import grouped

if TYPE_CHECKING:
    import pandas as pd

SCHEMAS = schemas.TABLES | diagnosis.TABLES | findings.TABLES | claims.TABLES


class MissingTable(BadInput):
    def __init__(self, path: Path):
        super().__init__(f"{path} is missing: `joulefront run` makes it")
        self.name = path.name


class StoredTables:
    """Each table is an attribute, which is read when it is first used.

    For a table that the study lacks, the attribute is an empty frame, while the methods raise
    `MissingTable`. Only frames load pandas.
    """

    def __init__(self, folder: str | os.PathLike[str]):
        self.folder = Path(folder).expanduser().absolute()  # a notebook may change its directory
        self._rows: dict[str, list[Row]] = {}
        if not any(self.folder.glob("tables/*.parquet")):
            raise BadInput(
                f"{folder} is no results folder: it has no tables. Give the folder that holds "
                "tables/, which `joulefront run` makes"
            )

    def schemas(self) -> dict[str, pa.Schema]:
        """The columns of each table that a study can have."""
        return SCHEMAS

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.schemas()]

    def __getattr__(self, name: str) -> "pd.DataFrame":
        if name not in self.schemas():
            raise AttributeError(f"there is no table '{name}'; {suggestion(name, self.schemas())}")
        table = self.table(name) if self.has(name) else self.schemas()[name].empty_table()
        return vars(self).setdefault(name, _to_frame(table))

    def has(self, name: str) -> bool:
        return (self.folder / f"tables/{name}.parquet").exists()

    def table(self, name: str) -> pa.Table:
        """Columns that were added after the table was stored are filled with nulls."""
        path = self.folder / f"tables/{name}.parquet"
        if not self.has(name):
            raise MissingTable(path)
        table = read_table(path)
        for field in SCHEMAS.get(name) or self.schemas()[name]:
            if field.name not in table.column_names:
                table = table.append_column(field, pa.nulls(table.num_rows, field.type))
        return table

    def frame(self, name: str, *columns: str) -> "pd.DataFrame":
        """A fresh frame of the given columns, or of all."""
        table = self.table(name)
        return _to_frame(table.select(columns or table.column_names))

    def rows(self, name: str) -> list[Row]:
        """All callers get the same rows, so none may change them."""
        if name not in self._rows:
            self._rows[name] = self.table(name).to_pylist()
        return self._rows[name]

    @cached_property
    def current_facts(self) -> list[Row]:
        """The known facts of the measuring jobs that the study uses, from `provenance`."""
        return [row for row in self.rows("provenance") if row["current"] and row["value"]]

    @cached_property
    def facts(self) -> dict[str, list[str]]:
        """The distinct values of each of those facts."""
        by_name = grouped(self.current_facts, lambda row: row["name"])
        return {name: list(dict.fromkeys(r["value"] for r in own)) for name, own in by_name.items()}

    @cached_property
    def ranked_launches(self) -> "pd.DataFrame":
        """The case and round of each current launch of the phase `measure` that succeeded."""
        names = ["launch_id", "case_id", "session_id", "round"]
        launches = self.frame("launches", *names, "current", "status", "phase")
        is_ranked = launches.current & (launches.status == "ok") & (launches.phase == "measure")
        return launches.loc[is_ranked, names]

    @cached_property
    def ranked_metrics(self) -> "pd.DataFrame":
        """The finite metrics of those launches, each with its case and round."""
        metrics = self.frame("metrics", "launch_id", "name", "value")
        return metrics[metrics.value.abs() < float("inf")].merge(self.ranked_launches)


def _to_frame(table: pa.Table) -> "pd.DataFrame":
    """Use the types of pandas that have a null, since NumPy's would turn it into NaN."""
    import pandas as pd

    usual = {
        schemas.TEXT: pd.StringDtype("pyarrow"),
        schemas.WHOLE: pd.Int64Dtype(),
        schemas.REAL: pd.Float64Dtype(),
        schemas.TRUTH: pd.BooleanDtype(),
        schemas.TIME: None,
    }
    return table.to_pandas(types_mapper=lambda kind: usual.get(kind, pd.ArrowDtype(kind)))
