"""Data frames of any library as Parquet files, which the reader of tables takes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import Any

from sklearn.utils.validation import check_array

from perceptron.core import extras
from perceptron.core.kernels.buffers import array_of
from perceptron.core.kernels.hashing import hash64
from perceptron.core.kernels.sorted_keys import MISSING, find_keys
from perceptron.core.store import Bundle
from perceptron.data.formats.parquet import without_unit
from perceptron.data.formats.sources import Source


def is_frame(X: Any) -> bool:
    """Whether its columns have names. One with numbered columns is a matrix."""
    names = getattr(X, "column_names", None) or getattr(X, "columns", ())
    return len(names) > 0 and all(isinstance(name, str) for name in names)


@contextmanager
def as_file(data: Any, model: Bundle | None = None) -> Iterator[Source]:
    """To predict with a `model`, the data may also be a matrix of its columns."""
    extras.require("tables")
    import pyarrow as pa
    from pyarrow import parquet

    names, columns = _columns(data) if model is None or is_frame(data) else _matrix_columns(data, model)
    if not len(columns[0]):
        raise ValueError("X has no rows")
    if model is not None:
        columns = _with_flags_as_trained(names, columns, model)
    with TemporaryDirectory() as folder:
        table = pa.table([*map(_categories_as_text, columns)], names=names)
        parquet.write_table(table, path := os.path.join(folder, "frame"), compression="none")
        yield Source(path, name="the data frame")


def _columns(frame: Any) -> tuple[list[str], list[Any]]:
    import pyarrow as pa

    if hasattr(frame, "iloc"):  # pandas, whose index is no feature
        return [*frame.columns], [_pandas_column(series) for _, series in frame.items()]
    table = pa.table(frame)
    return table.column_names, table.columns


def _pandas_column(series: Any) -> Any:
    """What Arrow has no plain type for is text: the bins of `cut`, periods, and words mixed with numbers."""
    import pyarrow as pa

    series = series.sparse.to_dense() if hasattr(series, "sparse") else series
    try:
        column = pa.array(series)
        if not isinstance(getattr(column.type, "value_type", column.type), pa.BaseExtensionType):
            return column
    except (pa.ArrowException, OverflowError):
        pass
    return pa.array([*map(str, series)], pa.string(), mask=series.isna().to_numpy())


def _matrix_columns(matrix: Any, model: Bundle) -> tuple[list[str], list[Any]]:
    import pyarrow as pa

    names = model.meta["input"]["columns"]
    columns = check_array(matrix, dtype=None, ensure_all_finite=False).T
    if len(columns) != len(names):
        raise ValueError(f"X has {len(columns)} features, but the model has the {len(names)} columns {names}")
    return names, [pa.array(column, from_pandas=True) for column in columns]


def _categories_as_text(column: Any) -> Any:
    """Parquet would forget that a column of numbers is categorical."""
    import pyarrow as pa

    if not pa.types.is_dictionary(column.type):
        return column
    levels = column.type.value_type
    if pa.types.is_string_view(levels):  # which Arrow cannot look up
        column = column.cast(pa.dictionary(column.type.index_type, levels := pa.string()))
    return without_unit(column.cast(levels)).cast(pa.string())


def _with_flags_as_trained(names: list[str], columns: list[Any], model: Bundle) -> list[Any]:
    """Python takes True for 1, and frames turn one into the other unasked. To a table, one is a level."""
    import pyarrow as pa

    spec = model.meta["input"]
    numeric = {name: scaling is not None for name, scaling in zip(spec["columns"], spec["scaling"], strict=True)}

    def has_level(name: str, *levels: str) -> bool:
        keys = array_of("Q", sorted(hash64(f"{name}={level}".encode()) for level in levels))
        return any(row != MISSING for row in find_keys(model["keys"], keys))

    def as_trained(name: str, column: Any) -> Any:
        if pa.types.is_boolean(column.type):
            return column if has_level(name, "true", "false") else column.cast(pa.int8())
        is_number = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
        if is_number and not numeric[name] and has_level(name, "true", "false") and not has_level(name, "0", "1"):
            return column.cast(pa.bool_()) if set(column.unique().to_pylist()) <= {0, 1, None} else column
        return column

    return [as_trained(name, each) if name in numeric else each for name, each in zip(names, columns, strict=True)]
