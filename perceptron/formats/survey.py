"""What only all the rows can tell: which columns hold numbers, and their means and scales."""

import math
import re
from collections.abc import Iterable

import numpy as np

from perceptron.errors import UserError
from perceptron.formats.blocks import Block
from perceptron.kernels.tables import STATISTICS, Cells
from perceptron.store import Bundle

# Words in a column of numbers are faults up to this share. Beyond it, the numbers are codes among other codes.
_STRAY_SHARE = 0.2
# Such as 1,234.5 or 12% or $3, as `repr` shows them.
_DRESSED_NUMBER = re.compile(
    r"[-+−(]?[$€£¥]? ?[-+−]?(\d{1,3}(([,. '’]|\\xa0|\\u202f)\d{3})+|\d+)([.,]\d+)?( |\\xa0)?[%$€£¥]?[-)]?"
)
_PLAIN = "write numbers with one kind of decimal point, and no thousands separator, unit or sign of currency"


def survey_block(block: Block, cells: Cells, columns: int) -> Bundle:
    """The statistics, and for each column that has words the first: (file, line, the word)."""
    arrays = dict(zip(STATISTICS, np.reshape(cells.survey(columns), (columns, -1)).T.copy(), strict=True))
    rows, words = arrays.pop("first_word").astype(int), {}
    for column in np.flatnonzero(arrays["words"]).tolist():
        words[str(column)] = [
            block.name,
            block.first_line + block.lines[rows[column]],
            cells.shown(column, rows[column]),
        ]
    return Bundle({"first_words": words}, arrays)


def pooled(surveys: Iterable[Bundle], columns: int) -> Bundle:
    total = {name: np.zeros(columns) for name in STATISTICS if name != "first_word"}
    total["least"] += np.inf
    total["most"] -= np.inf
    first_words: dict[str, list[object]] = {}
    for survey in surveys:
        part = {name: np.asarray(survey[name]) for name in total}
        share = part["numbers"] / np.maximum(total["numbers"] + part["numbers"], 1)
        with np.errstate(over="ignore", invalid="ignore"):  # `scalings` refuses what overflows
            gap = part["mean"] - total["mean"]
            total["squares"] += part["squares"] + gap * (gap * total["numbers"] * share)
            total["mean"] += gap * share
        total["least"], total["most"] = (
            np.minimum(total["least"], part["least"]),
            np.maximum(total["most"], part["most"]),
        )
        for name in "numbers", "words", "varied_words":
            total[name] += part[name]
        for column, word in survey.meta["first_words"].items():
            known = first_words.setdefault(column, word)
            total["varied_words"][int(column)] += known[2] != word[2]
            first_words[column] = min(known, word)
    return Bundle({"first_words": first_words}, total)


def scalings(survey: Bundle, names: list[str], categories: set[str], standardised: bool) -> list[list[float] | None]:
    """[mean, scale] for each column of numbers, and None for each of categories."""
    result: list[list[float] | None] = []
    statistics = (survey[name].tolist() for name in STATISTICS if name != "first_word")
    for column, (name, *figures) in enumerate(zip(names, *statistics, strict=True)):
        numbers, words, mean, squares, least, most, varied_words = figures
        if name in categories or not numbers + words:
            result.append(None)
        elif words:
            file, line, word = survey.meta["first_words"][str(column)]
            remedy = f"or write C({name if name.isidentifier() else f'`{name}`'}) if it is a category"
            if _DRESSED_NUMBER.fullmatch(word[1:-1]):
                raise UserError(f"{file}:{line}: {name} is {word}; {_PLAIN}, {remedy}")
            if words <= _STRAY_SHARE * (numbers + words) or (least < most and not varied_words):
                raise UserError(
                    f"{file}:{line}: {name} is a column of numbers, and here it is {word}; mend it, {remedy}"
                )
            result.append(None)
        elif not math.isfinite(squares):
            raise UserError(f"the numbers in the column {name} are too large to scale: up to {max(most, -least):g}")
        elif deviation := math.sqrt(squares / numbers) * (least < most):
            # Rounded, so that the order of the sums, and with it the number of shards, leaves no trace.
            grain = math.ldexp(1, math.frexp(deviation)[1] - 16)
            result.append([round(mean / grain) * grain, float(f"{deviation:.5g}") if standardised else 1.0])
        else:
            result.append([least, 1.0])
    return result
