"""A data frame of any library, as Arrow columns."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any, Self

import numpy as np
import pyarrow as pa

from perceptron.data.formats.tables import arrow
from perceptron.data.formats.tables.arrow_rows import ArrowRows, TextColumns
from perceptron.data.formats.tables.dict_rows import as_cell
from perceptron.data.formats.tables.header import Header

FRAME = "the data frame"  # in messages
_FEWEST_ROWS_AT_ONCE = 64

Column = Any  # an Arrow array, perhaps in chunks


class Frame:
    """Named columns of Arrow, pandas or NumPy. Only those that are asked for are converted."""

    def __init__(self, named: Iterable[tuple[str, Any]], index: Collection[str] = ()) -> None:
        named = [(name, values) for name, values in named if not arrow.is_row_numbers(name)]
        if not named or not len(named[0][1]):
            raise ValueError("X has no rows")
        self.header = Header([name for name, _ in named], FRAME, index)
        self._values = [values for _, values in named]

    @classmethod
    def of(cls, frame: Any) -> Self:
        """An index with a name is a column too, as it is once pandas has saved it."""
        if not hasattr(frame, "iloc"):
            table = pa.table(frame)
            return cls(zip(table.column_names, table.columns, strict=True), arrow.index_columns(table.schema))
        index = {
            name: frame.index.get_level_values(level)
            for level, name in enumerate(frame.index.names)
            if isinstance(name, str) and name not in frame.columns
        }
        return cls([*frame.items(), *index.items()], index)

    @classmethod
    def of_matrix(cls, matrix: Any, names: list[str]) -> Self:
        matrix = np.asarray(matrix, object if isinstance(matrix, list) else None)
        if matrix.ndim != 2:
            raise ValueError("X must be a data frame, or a list of rows that are each a dict or a list of cells")
        if matrix.shape[1] != len(names):
            raise ValueError(f"X has {matrix.shape[1]} features, but the model has the {len(names)} columns {names}")
        return cls(zip(names, matrix.T, strict=True))

    def columns(self, names: Iterable[str]) -> dict[str, Column]:
        return {name: _as_arrow(self._values[self.header.place_of(name)]) for name in names}

    def parts(self, names: list[str], cells_at_once: int) -> Iterator[ArrowRows]:
        """These columns, some rows at a time."""
        columns, rows_at_once = self.columns(names), max(cells_at_once // len(names), _FEWEST_ROWS_AT_ONCE)
        for first in range(0, len(self._values[0]), rows_at_once):
            part = {name: column.slice(first, rows_at_once) for name, column in columns.items()}
            text = TextColumns(FRAME, part, first)
            yield ArrowRows(text, np.arange(text.row_count))


def _as_arrow(values: Any) -> Column:
    """What Arrow has no plain type for is text: the bins of `cut`, periods, and words mixed with numbers."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    values = values.sparse.to_dense() if hasattr(values, "sparse") else values
    try:
        column = pa.array(values, from_pandas=True)
        is_extension = isinstance(getattr(column.type, "value_type", column.type), pa.BaseExtensionType)
        # Among objects, Arrow would cut any time that follows a date down to its day.
        if not is_extension and not pa.types.is_date(column.type):
            return column
    except (pa.ArrowException, OverflowError, TypeError):
        pass
    return pa.array(list(map(as_cell, values)), pa.string())
