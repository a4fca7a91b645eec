"""Rows of a table that are dicts of Python's values."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from itertools import accumulate
from typing import Any

import numpy as np

from perceptron.core.errors import UserError
from perceptron.core.kernels.buffers import array_of
from perceptron.core.records import U32
from perceptron.data.formats.tables.header import Header
from perceptron.data.formats.tables.kernels.cells import Cells, ColumnCells, is_normalised
from perceptron.data.formats.tables.known_levels import has_any_level
from perceptron.data.formats.tables.rows import TableRows
from perceptron.data.io.blocks import Place
from perceptron.data.schema import Vocabulary
from perceptron.data.specs import TableSpec

_NAME = "X"


def as_cell(value: Any) -> str:
    """A value as a file would spell it."""
    text = str(value)
    if value is None or text in ("<NA>", "NaT"):
        return ""
    if isinstance(value, np.timedelta64):
        return str(value / np.timedelta64(1, "s"))
    return str(value.total_seconds()) if isinstance(value, timedelta) else text


class DictRows(TableRows):
    """The cells that a model uses. A row's "line" in a message is its number in X, from 1."""

    def __init__(self, rows: list[Mapping[Any, Any]], first_row: int, spec: TableSpec, model: Vocabulary) -> None:
        super().__init__(_NAME, list(dict.fromkeys(spec.sources())), len(rows))
        self._first_row = first_row
        self._spec = spec
        self._model = model
        values = [self._values(row, number) for number, row in enumerate(rows)]
        cells = [
            (value if isinstance(value, str) else self._cell(value, number, name)).encode()
            for name, column in zip(self.header, zip(*values, strict=True), strict=False)
            for number, value in enumerate(column)
        ]
        self._text = b"".join(cells)
        self._offsets = array_of("q", [0, *accumulate(map(len, cells))])

    def _values(self, row: Mapping[Any, Any], number: int) -> list[Any]:
        if all(name in row for name in self.header):
            return [row[name] for name in self.header]
        keys, values = Header(list(map(str, row)), str(self.place_of(number))), list(row.values())
        return [values[keys.place_of(name)] for name in self.header]

    def _cell(self, value: Any, number: int, name: str) -> str:
        if isinstance(value, list | tuple | dict | set | bytes) or getattr(value, "ndim", False):
            raise self._error_at(number, f"{name} must be a string, a number or None, not {type(value).__name__}")
        if not self._spec.standard_cells and isinstance(value, datetime | timedelta):
            # Such a model knows times only as its training data spelled them, and pandas holds a date as midnight.
            date = str(value).removesuffix(" 00:00:00")
            spelled = [text for text in (date, str(value)) if has_any_level(self._model, name, text)]
            return spelled[0] if spelled else as_cell(value)
        return as_cell(value)

    def place_of(self, row: int) -> Place:
        return Place(_NAME, self._first_row + row + 1)

    def _cells_at(self, places: U32) -> Cells:
        rows = array_of("I", range(self.count))
        return ColumnCells(self._text, self._offsets, len(self.header), is_normalised(self._text), rows, places)

    def _error_at(self, position: int, cause: str) -> UserError:
        return UserError(f"{self.place_of(position)}: {cause}")
