"""Parquet, through PyArrow, as chunks of CSV: one reader of cells then serves both, and gives both one model."""

import csv
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from perceptron.core import extras
from perceptron.core.errors import UserError
from perceptron.data.formats.tables import arrow
from perceptron.data.io.dialects import TableDialect
from perceptron.data.io.sources import Source

_CELLS_AT_ONCE = 1 << 19
_BYTES_A_CELL = 4
_FEWEST_ROWS_AT_ONCE = 64


@contextmanager
def opened(source: Source) -> Iterator[Any]:
    extras.require("tables")
    from pyarrow import ArrowException, OSFile, parquet

    try:
        # With a file of Python's, a thread of PyArrow's could need the GIL after Python has ended, and abort.
        with OSFile(os.fsencode(source.path)) as raw, parquet.ParquetFile(raw, page_checksum_verification=True) as file:
            yield file
    except (ArrowException, OSError, UnicodeError) as error:
        cause = str(error).partition("\n")[0]
        raise UserError(f"{source.name}: cannot be read as Parquet ({cause})") from None


def columns(source: Source) -> tuple[list[str], set[str]]:
    """The names of its columns, and of those that are categories."""
    with opened(source) as file:
        schema = file.schema_arrow
        return [name for name in schema.names if not arrow.is_row_numbers(name)], arrow.category_columns(schema)


def index_columns(source: Source) -> list[str]:
    with opened(source) as file:
        return arrow.index_columns(file.schema_arrow)


def first_texts(source: Source, names: list[str]) -> dict[str, list[str]]:
    """The first cells of these columns, which hold text."""
    if not names:
        return {}
    with opened(source) as file:
        batch = next(file.iter_batches(_FEWEST_ROWS_AT_ONCE, columns=names, use_threads=False), None)
        cells = batch.to_pydict() if batch is not None else {}
        return {name: [cell for cell in column if isinstance(cell, str)] for name, column in cells.items()}


def dialect(names_in_use: list[str]) -> TableDialect:
    """The first column of the chunks is nameless and all zeros, so that a row of missing cells is not empty."""
    names, header = ["", *names_in_use], io.StringIO()
    csv.writer(header).writerow(names)
    header_line = header.getvalue().removesuffix("\r\n")
    return TableDialect(
        delimiter=",",
        quote="double",
        point=".",
        names=names,
        header=header_line,
        skip=0,
        checks_totals=False,
        checks_quotes=False,
    )


def chunks(source: Source, dialect: TableDialect, chunk_bytes: int) -> Iterator[bytes]:
    names = dialect.names[1 : len(dialect.names) - len(dialect.partition_names)]
    cells_at_once = min(chunk_bytes // _BYTES_A_CELL, _CELLS_AT_ONCE)
    rows_at_once = max(cells_at_once // len(dialect.names), _FEWEST_ROWS_AT_ONCE)
    with opened(source) as file:
        for field in file.schema_arrow:
            if field.name in names:
                arrow.refuse_nested(source.name, field.name, field.type)
        for batch in file.iter_batches(rows_at_once, columns=names, use_threads=False):
            yield _as_csv(batch.select(names))


def _as_csv(batch: Any) -> bytes:
    import pyarrow as pa
    from pyarrow.csv import WriteOptions, write_csv

    # From a buffer, since PyArrow imports pandas to convert any Python value.
    zeros = pa.Array.from_buffers(pa.int8(), batch.num_rows, [None, pa.py_buffer(bytes(batch.num_rows))])
    sink = pa.BufferOutputStream()
    columns = list(map(arrow.plain, batch.columns))
    write_csv(pa.record_batch([zeros, *columns], ["", *batch.schema.names]), sink, WriteOptions(include_header=False))
    return sink.getvalue().to_pybytes()
