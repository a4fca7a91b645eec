"""Arithmetic on rows as SQL that SQLite and DuckDB both take. A value's code has an expression for each number."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from perceptron.export.scoring.language import Key, Language, Table, Value
from perceptron.export.scoring.spellings import MISSING_LEVEL, WHOLE_NUMBER, Spellings, codes_by_number, has_other_dates
from perceptron.export.sql.text import identifier, literal, sum_of

_MOST_CASES = 20  # a larger table is joined, so that a row's cost does not grow with it
_MOST_JOINS = 60  # SQLite allows 63
_ZERO = literal(0.0)
_ABSENT = "0"  # the weight of all the keys of a table, which is left out of sums with all that it multiplies
_TRUTHS = {"yes": "true", "y": "true", "t": "true", "no": "false", "n": "false", "f": "false"}
_FORMS = {
    **{operator: f"({{}} {operator} {{}})" for operator in "+-*/<>="},
    "^": "POWER({}, {})",
    "or": "({} OR {})",
    "log": "LN({})",
    "exp": "EXP({})",
    "where": "CASE WHEN {} THEN {} ELSE {} END",
}


@dataclass
class Join:
    name: str
    condition: str
    columns: dict[str, list[str]]  # the literals of each


class Sql(Language):
    flag = "--sql"

    def __init__(self, missing_marks: Sequence[str]) -> None:
        super().__init__()
        self.joins: list[Join] = []
        self._missing_marks = missing_marks
        self._numeric_columns: set[str] = set()

    def _value(self, *expressions: str) -> Value:
        return Value(self, expressions, len(expressions))

    def _applied(self, operation: str, operands: list[Value]) -> Any:
        width = max(operand.width for operand in operands)
        return tuple(
            _ABSENT if operation == "*" and each[0] == _ABSENT else _FORMS[operation].format(*each)
            for each in zip(*(operand.code * (width // operand.width) for operand in operands), strict=True)
        )

    def constant(self, numbers: ArrayLike) -> Value:
        return self._value(*map(literal, np.atleast_1d(numbers).astype(float).tolist()))

    def is_missing(self, column: str) -> Value:
        """A CSV file that was loaded as text still has its marks for missing cells. No number has just their signs."""
        letters = "".join(sorted(set("".join(self._missing_marks))))
        return self._value(f"COALESCE(LTRIM({_text_of(column)}, {literal(letters)}), '') = ''")

    def number(self, column: str) -> Value:
        number = f"CAST({_cell(column)} AS DOUBLE)"
        if column not in self._numeric_columns:
            self._numeric_columns.add(column)
            # SQLite would take any word for 0.
            text, (is_missing,) = _text_of(column), self.is_missing(column).code
            cases = [
                is_missing,
                f"LTRIM({text}, '+-.0123456789eE') = ''",
                f"LOWER({text}) = CASE {number} WHEN 1 THEN 'true' ELSE 'false' END",
            ]
            self.faults.append(self._value("CASE " + "".join(f"WHEN {case} THEN 0 " for case in cases) + "END"))
        return self._value(number)

    def level(self, column: str, spellings: Spellings) -> tuple[Value, Sequence[Key]]:
        level = text = _text_of(column)
        if any(map(WHOLE_NUMBER.fullmatch, spellings.levels)):
            level = _without_point_zero(text)
        if others := _read_as_truths(spellings.levels) | spellings.others:
            keys, levels = [(other,) for other in others], list(map(literal, others.values()))
            level = self._looked_up([text], keys, self._join([text], keys), levels, otherwise=level)
        level = self._with_codes_restored(column, level, spellings)
        if has_other_dates(spellings.levels):
            is_typed = f"SUBSTR({_type_of(column)}, 1, 4) IN ('date', 'time')"
            self.faults.append(self._value(f"CASE WHEN {is_typed} THEN 1 ELSE 0 END"))
        if not set(self._missing_marks).isdisjoint(spellings.levels):
            level = f"CASE WHEN {self._is_mark(text)} THEN {literal(MISSING_LEVEL)} ELSE {level} END"
        return self._value(level), spellings.levels

    def _with_codes_restored(self, column: str, level: str, spellings: Spellings) -> str:
        """A loader may have made the code 02134 the number 2134. If that could be two levels, it is a fault."""
        by_number = {
            number: codes
            for number, codes in codes_by_number(spellings.levels).items()
            if codes != [spellings.others.get(number)]  # which `level` has looked up already
        }
        if not by_number:
            return level
        is_text = f"{_type_of(column)} IN ('text', 'varchar')"
        number = f"CASE WHEN NOT {is_text} THEN {_without_point_zero(_text_of(column))} END"
        keys = [(key,) for key in by_number]
        join = self._join([number], keys)
        if any(len(codes) > 1 for codes in by_number.values()):
            rivals = [literal(len(codes) - 1.0) for codes in by_number.values()]
            self.faults.append(self._value(self._looked_up([number], keys, join, rivals)))
        return self._looked_up([number], keys, join, [literal(codes[0]) for codes in by_number.values()], level)

    def _is_mark(self, text: str) -> str:
        """DuckDB makes a join of each IN, and plans many slowly. A text that spans two marks would be too long."""
        marks = literal("  ".join(f"[{mark}]" for mark in self._missing_marks))
        longest = max(map(len, self._missing_marks))
        return (
            f"{text} IS NULL OR (LENGTH({text}) <= {longest} AND REPLACE({marks}, '[' || {text} || ']', '') <> {marks})"
        )

    def bin(self, number: Value, edges: Sequence[float]) -> Value:
        cases = "".join(f"WHEN {number.code[0]} <= {literal(edge)} THEN {at} " for at, edge in enumerate(edges))
        return self._value(f"CASE {cases}ELSE {len(edges)} END" if edges else _ZERO)

    def table(self, of_rows: Sequence[Value], keys: Sequence[tuple[Key, ...]]) -> Table:
        expressions = [value.code[0] for value in of_rows]
        join = self._join(expressions, keys)

        def take(numbers: NDArray[Any]) -> Value:
            return self._value(
                *(
                    self._looked_up(expressions, keys, join, list(map(literal, column))) if column.any() else _ABSENT
                    for column in numbers.T
                )
            )

        return take

    def _join(self, expressions: list[str], keys: Sequence[tuple[Key, ...]]) -> Join | None:
        if len(keys) <= _MOST_CASES or len(self.joins) == _MOST_JOINS:
            return None
        name = f"lookup_{len(self.joins) + 1}"
        columns = {f"key_{at + 1}": [literal(key[at]) for key in keys] for at in range(len(expressions))}
        condition = " AND ".join(f"{name}.{key} = {each}" for key, each in zip(columns, expressions, strict=True))
        self.joins.append(Join(name, condition, columns))
        return self.joins[-1]

    def _looked_up(
        self,
        expressions: list[str],
        keys: Sequence[tuple[Key, ...]],
        join: Join | None,
        results: list[str],
        otherwise: str = _ZERO,
    ) -> str:
        if join is None:
            return _cases(expressions, list(zip(keys, results, strict=True)), otherwise)
        column = f"value_{len(join.columns) - len(expressions) + 1}"
        join.columns[column] = results
        return f"COALESCE({join.name}.{column}, {otherwise})"

    def total(self, values: Sequence[Value]) -> Value:
        width = max(value.width for value in values)
        columns = zip(*(value.code * (width // value.width) for value in values), strict=True)
        return self._value(*(sum_of([each for each in column if each != _ABSENT] or [_ZERO]) for column in columns))

    def part(self, value: Value, first: int, end: int) -> Value:
        return self._value(*value.code[first:end])

    def sum_across(self, value: Value) -> Value:
        return self._value(sum_of(value.code))


def _read_as_truths(levels: list[str]) -> dict[str, str]:
    """A database may have loaded a column of yes and no as BOOLEAN."""
    found = {level: _TRUTHS[level.lower()] for level in levels if level.lower() in _TRUTHS}
    return {truth: level for level, truth in found.items()} if len(set(found.values())) == len(found) else {}


def _cell(column: str) -> str:
    """Without the table's name, SQLite would take a column that it lacks for a text."""
    return f"input.{identifier(column)}"


def _type_of(column: str) -> str:
    return f"LOWER(TYPEOF({_cell(column)}))"


def _text_of(column: str) -> str:
    return f"TRIM(CAST({_cell(column)} AS TEXT))"


def _without_point_zero(text: str) -> str:
    is_whole = f"{text} LIKE '%0' AND RTRIM(LTRIM({text}, '+-0123456789'), '0') = '.'"
    return f"CASE WHEN {is_whole} THEN RTRIM(RTRIM({text}, '0'), '.') ELSE {text} END"


def _cases(expressions: list[str], rows: list[tuple[tuple[Key, ...], str]], otherwise: str) -> str:
    if not expressions:
        return rows[0][1]
    by_first: dict[Key, list[tuple[tuple[Key, ...], str]]] = {}
    for key, result in rows:
        by_first.setdefault(key[0], []).append((key[1:], result))
    cases = (f"WHEN {literal(key)} THEN {_cases(expressions[1:], own, otherwise)} " for key, own in by_first.items())
    return f"CASE {expressions[0]} {''.join(cases)}ELSE {otherwise} END"
