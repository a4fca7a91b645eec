"""The columns of a formula, each as a key to look weights up by and a number to multiply them with.

This restates `Encoder.read_columns` of data/formats/tables/kernels/tables.pyx.
"""

from collections.abc import Iterable
from functools import reduce
from math import inf, isfinite, nan
from typing import NamedTuple

from perceptron.core.errors import UserError
from perceptron.data.formats.tables.known_levels import truth_spellings
from perceptron.data.specs import FUNCTIONS, LEVELS, OPERAND, OPERATORS, TableSpec, Transform
from perceptron.export.scoring.language import Key, Language, Value
from perceptron.export.scoring.spellings import MISSING_LEVEL, spellings_of
from perceptron.models.model import Model

MISSING_KEY = -1e300  # which no cell can be
# An edge is a number of the training data, so many cells equal it. Another engine may read either a little differently.
_SLACK = 2.0**-51
_TRUTHS = {"false": 0.0, "true": 1.0}


class Column(NamedTuple):
    key: Value
    keys: dict[str | None, Key]  # for each level that features name. None is for a number, which has no level
    scaled: Value | None = None  # of a numeric column: its number, or 1 if that is missing
    unscaled: Value | None = None  # of a spline: its number, or 0. Its key is a piece of the curve, and not a level


def category_sources(spec: TableSpec) -> set[str]:
    """The columns of the input that hold text."""
    each = zip(spec.columns, spec.column_transforms(), spec.scaling or [], strict=True)
    return {name for name, transform, scaling in each if transform is None and scaling is None}


class Columns:
    def __init__(self, language: Language, model: Model) -> None:
        assert isinstance(model.input, TableSpec)
        self._language, self._spec = language, model.input
        if texts := self._spec.used_as("text"):
            name = self._spec.columns[texts[0]]
            raise UserError(f"{language.flag} cannot export {name}, since only our own reader finds its words")
        self._truths = truth_spellings(self._spec, model) if self._spec.standard_cells else {}
        self._transforms, self._bounds = self._spec.column_transforms(), self._spec.column_bounds()

    def offsets(self) -> list[Value]:
        numbers = map(self._number, self._spec.used_as("offset"))
        offsets = [self._language.where(is_missing, nan, number) for is_missing, number in numbers]
        self._language.faults += (offset - offset for offset in offsets)
        return offsets

    def column(self, position: int, levels: list[str | None]) -> Column:
        """Takes the levels that the model's features seem to have for it."""
        language, name, transform = self._language, self._spec.columns[position], self._transforms[position]
        scaling = self._spec.scaling[position] if self._spec.scaling else None
        words = [level for level in levels if level is not None]
        if transform is None and scaling is None:
            key, keys = language.level(name, spellings_of(name, words, self._spec, self._truths.get(position)))
            return Column(key, dict(zip(words, keys, strict=True)))

        is_missing, number = self._number(position)

        def key_or_missing(key: Value | float) -> Value:
            return language.where(is_missing, MISSING_KEY, key)

        missing: dict[str | None, Key] = {MISSING_LEVEL: MISSING_KEY}
        if transform and transform.use == LEVELS:
            return Column(key_or_missing(number), _keys_of_numbers(transform.source, words) | missing)
        if transform and transform.use == "cut":
            bins: dict[str | None, Key] = {level: float(at) for at, level in enumerate(transform.bin_names())}
            edges = [edge + _SLACK * abs(edge) for edge in transform.edges]
            return Column(key_or_missing(language.bin(number, edges)), bins | missing)
        if transform and transform.use == "s":
            piece = language.bin(number, transform.edges)
            return Column(key_or_missing(piece), missing, unscaled=language.where(is_missing, 0.0, number))
        assert scaling
        least, most = self._bounds[position]
        if (least, most) != (-inf, inf):
            capped = language.where(language.apply(">", number, most), most, number)
            number = language.where(language.apply("<", number, least), least, capped)
        scaled = language.where(is_missing, 1.0, (number - scaling[0]) / scaling[1])
        return Column(key_or_missing(0.0), {None: 0.0} | missing, scaled=scaled)

    def _number(self, position: int) -> tuple[Value, Value]:
        """Returns whether any of its cells is missing, and its number where none is."""
        language = self._language
        transform = self._transforms[position] or Transform(source=self._spec.columns[position])
        words = [*(transform.postfix or [OPERAND + transform.source]), *filter(None, [transform.function])]
        cells = [language.is_missing(name) for name in dict.fromkeys(transform.operands() or [transform.source])]
        is_missing = reduce(lambda left, right: language.apply("or", left, right), cells)
        number = self._worked_out(words)
        if len(words) > 1:
            language.faults.append(language.where(is_missing, 0.0, number - number))
        return is_missing, number

    def _worked_out(self, words: Iterable[str | float]) -> Value:
        language = self._language
        stack: list[Value] = []
        for word in words:
            if not isinstance(word, str):
                stack.append(language.constant(word))
            elif word in FUNCTIONS:
                argument = stack.pop() + 1.0 if word == "log1p" else stack.pop()
                stack.append(language.apply("log", language.where(language.apply(">", argument, 0.0), argument, nan)))
            elif word in OPERATORS:
                right, left = stack.pop(), stack.pop()
                if word == "/":
                    right = language.where(language.apply("=", right, 0.0), nan, right)
                stack.append(language.apply(word, left, right))
            else:
                stack.append(language.number(word.removeprefix(OPERAND)))
        return stack.pop()


def _keys_of_numbers(source: str, levels: list[str]) -> dict[str | None, Key]:
    """For the levels that a numeric column has besides."""
    by_number: dict[float, str] = {}
    for level in levels:
        try:
            number = _TRUTHS[level] if level in _TRUTHS else float(level)
        except ValueError:  # such as NA
            continue
        if isfinite(number) and by_number.setdefault(number, level) != level:
            raise UserError(
                f"{source} has the levels {by_number[number]} and {level}, which an export would take for one number; "
                f"write C({source}) in FORMULA (--formula)"
            )
    return {level: number for number, level in by_number.items()}
