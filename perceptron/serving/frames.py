"""Data frames of any library as shards, by way of Arrow columns and the reader of tables."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from perceptron.core.errors import warn
from perceptron.data.building import finished_shard, new_builder
from perceptron.data.formats.arrow import is_row_numbers, without_unit
from perceptron.data.formats.arrow_rows import ArrowRows, TextColumns
from perceptron.data.formats.header import Header
from perceptron.data.formats.table import TableReader
from perceptron.data.shard import Shard
from perceptron.data.specs import TableSpec
from perceptron.learning.model import Model
from perceptron.learning.predictor import ModelPredictor
from perceptron.serving.dicts import has_any_level

FRAME = "the data frame"  # in messages
_CELLS_AT_ONCE = 1 << 19
_FEWEST_ROWS_AT_ONCE = 64

Column = Any  # an Arrow array, perhaps in chunks


def shards_of_frame(predictor: ModelPredictor, spec: TableSpec, data: Any, is_frame: bool) -> Iterator[Shard]:
    """`data` is a frame, or a matrix of the model's columns."""
    names, all_columns = columns_of_frame(data) if is_frame else _columns_of_matrix(data, spec)
    header, reader = Header(names, FRAME), TableReader(spec, predictor.model)
    numeric_sources = dict(zip(spec.sources(), map(bool, spec.column_scaling().values()), strict=True))
    columns = {
        name: _with_bools_as_trained(name, all_columns[header.place_of(name)], is_numeric, predictor.model)
        for name, is_numeric in numeric_sources.items()
    }
    rows_at_once = max(predictor.block_size(_CELLS_AT_ONCE) // len(columns), _FEWEST_ROWS_AT_ONCE)
    for first in range(0, len(all_columns[0]), rows_at_once):
        part = {name: without_dictionary(column.slice(first, rows_at_once)) for name, column in columns.items()}
        text = TextColumns(FRAME, part, first)
        yield unlabelled_shard(reader, ArrowRows(text, np.arange(text.row_count)), training=False)
    for warning in reader.warnings():
        warn(warning)


def unlabelled_shard(reader: TableReader, rows: ArrowRows, training: bool) -> Shard:
    builder = new_builder(reader.spec, training)
    reader.add_rows(rows, builder, labelled=False)
    return finished_shard(builder)


def columns_of_frame(frame: Any) -> tuple[list[str], list[Column]]:
    if hasattr(frame, "iloc"):  # pandas, whose index is no feature
        named = [(name, _column_of_series(series)) for name, series in frame.items()]
    else:
        table = pa.table(frame)
        named = list(zip(table.column_names, table.columns, strict=True))
    named = [(name, column) for name, column in named if not is_row_numbers(name)]
    if not named or not len(named[0][1]):
        raise ValueError("X has no rows")
    return [name for name, _ in named], [column for _, column in named]


def _column_of_series(series: Any) -> Column:
    """What Arrow has no plain type for is text: the bins of `cut`, periods, and words mixed with numbers."""
    series = series.sparse.to_dense() if hasattr(series, "sparse") else series
    try:
        column = pa.array(series)
        if not isinstance(getattr(column.type, "value_type", column.type), pa.BaseExtensionType):
            return column
    except (pa.ArrowException, OverflowError):
        pass
    return pa.array(list(map(str, series)), pa.string(), mask=series.isna().to_numpy())


def _columns_of_matrix(matrix: Any, spec: TableSpec) -> tuple[list[str], list[Column]]:
    matrix = np.asarray(matrix, object if isinstance(matrix, list) else None)
    if matrix.ndim != 2:
        raise ValueError("X must be a data frame, or a list of rows that are each a dict or a list of cells")
    columns = matrix.T
    names = list(dict.fromkeys(spec.sources()))
    if len(columns) != len(names):
        raise ValueError(f"X has {len(columns)} features, but the model has the {len(names)} columns {names}")
    return names, [pa.array(column, from_pandas=True) for column in columns]


def without_dictionary(column: Column) -> Column:
    """A categorical column as its values."""
    if not pa.types.is_dictionary(column.type):
        return column
    value_type = column.type.value_type
    if pa.types.is_string_view(value_type):  # which Arrow cannot look up
        value_type = pa.string()
        column = column.cast(pa.dictionary(column.type.index_type, value_type))
    return without_unit(column.cast(value_type))


def _with_bools_as_trained(name: str, column: Column, is_numeric: bool, model: Model) -> Column:
    """Python takes True for 1, and frames turn one into the other unasked. To a table, they are different cells."""
    if pa.types.is_boolean(column.type):
        return column if has_any_level(model, name, "true", "false") else column.cast(pa.int8())
    holds_numbers = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    if not holds_numbers or is_numeric:
        return column
    was_boolean = has_any_level(model, name, "true", "false") and not has_any_level(model, name, "0", "1")
    return column.cast(pa.bool_()) if was_boolean and set(column.unique().to_pylist()) <= {0, 1, None} else column
