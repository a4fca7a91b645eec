"""Rows of a table that is held in memory as Arrow columns, such as a data frame."""

from typing import Any

import numpy as np
import pyarrow as pa

from perceptron.core.errors import UserError
from perceptron.core.records import U32
from perceptron.data.formats.tables.arrow import plain, refuse_nested
from perceptron.data.formats.tables.kernels.cells import Cells, ColumnCells, is_normalised
from perceptron.data.formats.tables.rows import TableRows
from perceptron.data.io.blocks import Place


class TextColumns:
    """Columns with every value spelled as a file would spell it, so that one set of rules types the cells of both.

    `first_row` is the number, from 0, that their first row has in the whole table.
    """

    def __init__(self, name: str, columns: dict[str, Any], first_row: int = 0) -> None:
        self.name = name
        self.header = list(columns)
        self.first_row = first_row
        texts = [self._as_text(column_name, column) for column_name, column in columns.items()]
        joined = pa.concat_arrays([chunk for text in texts for chunk in text.chunks]).fill_null("")
        _, offsets, text = joined.buffers()
        self.row_count = len(joined) // len(columns)
        self.offsets = np.frombuffer(offsets, np.int64)[joined.offset :][: len(joined) + 1]
        self.text = np.frombuffer(text or b"", np.uint8)
        self.is_normalised = is_normalised(self.text)

    def _as_text(self, name: str, column: Any) -> Any:
        refuse_nested(self.name, name, column.type)
        try:
            text = plain(column).cast(pa.large_string())
        except pa.ArrowException as error:
            raise UserError(f"{self.name}: the values of {name} cannot be read as cells ({error})") from None
        return text if isinstance(text, pa.ChunkedArray) else pa.chunked_array([text])


class ArrowRows(TableRows):
    """The chosen rows of some columns. A row's "line" in a message is its number in the table, from 1."""

    def __init__(self, columns: TextColumns, chosen: np.ndarray) -> None:
        super().__init__(columns.name, columns.header, len(chosen))
        self._columns = columns
        self._chosen = np.ascontiguousarray(chosen, np.uint32)

    def place_of(self, row: int) -> Place:
        return Place(self.name, self._columns.first_row + int(self._chosen[row]) + 1)

    def _cells_at(self, places: U32) -> Cells:
        columns = self._columns
        return ColumnCells(columns.text, columns.offsets, len(self.header), columns.is_normalised, self._chosen, places)

    def _error_at(self, position: int, cause: str) -> UserError:
        return UserError(f"{self.name}:{self._columns.first_row + position + 1}: {cause}")
