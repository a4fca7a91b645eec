"""Through PyArrow: the cells of a block of CSV, and Parquet as blocks of CSV."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
from pyarrow import csv

from perceptron.errors import UserError
from perceptron.formats.blocks import UNDECODABLE, Block
from perceptron.formats.sources import Source
from perceptron.kernels.buffers import zeros
from perceptron.kernels.records import Framing, deal
from perceptron.kernels.tables import Cells

_PARQUET_CELLS_AT_ONCE = 1 << 19


def read_cells(block: Block, places: list[int]) -> Cells:
    """Those of the columns at these places."""
    dialect, rows = block.dialect, len(block.starts)
    names = [str(place) for place in range(len(dialect["names"]))]
    last = bytes(block.text[block.starts[-1] : block.ends[-1]])
    if Framing(delimiter=dialect["delimiter"].encode()).is_left_open(last + b"\n"):
        raise block.error(block.starts[-1], "a quote is left open")
    text = _records_alone(block)
    wanted = [names[place] for place in places]
    try:
        table = csv.read_csv(
            pa.py_buffer(text),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 1),
            csv.ParseOptions(delimiter=dialect["delimiter"], newlines_in_values=True),
            csv.ConvertOptions(include_columns=wanted, column_types=dict.fromkeys(wanted, pa.binary())),
        )
    except pa.ArrowInvalid as error:
        if not (found := re.search(r"Row #(\d+): Expected (\d+) columns, got (\d+)", str(error))):
            raise block.error(block.starts[0], f"the rows from here on are not CSV ({error})") from None
        start = block.starts[min(int(found[1]), rows) - 1]
        raise block.error(
            start, f"expected {found[2]} cells, found {found[3]}; is a quote or a separator astray?"
        ) from None
    cells = pa.concat_arrays([chunk for column in table.columns for chunk in column.chunks])
    if table.num_rows != rows:
        raise block.error(block.starts[0], "the quotes from here on do not pair up")
    _check_decodable(block, cells)
    _, offsets, data = cells.buffers()
    return Cells(memoryview(offsets).cast("i"), memoryview(data).cast("B"), len(places), rows, dialect["point"])


def _records_alone(block: Block) -> bytes:
    """The text without empty rows, or spaces before an opening quote, which PyArrow would take for the cell's start."""
    ((dealt, _),) = deal(block.text, block.starts, block.ends, block.lines, zeros("I", len(block.starts)), 1, b"\n")
    if b' "' not in (text := bytes(dealt)):
        return text
    start = rb"(?:^|(?<=%s))" % re.escape(block.dialect["delimiter"].encode())
    return re.sub(start + rb' *("[^"]*+(?:""[^"]*+)*+")', rb"\1", text, flags=re.MULTILINE)


def _check_decodable(block: Block, cells: Any) -> None:
    try:
        cells.cast(pa.string())
    except pa.ArrowInvalid:
        bad = (at for at, cell in enumerate(cells.to_pylist()) if cell.decode(errors="replace").encode() != cell)
        raise block.error(block.starts[min(at % len(block.starts) for at in bad)], UNDECODABLE) from None


@contextmanager
def _parquet(source: Source) -> Iterator[Any]:
    from pyarrow import parquet

    try:
        with open(source.path, "rb") as raw, parquet.ParquetFile(raw, page_checksum_verification=True) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"{source.name}: cannot be read as Parquet ({str(error).splitlines()[0]})") from None


def parquet_columns(source: Source) -> dict[str, bool]:
    """Whether each holds text. A data frame's row numbers are no column."""
    with _parquet(source) as file:
        fields = [field for field in file.schema_arrow if not re.fullmatch(r"__index_level_\d+__", field.name)]
    texts = pa.types.is_string, pa.types.is_large_string, pa.types.is_dictionary
    return {field.name: any(test(field.type) for test in texts) for field in fields}


def parquet_chunks(source: Source, names: list[str]) -> Iterator[bytes]:
    with _parquet(source) as file:
        for batch in file.iter_batches(_PARQUET_CELLS_AT_ONCE // len(names) + 1, columns=names, use_threads=False):
            yield as_csv(batch.select(names))


def as_csv(batch: Any) -> bytes:
    """After a first column of zeros, so that a row of missing cells is not an empty row."""
    sink = pa.BufferOutputStream()
    marked = batch.add_column(0, "", pa.repeat(pa.scalar(0, pa.int8()), batch.num_rows))
    csv.write_csv(marked, sink, csv.WriteOptions(include_header=False))
    return sink.getvalue().to_pybytes()
