"""The usual ways to write each level of a category. The reader applies rules to a cell, which an export cannot."""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from perceptron.core.errors import UserError
from perceptron.data.specs import TableSpec

MISSING_LEVEL = "NA"
WHOLE_NUMBER = re.compile(r"[-+]?[0-9]+")
_MISSING_MARKS = ("", "?", "NA", "N/A", "n/a", "#N/A", "NULL", "Null", "null", "NaN", "NAN", "nan")
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]*[1-9])?")
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_TIME = re.compile(_DATE.pattern + r" [0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]+)?")
_DATE_OR_TIME = re.compile(r"[0-9]+[-/. ]\w+[-/. ][0-9]|[0-9]+:[0-9]")
_MIDNIGHTS = (" 00:00:00", "T00:00:00", "T00:00:00Z")
_EXACT_DIGITS = 15


class Spellings(NamedTuple):
    """A language itself drops the spaces around a cell, and reads a whole number such as 7.0 as 7."""

    levels: list[str]
    others: dict[str, str]  # the level that each stands for, which may be one that the model lacks


def missing_marks(spec: TableSpec) -> tuple[str, ...]:
    return (*_MISSING_MARKS, "\\N") if spec.standard_cells else _MISSING_MARKS


def spellings_of(column: str, levels: list[str], spec: TableSpec, true: str | None) -> Spellings:
    """`true` is the level that both 1 and true stand for, if they stand for one."""
    if spec.standard_cells and (time := next(filter(_TIME.fullmatch, levels), None)):
        raise UserError(
            f"{column} has times as its levels, such as {time}, and an export cannot read all the ways to write one; "
            "leave it out of FORMULA (--formula), or train on a column of its hour or day"
        )
    others = {other: level for level in levels for other in _others(level, spec) if other != level}
    if column in (spec.code_widths or {}):
        shortened = ((level[at:], level) for level in levels if level.isdecimal() for at in range(1, _zeros(level) + 1))
        others |= {short + fraction: level for short, level in shortened for fraction in ("", ".0")}
    if not {"true", "false", "0", "1"}.isdisjoint(levels):
        for digit, word in ("0", "false"), ("1", "true"):
            digits = [digit, f"{digit}.0"] if true else []
            others |= dict.fromkeys([word, word.title(), word.upper(), *digits], digit if true == "1" else word)
    return Spellings(levels, others)


def _zeros(code: str) -> int:
    """How many it could lose from its start."""
    return len(code) - (len(code.lstrip("0")) or 1)


def has_other_dates(levels: list[str]) -> bool:
    """Whether any is a date or a time that a loader would write in another way."""
    return any(_DATE_OR_TIME.match(level) and not _DATE.fullmatch(level) for level in levels)


def codes_by_number(levels: list[str]) -> dict[str, list[str]]:
    """The levels that read as each number, in its plainest spelling, if any of them is spelled otherwise."""
    found: dict[str, list[str]] = {}
    for level in filter(_NUMBER.fullmatch, levels):
        found.setdefault(f"{Decimal(level).normalize():f}", []).append(level)
    return {number: codes for number, codes in found.items() if codes != [number]}


def _others(level: str, spec: TableSpec) -> Iterator[str]:
    yield unicodedata.normalize("NFD", level)
    if not spec.standard_cells:
        return
    yield level.replace("\n", "\r\n")
    if _DATE.fullmatch(level):
        yield from (level + midnight for midnight in _MIDNIGHTS)
    elif _DECIMAL.fullmatch(level):
        if spec.decimal_comma:
            yield level.replace(".", ",")
        if "0000" in level and len(level) <= _EXACT_DIGITS:  # R writes the id 100000 as 1e+05
            yield np.format_float_scientific(float(level), trim="-", exp_digits=2)
