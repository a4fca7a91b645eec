"""Arithmetic on rows as ONNX. A value's code names a tensor of [rows, width], or for a constant of [1, width]."""

from collections.abc import Sequence
from math import nan
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from perceptron.export.onnx.graph import DOUBLE, INTEGER, Graph
from perceptron.export.scoring.language import Key, Language, Table, Value
from perceptron.export.scoring.spellings import MISSING_LEVEL, WHOLE_NUMBER, Spellings

_OPERATORS = {
    "+": "Add",
    "-": "Sub",
    "*": "Mul",
    "/": "Div",
    "^": "Pow",
    "<": "Less",
    ">": "Greater",
    "=": "Equal",
    "or": "Or",
    "log": "Log",
    "exp": "Exp",
    "where": "Where",
}


class Onnx(Language):
    flag = "--onnx"

    def __init__(self, graph: Graph, text_columns: set[str], missing_marks: Sequence[str]) -> None:
        super().__init__()
        self.graph, self._text_columns, self._missing_marks = graph, text_columns, missing_marks
        self._numbers: dict[str, Value] = {}

    def node(self, operator: str, *operands: Value | str, width: int = 1, **attributes: Any) -> Value:
        tensors = [each if isinstance(each, str) else each.code for each in operands]
        return Value(self, self.graph.node(operator, *tensors, **attributes), width)

    def _applied(self, operation: str, operands: list[Value]) -> Any:
        return self.node(_OPERATORS[operation], *operands).code

    def constant(self, numbers: ArrayLike) -> Value:
        row = np.reshape(numbers, (1, -1))
        return Value(self, self.graph.constant(row, float), row.size)

    def _upright(self, column: str) -> Value:
        return self.node("Unsqueeze", column, self.graph.integers([1]))

    def _text(self, column: str) -> Value:
        """Splitting into at most one part drops the spaces around a cell. If all cells are empty, there is no part."""
        empty = self.node("Expand", self.graph.constant([[""]], object), self.node("Shape", self._upright(column)))
        return self.part(self.node("Concat", self.node("StringSplit", column, maxsplit=0), empty, axis=1), 0, 1)

    def is_missing(self, column: str) -> Value:
        return self.node("IsNaN", self.number(column))

    def number(self, column: str) -> Value:
        if column not in self._numbers:
            number = self._upright(column)
            if column in self._text_columns:  # as in C(x) + log(x)
                text, marks = self._text(column), np.array(self._missing_marks, object)
                is_missing = self.apply(
                    ">", Value(self, self.graph.looked_up(text.code, marks, np.ones(len(marks)))), 0.0
                )
                filled = self.node("Where", is_missing, self.graph.constant([["nan"]], object), text)
                number = self.node("Cast", filled, to=DOUBLE)
            self.faults.append(self.where(self.node("IsInf", number), nan, 0.0))
            self._numbers[column] = number
        return self._numbers[column]

    def level(self, column: str, spellings: Spellings) -> tuple[Value, Sequence[Key]]:
        of_levels = {level: float(code) for code, level in enumerate(spellings.levels, 1)}
        codes = of_levels | {f"{level}.0": code for level, code in of_levels.items() if WHOLE_NUMBER.fullmatch(level)}
        others = spellings.others | dict.fromkeys(self._missing_marks, MISSING_LEVEL)
        codes |= {other: of_levels.get(level, 0.0) for other, level in others.items()}
        key = self.graph.looked_up(self._text(column).code, np.array([*codes], object), np.array([*codes.values()]))
        return Value(self, key), list(of_levels.values())

    def bin(self, number: Value, edges: Sequence[float]) -> Value:
        return self.sum_across(self.node("Cast", self.apply(">", number, [*edges, np.inf]), to=DOUBLE))

    def table(self, of_rows: Sequence[Value], keys: Sequence[tuple[Key, ...]]) -> Table:
        """Numbers the keys from 1, a part at a time, so that no number outgrows a double."""
        numbers, of_keys = self.constant(0.0), np.zeros(len(keys))
        for place, (value, parts) in enumerate(zip(of_rows, np.transpose(keys), strict=True)):
            codes, of_parts = self._numbered(value, parts)
            if place:
                stride = of_parts.max() + 1
                codes, of_parts = self._numbered(numbers * stride + codes, of_keys * stride + of_parts)
            numbers, of_keys = codes, of_parts
        rows = self.node("Reshape", self.node("Cast", numbers, to=INTEGER), self.graph.integers([-1]))

        def take(values: NDArray[Any]) -> Value:
            in_order = np.zeros((len(values) + 1, values.shape[1]), values.dtype)
            in_order[of_keys.astype(int)] = values
            taken = self.node("Gather", self.graph.constant(in_order), rows)
            return self.node("Cast", taken, to=DOUBLE, width=values.shape[1])

        return take

    def _numbered(self, value: Value, keys: NDArray[Any]) -> tuple[Value, NDArray[Any]]:
        """Each row's key, and each of these, as a number from 1. A row with another key has 0."""
        distinct, places = np.unique(keys, return_inverse=True)
        codes = self.graph.looked_up(value.code, distinct, np.arange(1.0, len(distinct) + 1))
        return Value(self, codes), places + 1.0

    def total(self, values: Sequence[Value]) -> Value:
        """As a chain, so that the runtime need not hold all of them at once."""
        return sum(values[1:], values[0])

    def part(self, value: Value, first: int, end: int) -> Value:
        return self.node("Slice", value, *(self.graph.integers([each]) for each in (first, end, 1)), width=end - first)

    def sum_across(self, value: Value) -> Value:
        return self.node("ReduceSum", value, self.graph.integers([1]))
