"""Data frames of any library as shards, by way of Arrow columns and the reader of tables."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.utils.validation import check_array

from perceptron.core.errors import warn
from perceptron.core.records import replace
from perceptron.core.threads import Map
from perceptron.data.building import finished_shard, new_builder
from perceptron.data.formats import Description, Needs
from perceptron.data.formats.arrow import holds_text, is_row_numbers, without_unit
from perceptron.data.formats.arrow_rows import ArrowRows, TextColumns
from perceptron.data.formats.header import Header
from perceptron.data.formats.survey import completed_table_spec, survey_table
from perceptron.data.formats.table import TableReader
from perceptron.data.formats.table_spec import table_spec
from perceptron.data.keys import position_of
from perceptron.data.shard import Shard
from perceptron.data.specs import TableSpec
from perceptron.learning.model import Model
from perceptron.learning.predictor import Predictor

_NAME = "the data frame"
_CELLS_AT_ONCE = 1 << 19
_FEWEST_ROWS_AT_ONCE = 64

Column = Any  # an Arrow array, perhaps in chunks


def training_shards(
    frame: Any, rows_of_shards: list[NDArray[np.intp]], needs: Needs, parallel_map: Map
) -> tuple[TableSpec, list[Shard]]:
    """As `make` would read the frame from Parquet, with the formula `~ .`. The shards have no labels."""
    names, columns = _columns_of_frame(frame)
    header = Header(names, _NAME)
    text_columns = {name for name, column in zip(names, columns, strict=True) if holds_text(column.type)}
    spec = table_spec(header, text_columns, Description(), replace(needs, supervised=False))
    text = TextColumns(_NAME, {name: _without_dictionary(columns[header.place_of(name)]) for name in spec.columns})
    parts = [ArrowRows(text, rows) for rows in rows_of_shards]
    spec = completed_table_spec(spec, parallel_map(lambda rows: survey_table(spec, [rows]), parts))
    reader = TableReader(spec)
    return spec, list(parallel_map(lambda rows: _shard(reader, rows, training=True), parts))


def shards_to_predict(predictor: Predictor, spec: TableSpec, data: Any, is_frame: bool) -> Iterator[Shard]:
    """`data` is a frame, or a matrix of the model's columns."""
    names, all_columns = _columns_of_frame(data) if is_frame else _columns_of_matrix(data, spec)
    header, reader = Header(names, _NAME), TableReader(spec, predictor.model)
    numeric_sources = dict(zip(spec.sources(), map(bool, spec.column_scaling().values()), strict=True))
    columns = {
        name: _with_bools_as_trained(name, all_columns[header.place_of(name)], is_numeric, predictor.model)
        for name, is_numeric in numeric_sources.items()
    }
    rows_at_once = max(predictor.block_size(_CELLS_AT_ONCE) // len(columns), _FEWEST_ROWS_AT_ONCE)
    for first in range(0, len(all_columns[0]), rows_at_once):
        part = {name: _without_dictionary(column.slice(first, rows_at_once)) for name, column in columns.items()}
        text = TextColumns(_NAME, part, first)
        yield _shard(reader, ArrowRows(text, np.arange(text.row_count)), training=False)
    for warning in reader.warnings():
        warn(warning)


def _shard(reader: TableReader, rows: ArrowRows, training: bool) -> Shard:
    builder = new_builder(reader.spec, training)
    reader.add_rows(rows, builder, labelled=False)
    return finished_shard(builder)


def _columns_of_frame(frame: Any) -> tuple[list[str], list[Column]]:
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
    columns = check_array(matrix, dtype=None, ensure_all_finite=False).T
    names = list(dict.fromkeys(spec.sources()))
    if len(columns) != len(names):
        raise ValueError(f"X has {len(columns)} features, but the model has the {len(names)} columns {names}")
    return names, [pa.array(column, from_pandas=True) for column in columns]


def _without_dictionary(column: Column) -> Column:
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

    def has_any_level(*levels: str) -> bool:
        return any(position_of(f"{name}={level}", model.keys) is not None for level in levels)

    if pa.types.is_boolean(column.type):
        return column if has_any_level("true", "false") else column.cast(pa.int8())
    holds_numbers = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    if not holds_numbers or is_numeric:
        return column
    was_boolean = has_any_level("true", "false") and not has_any_level("0", "1")
    return column.cast(pa.bool_()) if was_boolean and set(column.unique().to_pylist()) <= {0, 1, None} else column
