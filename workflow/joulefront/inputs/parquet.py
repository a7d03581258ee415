"""Columns of a user's Parquet file, as the text that a plain CSV of it would hold."""

from datetime import timedelta

from joulefront.errors import BadInput
from joulefront.inputs.delimited import Grid

MAGIC = b"PAR1"
MAX_CELLS = 30_000_000  # compression lets a small file hold more than memory can


def read_parquet(data: bytes, source: str) -> Grid:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        if file.metadata.num_rows * file.metadata.num_columns > MAX_CELLS:
            raise BadInput(f"{source}: more than the limit of {MAX_CELLS:,} cells")
        table = file.read(use_threads=False)
        columns = [[_text(value) for value in column.to_pylist()] for column in table.columns]
    except (pa.ArrowException, OSError) as error:
        raise BadInput(f"{source}: a damaged Parquet file: {error}") from None
    return Grid(table.column_names, columns, list(range(1, table.num_rows + 1)), typed=True)


def _text(value: object) -> str:
    if isinstance(value, timedelta):
        return f"{value.total_seconds()} s"
    return "" if value is None else str(value).strip()
