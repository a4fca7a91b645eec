"""Rows of a table that are dicts of raw cells."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from itertools import accumulate
from typing import Any

import numpy as np

from perceptron.core.errors import UserError, warn
from perceptron.core.kernels.buffers import array_of
from perceptron.core.records import U32
from perceptron.data.building import new_builder
from perceptron.data.formats.blocks import Place
from perceptron.data.formats.header import Header
from perceptron.data.formats.table import TableReader
from perceptron.data.formats.table_rows import TableRows
from perceptron.data.kernels.cells import Cells, ColumnCells, is_normalised
from perceptron.data.keys import position_of
from perceptron.data.shard import Shard
from perceptron.data.specs import TableSpec
from perceptron.learning.model import Model
from perceptron.learning.predictor import ModelPredictor

_NAME = "X"
_FEWEST_ROWS_WATCHED = 20  # among fewer, a level that the model lacks is no sign of a fault

Row = Mapping[str, Any]


def shards_of_dicts(predictor: ModelPredictor, spec: TableSpec, parts: Iterable[list[Row]]) -> Iterator[Shard]:
    reader, first_row = TableReader(spec), 0
    for rows in parts:
        if not first_row and len(rows) >= _FEWEST_ROWS_WATCHED:
            reader = TableReader(spec, predictor.model)
        builder = new_builder(spec, training=False)
        reader.add_rows(_DictRows(predictor.model, spec, rows, first_row), builder, labelled=False)
        yield builder.finish()
        first_row += len(rows)
    for warning in reader.warnings():
        warn(warning)


def has_any_level(model: Model, column: str, *levels: str) -> bool:
    return any(position_of(f"{column}={level}", model.keys) is not None for level in levels)


class _DictRows(TableRows):
    """A row's "line" in a message is its number in X, from 1."""

    def __init__(self, model: Model, spec: TableSpec, rows: list[Row], first_row: int) -> None:
        super().__init__(_NAME, list(dict.fromkeys(spec.sources())), len(rows))
        self._model = model
        self._first_row = first_row
        cells = [self._cell(row, number, name).encode() for name in self.header for number, row in enumerate(rows)]
        self._text = b"".join(cells)
        self._offsets = array_of("q", [0, *accumulate(map(len, cells))])

    def _cell(self, row: Row, number: int, name: str) -> str:
        """As a file would spell it."""
        value = row[name if name in row else self._key_for(row, number, name)]
        if isinstance(value, str):
            return value
        if isinstance(value, bool | np.bool_):  # which Python takes for a number too
            return str(value).lower() if has_any_level(self._model, name, "true", "false") else str(int(value))
        if isinstance(value, datetime) and str(value).endswith(" 00:00:00"):  # as pandas holds a date
            return str(value.date() if has_any_level(self._model, name, str(value.date())) else value)
        if isinstance(value, list | tuple | dict | set | bytes):
            raise self._error_at(number, f"{name} must be a string, a number or None, not {type(value).__name__}")
        return "" if value is None or str(value) in ("<NA>", "NaT") else str(value)

    def _key_for(self, row: Row, number: int, name: str) -> str:
        return Header(list(map(str, row)), str(self.place_of(number))).spelling_of(name)

    def place_of(self, row: int) -> Place:
        return Place(_NAME, self._first_row + row + 1)

    def _cells_at(self, places: U32) -> Cells:
        rows = array_of("I", range(self.count))
        return ColumnCells(self._text, self._offsets, len(self.header), is_normalised(self._text), rows, places)

    def _error_at(self, position: int, cause: str) -> UserError:
        return UserError(f"{self.place_of(position)}: {cause}")
