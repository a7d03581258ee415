"""Parquet files with described columns and a format version."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from joulefront.errors import BadInput
from joulefront.files import replacing
from joulefront.store.version import FORMAT_VERSION, require_readable

VERSION_KEY = b"joulefront.format_version"
_GROUP_BATCHES = 300

Row = dict[str, Any]
Columns = dict[str, list[Any]]


def column(name: str, kind: pa.DataType, description: str) -> pa.Field:
    return pa.field(name, kind, metadata={"description": description})


def write_table(path: Path, rows: list[Row], schema: pa.Schema) -> None:
    """Write a table, whole or not at all."""
    with _writer(path, schema) as writer:
        writer.write_table(pa.Table.from_pylist(rows, schema))


@contextmanager
def writing(path: Path, schema: pa.Schema) -> Iterator[Callable[[Columns], None]]:
    """Write a table of any length batch by batch, whole or not at all."""
    batches: list[pa.RecordBatch] = []
    pending: list[Future[None]] = []

    def flush() -> None:
        if pending:
            pending.pop().result()
        table = pa.Table.from_batches(batches, schema)
        pending.append(background.submit(writer.write_table, table))
        batches.clear()

    def add(columns: Columns) -> None:
        if any(columns.values()):
            batches.append(pa.RecordBatch.from_pydict(columns, schema))
            if len(batches) == _GROUP_BATCHES:
                flush()

    # Compressing needs no Python, so it goes on beside the making of more rows.
    with _writer(path, schema) as writer, ThreadPoolExecutor(1) as background:
        yield add
        flush()
        pending.pop().result()


@contextmanager
def _writer(path: Path, schema: pa.Schema) -> Iterator[pq.ParquetWriter]:
    versioned = schema.with_metadata({VERSION_KEY: str(FORMAT_VERSION)})
    with (
        replacing(path) as scratch,
        pq.ParquetWriter(scratch, versioned, compression="zstd") as writer,
    ):
        yield writer


def read_table(path: Path) -> pa.Table:
    try:
        with pq.ParquetFile(path) as file:
            table = file.read()
    except (OSError, pa.ArrowInvalid) as error:
        raise BadInput(f"{path}: not a readable table ({error})") from None
    require_readable(int((table.schema.metadata or {}).get(VERSION_KEY, 1)), path)
    return table
