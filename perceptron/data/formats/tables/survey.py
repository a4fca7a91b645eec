"""What only all the rows of a table can tell: which columns hold numbers, and their means and scales."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from perceptron.core.errors import UserError, warn
from perceptron.core.records import U64, Record, replace
from perceptron.data.formats.tables.bins import Histogram
from perceptron.data.formats.tables.kernels.tallies import Tally
from perceptron.data.formats.tables.rows import TableRows
from perceptron.data.specs import EXPANDING, LEVELS, PRECISE, ROUNDING, STANDARDISED, WIDEST_CODE, TableSpec, Transform

if TYPE_CHECKING:
    from perceptron.data.formats.tables.kernels.tallies import Statistics

# Words in a column of numbers are mistakes up to this share. Beyond it, the numbers are codes among other codes.
_MOST_MISTAKES = 0.2
_FEWEST_IDS = 50  # fewer numbers would repeat by chance
# Numbers that repeat less tell little, and may be the ids of rows that were copied, whose labels they would give away.
_FEWEST_ROWS_AN_ID = 3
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
    histograms: list[Histogram]  # for each column of `cut` or `s`


def survey_table(spec: TableSpec, parts: Iterable[TableRows]) -> TableSurvey:
    """Each row counts by its weight. Those that training leaves out count for nothing."""
    tally, first_words = Tally(spec), {}
    labels = spec.label_columns() if spec.supervised else []
    histograms = dict.fromkeys(spec.used_as("cut", "s"), Histogram())
    for rows in parts:
        if not rows.count:
            continue
        tally.has_na_labels = rows.has_na_labels(spec)
        with rows.cells(spec.sources() + labels + ([] if spec.weight is None else [spec.weight])) as cells:
            for column, (row, text) in tally.count(cells).items():
                file, line = rows.place_of(row)
                first_words[spec.columns[column]] = Word(file=file, line=line, text=text)
            for column, histogram in histograms.items():
                histograms[column] = histogram.with_numbers(*tally.numbers_in(cells, column))
    return TableSurvey(tally=tally.packed(), first_words=first_words, histograms=list(histograms.values()))


def completed_table_spec(spec: TableSpec, surveys: Iterable[TableSurvey]) -> TableSpec:
    tally = Tally(spec)
    histograms = dict.fromkeys(spec.used_as("cut", "s"), Histogram())
    first_words: dict[str, Word] = {}
    for survey in surveys:
        tally.pool(survey.tally)
        for column, histogram in zip(histograms, survey.histograms, strict=True):
            histograms[column] += histogram
        for name, word in survey.first_words.items():
            first_words[name] = min(first_words.get(name, word), word, key=lambda word: (word.file, word.line))

    categories = set(spec.categories)
    numeric: dict[int, Statistics] = {}
    transforms = list(spec.column_transforms())
    for column, (name, transform) in enumerate(zip(spec.columns, transforms, strict=True)):
        found = tally.of(column)
        if transform is None:
            if spec.bools_are_numbers and found["words"] == tally.of_truths(column)["numbers"] and not found["numbers"]:
                found = tally.of_truths(column)
            if found["words"] and name not in categories:
                _check_is_category(name, found, first_words[name])
            is_numeric = found["numbers"] and not found["words"] and name not in categories
        else:  # preparing the shards refuses any cell that does not suit
            is_numeric = transform.use is None
            if transform.use == "cut":
                transforms[column] = replace(transform, edges=histograms[column].edges(transform.size))
            if transform.use == "s":
                transforms[column] = replace(transform, edges=histograms[column].knots(transform.size, found["least"]))
        if is_numeric:
            numeric[column] = found
    uncentred = _columns_to_leave_uncentred(spec, set(numeric))
    scaling = [
        _offset_and_scale(name, numeric[column], spec.numbers, column not in uncentred) if column in numeric else None
        for column, name in enumerate(spec.columns)
    ]
    spec = replace(spec, scaling=scaling, transforms=transforms if spec.transforms else None)
    repeating = (column for column in spec.may_be_ids or [] if column in numeric and _are_like_ids(tally, column))
    spec = _with_levels(replace(spec, may_be_ids=None), {spec.columns[column]: numeric[column] for column in repeating})
    return replace(spec, code_widths=_code_widths(spec, tally) or None)


def _code_widths(spec: TableSpec, tally: Tally) -> dict[str, int]:
    """Codes of several widths, such as 7 and 007, may differ in meaning."""
    assert spec.scaling is not None
    widths, positions = {}, {name: column for column, name in enumerate(spec.columns)}
    for name, scaling, transform in zip(spec.columns, spec.scaling, spec.column_transforms(), strict=True):
        if scaling is None and (transform is None or transform.use == LEVELS):
            found = tally.of(positions[transform.source if transform else name])
            if found["has_leading_zero"] and found["fewest_digits"] == found["most_digits"] <= WIDEST_CODE:
                widths[name] = found["most_digits"]
            elif found["has_leading_zero"] and transform is None:
                warn(
                    f"the codes of {name} have {found['fewest_digits']} to {found['most_digits']} digits, so a code "
                    "with leading zeros is another level than one without; if some have lost their zeros, pad them"
                )
    return widths


def _are_like_ids(tally: Tally, column: int) -> bool:
    """Whether a column's numbers are whole, and repeat. Levels would add nothing to a slope between two values."""
    found, distinct = tally.of(column), tally.distinct_numbers(column)
    return (
        not found["has_fraction"]
        and distinct > 2
        and found["numbers"] >= max(_FEWEST_IDS, _FEWEST_ROWS_AN_ID * distinct)
    )


def _levels_of(source: str, found: Statistics) -> Transform:
    """A new id may be any number, so the slope goes on only as far again as the numbers that were seen."""
    width = found["most"] - found["least"]
    return Transform(source=source, use=LEVELS, bounds=(found["least"] - width, found["most"] + width))


def _with_levels(spec: TableSpec, sources: dict[str, Statistics]) -> TableSpec:
    """Each of these columns becomes a category too, and the strengths of the penalty decide which of the two counts."""
    taken = set(spec.columns)
    added = {
        name: _levels_of(source, found) for source, found in sources.items() if (name := f"C({source})") not in taken
    }
    if not added:
        return spec
    return replace(
        spec,
        columns=[*spec.columns, *added],
        transforms=[*spec.column_transforms(), *added.values()],
        terms=[*spec.terms, *([column] for column in range(len(spec.columns), len(spec.columns) + len(added)))],
        scaling=[*(spec.scaling or []), *[None] * len(added)],
    )


def _columns_to_leave_uncentred(spec: TableSpec, numeric: set[int]) -> set[int]:
    """Centring x turns a:x into a:x less a multiple of a, and so changes the model unless it can make up for that."""
    non_categories = numeric.union(spec.used_as(*EXPANDING))
    # The levels of a category add up to 1, so a term can also be any part of itself that lacks only categories.
    terms_by_numbers: dict[frozenset[int], set[frozenset[int]]] = {}
    for term in map(frozenset, [*spec.terms, []] if spec.intercept else spec.terms):
        terms_by_numbers.setdefault(term & non_categories, set()).add(term)

    def can_be(part: frozenset[int]) -> bool:
        terms = terms_by_numbers.get(part & non_categories, set())
        return part in terms or any(part < term for term in terms)

    return {
        column for term in spec.terms for column in numeric.intersection(term) if not can_be(frozenset(term) - {column})
    }


def _check_is_category(name: str, found: Statistics, word: Word) -> None:
    """Refuses a column with words that was meant to hold numbers."""
    in_formula = name if name.isidentifier() else f"`{name}`"
    where, remedy = f"{word.file}:{word.line}", f"or write C({in_formula}) if it is a category"
    if re.fullmatch(_FORMATTED_NUMBER, word.text[1:-1]):
        raise UserError(f"{where}: {name} is {word.text}; {_PLAIN}, {remedy}")
    word_marks_gaps = found["least"] < found["most"] and not found["words_vary"]
    if word_marks_gaps or found["words"] <= _MOST_MISTAKES * (found["numbers"] + found["words"]):
        raise UserError(f"{where}: {name} is a column of numbers, and here it is {word.text}; mend it, {remedy}")


def _offset_and_scale(name: str, found: Statistics, numbers: str, is_centred: bool) -> tuple[float, float]:
    if numbers == PRECISE:  # the point of the range nearest to 0. An outlier would drag the mean far from small values
        return min(max(0.0, found["least"]), found["most"]), 1.0
    if not math.isfinite(found["squares"]):
        largest = max(found["most"], -found["least"])
        raise UserError(f"the numbers in the column {name} are too large to scale: up to {largest:g}")
    deviation = math.sqrt(found["squares"] / (found["weight"] or 1))
    if not is_centred:
        return 0.0, _rounded(math.hypot(found["mean"], deviation)) or 1.0
    least, spread = found["least"], found["most"] - found["least"]
    if spread <= ROUNDING * abs(least) or not deviation:
        # The encoder takes a distance for rounding only if it is small beside the scale too.
        return least, max(abs(least), 1.0) if spread and numbers == STANDARDISED else 1.0
    deviation = _rounded(deviation)
    unit = math.ldexp(1, math.frexp(deviation)[1] - 16)  # a power of two, about 1/65,000 of the deviation
    mean = round(found["mean"] / unit + 0.0137) * unit  # rounded likewise
    return mean, deviation if numbers == STANDARDISED else 1.0


def _rounded(scale: float) -> float:
    """So that the order of the sums, and with it the number of shards, leaves no trace.

    Tidy data often has round figures, which the small addition keeps away from ties.
    """
    return float(f"{scale * (1 + 1e-9):.5g}")
