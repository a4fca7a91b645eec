"""What only all the rows can tell: which columns hold numbers, and their means and scales."""

import math
import re

from perceptron.core.errors import UserError
from perceptron.core.store import Bundle, Meta
from perceptron.data.formats.blocks import Block
from perceptron.data.kernels.cells import Cells
from perceptron.data.kernels.tables import Tally

# Words in a column of numbers are faults up to this share. Beyond it, the numbers are codes among other codes.
_STRAY_SHARE = 0.2
# Such as 1,234.5 or 12% or $3, as `repr` shows them.
_DRESSED_NUMBER = r"[-+−(]?[$€£¥]? ?[-+−]?(\d{1,3}(([,. '’]|\\xa0|\\u202f)\d{3})+|\d+)([.,]\d+)?( |\\xa0)?[%$€£¥]?[-)]?"
_DATE = r"'\d{1,4}([-/. ])\w{1,9}\1\d{2,4}([ T]\d+:.*)?'"
_PLAIN = "write numbers with one kind of decimal point, and no thousands separator, unit or sign of currency"


class Survey:
    """The columns' statistics, and for each column that has words the first: [file, line, the word]."""

    def __init__(self, columns: list[str]) -> None:
        self.columns = columns
        self.tally = Tally(len(columns))
        self.first_words: Meta = {}

    def count(self, block: Block, cells: Cells) -> None:
        for column, (row, word) in self.tally.count(cells).items():
            self.first_words[self.columns[column]] = [block.name, block.first_line + block.lines[row], word]

    def bundle(self) -> Bundle:
        return Bundle({"first_words": self.first_words}, {"tally": self.tally.packed()})

    def pool(self, other: Bundle) -> None:
        self.tally.pool(other["tally"])
        for name, word in other.meta["first_words"].items():
            self.first_words[name] = min(self.first_words.get(name, word), word)

    def scaling(self, categories: set[str], numbers: str) -> list[list[float] | None]:
        """[mean, scale] for each column of numbers, and None for each of categories."""
        result: list[list[float] | None] = []
        for column, name in enumerate(self.columns):
            found = self.tally.of(column)
            if found["words"] and name not in categories:
                _check_category(name, found, *self.first_words[name])
            numeric = found["numbers"] and not found["words"] and name not in categories
            result.append(_mean_and_scale(name, found, numbers) if numeric else None)
        return result

    def date_styles(self) -> dict[str, str]:
        """Of the columns that begin with a date."""
        return {name: style_of(word) for name, (_, _, word) in self.first_words.items() if re.fullmatch(_DATE, word)}


def style_of(date: str) -> str:
    """Such as '9999-99-99': the same for any two dates that one program wrote."""
    return re.sub(r"\d{1,2}", "99", re.sub(r"[^\W\d]{3,}", "Mon", date))


def _check_category(name: str, found: Meta, file: str, line: int, word: str) -> None:
    """Refuses a column with words that was meant to hold numbers."""
    remedy = f"or write C({name if name.isidentifier() else f'`{name}`'}) if it is a category"
    if re.fullmatch(_DRESSED_NUMBER, word[1:-1]):
        raise UserError(f"{file}:{line}: {name} is {word}; {_PLAIN}, {remedy}")
    marks_gaps = found["least"] < found["most"] and not found["words_vary"]
    if marks_gaps or found["words"] <= _STRAY_SHARE * (found["numbers"] + found["words"]):
        raise UserError(f"{file}:{line}: {name} is a column of numbers, and here it is {word}; mend it, {remedy}")


def _mean_and_scale(name: str, found: Meta, numbers: str) -> list[float]:
    if numbers == "precise":  # no value moves away from 0, as small ones would beside an outlier's mean
        return [min(max(0.0, found["least"]), found["most"]), 1.0]
    if not math.isfinite(found["squares"]):
        largest = max(found["most"], -found["least"])
        raise UserError(f"the numbers in the column {name} are too large to scale: up to {largest:g}")
    deviation = math.sqrt(found["squares"] / found["numbers"])
    if found["least"] == found["most"] or not deviation:
        return [found["least"], 1.0]
    # Rounded, so that the order of the sums, and with it the number of shards, leaves no trace.
    # The nudges keep round figures, which tidy data often has, away from ties.
    deviation = float(f"{deviation * (1 + 1e-9):.5g}")
    grain = math.ldexp(1, math.frexp(deviation)[1] - 16)
    return [round(found["mean"] / grain + 0.0137) * grain, deviation if numbers == "standardised" else 1.0]
