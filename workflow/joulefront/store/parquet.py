"""Parquet files with described columns and a format version."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from joulefront.errors import BadInput
from joulefront.files import replacing
from joulefront.store.version import FORMAT_VERSION, require_readable

_VERSION_KEY = b"joulefront.format_version"


def column(name: str, kind: pa.DataType, description: str) -> pa.Field:
    return pa.field(name, kind, metadata={"description": description})


def write_table(path: Path, rows: Any, schema: pa.Schema) -> None:
    """Write a list of dicts, a pandas DataFrame or an Arrow table, whole or not at all."""
    if isinstance(rows, list):
        rows = pa.Table.from_pylist(rows, schema)
    elif not isinstance(rows, pa.Table):
        rows = pa.Table.from_pandas(rows, schema, preserve_index=False)
    with replacing(path) as scratch:
        versioned = rows.replace_schema_metadata({_VERSION_KEY: str(FORMAT_VERSION)})
        pq.write_table(versioned, scratch, compression="zstd")


def read_table(path: Path) -> pa.Table:
    try:
        with pq.ParquetFile(path) as file:
            table = file.read()
    except (OSError, pa.ArrowInvalid) as error:
        raise BadInput(f"{path}: not a readable table ({error})") from None
    require_readable(int((table.schema.metadata or {}).get(_VERSION_KEY, 1)), path)
    return table
