"""Numbers, texts and names as SQL writes them."""

from collections.abc import Sequence
from math import isnan

import numpy as np

from perceptron.core.errors import UserError

_LONGEST_CHAIN = 40  # of sums. Engines limit both the depth of an expression and the nesting of its brackets


def literal(value: str | float | np.floating) -> str:
    if isinstance(value, str):
        quoted = _quoted(value, "'")
        if "\\" not in value:
            return quoted
        # To many warehouses a backslash escapes what follows, even a closing quote. This means the same to all.
        doubled = quoted.replace("\\", "\\\\")
        return rf"REPLACE({doubled}, '\\', SUBSTR('\\', 1, 1))"
    if isnan(value):
        return "NULL"
    digits = str(value) if "e" in str(value) else f"{value!s}e0"  # without an exponent it would be a DECIMAL
    return f"({digits})" if digits.startswith("-") else digits


def identifier(name: str) -> str:
    return _quoted(name, '"')


def _quoted(text: str, quote: str) -> str:
    if "\0" in text:
        raise UserError(f"--sql cannot export {text!r}, since SQL has no way to write its null character")
    return quote + text.replace(quote, 2 * quote) + quote


def sum_of(parts: Sequence[str]) -> str:
    while len(parts) > _LONGEST_CHAIN:
        parts = [sum_of(parts[at : at + _LONGEST_CHAIN]) for at in range(0, len(parts), _LONGEST_CHAIN)]
    return parts[0] if len(parts) == 1 else "(" + "\n  + ".join(parts) + ")"


def values_table(name: str, columns: dict[str, list[str]]) -> str:
    """A table for WITH. Its GROUP BY changes no row, but without it SQLite misjudges the size and makes no index."""
    rows = ",\n".join(f"  ({', '.join(row)})" for row in zip(*columns.values(), strict=True))
    places = ", ".join(str(at + 1) for at in range(len(columns)))
    return f"{name} ({', '.join(columns)}) AS (SELECT * FROM (VALUES\n{rows}\n) AS listed GROUP BY {places})"
