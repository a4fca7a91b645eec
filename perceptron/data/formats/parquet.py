"""Parquet, through PyArrow, as chunks of CSV: one reader of cells then serves both, and gives both one model."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from perceptron.core import extras
from perceptron.core.errors import UserError
from perceptron.core.store import Meta
from perceptron.data.formats.sources import Source

_CELLS_AT_ONCE = 1 << 19
_BYTES_A_CELL = 4
_FEWEST_ROWS_AT_ONCE = 64
_IN_A_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}


@contextmanager
def _opened(source: Source) -> Iterator[Any]:
    extras.require("tables")
    from pyarrow import ArrowException, parquet

    try:
        with open(source.path, "rb") as raw, parquet.ParquetFile(raw, page_checksum_verification=True) as file:
            yield file
    except (ArrowException, OSError, UnicodeError) as error:
        cause = str(error).partition("\n")[0]
        raise UserError(f"{source.name}: cannot be read as Parquet ({cause})") from None


def columns(source: Source) -> tuple[list[str], set[str]]:
    """(the names, those that hold text). A data frame's row numbers are no column."""
    with _opened(source) as file:
        kinds = [(field.name, str(field.type)) for field in file.schema_arrow]
    names = [name for name, _ in kinds if not re.fullmatch(r"__index_level_\d+__", name)]
    return names, {name for name, kind in kinds if kind.startswith(("string", "large_string", "dictionary"))}


def layout(names: list[str]) -> Meta:
    """Of the chunks. A nameless first column of zeros keeps a row of missing cells from being an empty row."""
    header = io.StringIO()
    csv.writer(header).writerow(names := ["", *names])
    return {"delimiter": ",", "point": ".", "skip": 0, "names": names, "header": header.getvalue()[:-2]}


def chunks(source: Source, dialect: Meta, size: int) -> Iterator[bytes]:
    names = dialect["names"][1:]
    with _opened(source) as file:
        rows = max(min(size // _BYTES_A_CELL, _CELLS_AT_ONCE) // len(names), _FEWEST_ROWS_AT_ONCE)
        for field in file.schema_arrow:
            if field.name in names and field.type.num_fields:
                raise UserError(f"{source.name}: {field.name} is {field.type}, and a cell must be one value")
        for batch in file.iter_batches(rows, columns=names, use_threads=False):
            yield _as_csv(batch.select(names))


def without_unit(column: Any) -> Any:
    """The same times give the same cells, whichever unit a program stored them in. A duration is in seconds."""
    import pyarrow as pa

    if not hasattr(column.type, "unit"):
        return column
    from pyarrow import compute

    if pa.types.is_duration(column.type):
        counts = column.cast(pa.int64()).cast(pa.float64(), safe=False)
        return compute.divide(counts, _IN_A_SECOND[column.type.unit])
    return compute.replace_substring_regex(column.cast(pa.string()), r"(?:\.0+|(\.\d*[1-9])0+)(\D|$)", r"\1\2")


def _as_csv(batch: Any) -> bytes:
    import pyarrow as pa
    from pyarrow.csv import WriteOptions, write_csv

    # From a buffer, since PyArrow imports pandas to convert any Python value.
    zeros = pa.Array.from_buffers(pa.int8(), batch.num_rows, [None, pa.py_buffer(bytes(batch.num_rows))])
    sink = pa.BufferOutputStream()
    columns = [
        without_unit(each.cast(pa.string()) if each.type == pa.string_view() else each) for each in batch.columns
    ]
    write_csv(pa.record_batch([zeros, *columns], ["", *batch.schema.names]), sink, WriteOptions(include_header=False))
    return sink.getvalue().to_pybytes()
