"""The arithmetic in a formula's `I()`, such as `I((a - b) / c^2)`. Its operators bind as R's do."""

from math import isfinite

from perceptron.data.formats.tables.formula_tokens import NUMBER, Cursor
from perceptron.data.specs import FUNCTIONS, OPERAND

Postfix = list[str | float]  # as in `Transform`


def read_sum(cursor: Cursor) -> Postfix:
    postfix = _product(cursor)
    while operator := cursor.take("+", "-"):
        postfix += [*_product(cursor), operator]
    return postfix


def _product(cursor: Cursor) -> Postfix:
    postfix = _signed_power(cursor)
    while operator := cursor.take("*", "/"):
        postfix += [*_signed_power(cursor), operator]
    return postfix


def _signed_power(cursor: Cursor) -> Postfix:
    """`-a^-b^c` is `-(a^(-(b^c)))`, so all the operands come first, and then the operators from right to left."""
    operands: Postfix = []
    operators: list[Postfix] = []
    while True:
        if cursor.take("-", "+") == "-":
            operators.append([-1.0, "*"])
        operands += _atom(cursor)
        if cursor.next_are("*", "*"):  # as Python writes it
            cursor.tokens[-2:] = ["^"]
        if not cursor.take("^"):
            return operands + [word for words in reversed(operators) for word in words]
        operators.append(["^"])


def _atom(cursor: Cursor) -> Postfix:
    function = cursor.opens(*FUNCTIONS)
    if cursor.take("("):
        postfix = read_sum(cursor)
        cursor.close()
        return [*postfix, function] if function else postfix
    for length in 3, 1:  # the sign in 1e-3 is a token of its own
        if NUMBER.fullmatch(text := "".join(reversed(cursor.tokens[-length:]))) and isfinite(float(text)):
            del cursor.tokens[-length:]
            return [float(text)]
    return [OPERAND + cursor.name()]
