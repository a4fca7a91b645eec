"""What only all the rows of a table can tell: which columns hold numbers, and their means and scales."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from perceptron.core.errors import UserError
from perceptron.core.records import U64, Record, replace
from perceptron.data.features.bins import Histogram
from perceptron.data.formats.table_rows import TableRows
from perceptron.data.kernels.tallies import Tally, numbers_in
from perceptron.data.specs import PRECISE, STANDARDISED, TableSpec

if TYPE_CHECKING:
    from perceptron.data.kernels.tallies import Statistics

# Words in a column of numbers are mistakes up to this share. Beyond it, the numbers are codes among other codes.
_MOST_MISTAKES = 0.2
# Such as 1,234.5 or 12% or $3, as `repr` shows them.
_FORMATTED_NUMBER = (
    r"[-+−(]?[$€£¥]? ?[-+−]?"  # a sign and a currency
    r"(\d{1,3}(([,. '’]|\\xa0|\\u202f)\d{3})+|\d+)([.,]\d+)?"  # digits, perhaps in groups of three
    r"( |\\xa0)?[%$€£¥]?[-)]?"  # a unit, and the end of an accountant's minus
)
_PLAIN = "write numbers with one kind of decimal point, and no thousands separator, unit or sign of currency"


class Word(Record):
    """A cell that is neither a number nor missing."""

    file: str
    line: int
    text: str  # in quotes, as a message shows it


class TableSurvey(Record):
    tally: U64  # the statistics of each column, as `Tally` packs them
    first_words: dict[str, Word]  # for each column that has any
    histograms: list[Histogram]  # for each column of `cut`


def survey_table(spec: TableSpec, parts: Iterable[TableRows]) -> TableSurvey:
    tally, first_words = Tally(spec), {}
    histograms = dict.fromkeys(spec.used_as("cut"), Histogram())
    for rows in parts:
        if not rows.count:
            continue
        with rows.cells(spec.sources()) as cells:
            for column, (row, text) in tally.count(cells).items():
                file, line = rows.place_of(row)
                first_words[spec.columns[column]] = Word(file=file, line=line, text=text)
            for column, histogram in histograms.items():
                histograms[column] = histogram.with_numbers(numbers_in(cells, column))
    return TableSurvey(tally=tally.packed(), first_words=first_words, histograms=list(histograms.values()))


def completed_table_spec(spec: TableSpec, surveys: Iterable[TableSurvey]) -> TableSpec:
    tally = Tally(spec)
    histograms = dict.fromkeys(spec.used_as("cut"), Histogram())
    first_words: dict[str, Word] = {}
    for survey in surveys:
        tally.pool(survey.tally)
        for column, histogram in zip(histograms, survey.histograms, strict=True):
            histograms[column] += histogram
        for name, word in survey.first_words.items():
            first_words[name] = min(first_words.get(name, word), word, key=lambda word: (word.file, word.line))

    categories = set(spec.categories)
    scaling: list[tuple[float, float] | None] = []
    transforms = list(spec.column_transforms())
    for column, (name, transform) in enumerate(zip(spec.columns, transforms, strict=True)):
        found = tally.of(column)
        if transform is None:
            if found["words"] and name not in categories:
                _check_is_category(name, found, first_words[name])
            is_numeric = found["numbers"] and not found["words"] and name not in categories
        else:  # preparing the shards refuses any cell that does not suit
            is_numeric = transform.use is None
            if transform.use == "cut":
                transforms[column] = replace(transform, edges=histograms[column].edges(transform.size))
        scaling.append(_offset_and_scale(name, found, spec.numbers) if is_numeric else None)
    return replace(spec, scaling=scaling, transforms=transforms if spec.transforms else None)


def _check_is_category(name: str, found: Statistics, word: Word) -> None:
    """Refuses a column with words that was meant to hold numbers."""
    in_formula = name if name.isidentifier() else f"`{name}`"
    where, remedy = f"{word.file}:{word.line}", f"or write C({in_formula}) if it is a category"
    if re.fullmatch(_FORMATTED_NUMBER, word.text[1:-1]):
        raise UserError(f"{where}: {name} is {word.text}; {_PLAIN}, {remedy}")
    word_marks_gaps = found["least"] < found["most"] and not found["words_vary"]
    if word_marks_gaps or found["words"] <= _MOST_MISTAKES * (found["numbers"] + found["words"]):
        raise UserError(f"{where}: {name} is a column of numbers, and here it is {word.text}; mend it, {remedy}")


def _offset_and_scale(name: str, found: Statistics, numbers: str) -> tuple[float, float]:
    if numbers == PRECISE:  # the point of the range nearest to 0. An outlier would drag the mean far from small values
        return min(max(0.0, found["least"]), found["most"]), 1.0
    if not math.isfinite(found["squares"]):
        largest = max(found["most"], -found["least"])
        raise UserError(f"the numbers in the column {name} are too large to scale: up to {largest:g}")
    deviation = math.sqrt(found["squares"] / (found["numbers"] or 1))
    if found["least"] == found["most"] or not deviation:
        return found["least"], 1.0
    # Both are rounded, so that the order of the sums, and with it the number of shards, leaves no trace. Tidy data
    # often has round figures, which the two small additions keep away from ties in the rounding.
    deviation = float(f"{deviation * (1 + 1e-9):.5g}")
    unit = math.ldexp(1, math.frexp(deviation)[1] - 16)  # a power of two, about 1/65,000 of the deviation
    mean = round(found["mean"] / unit + 0.0137) * unit
    return mean, deviation if numbers == STANDARDISED else 1.0
