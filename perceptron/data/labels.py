"""Labels are text. Whole numbers get one spelling, and all numbers are ordered by size."""

import re
from collections.abc import Iterable

from perceptron.core.errors import UserError

MOST_LABELS = 4096
# The one label of all the rows of a regression, and so of its weights.
QUANTITY = "(number)"
NOT_CLASSES = "a label is a class, so check that it is not an id, the wrong column, or a quantity for TYPE=regression"
# Past this, labels look like ids unless each has two examples on average.
_MOST_RARE_LABELS = 1000
# Such as 042 or 12E3, which no program writes for a number.
_CODE = r"[-+]?(0\d|\d+[eE]\d)"


def as_number(label: str) -> int | float | None:
    if label.strip("+-.0123456789eE"):
        return None
    try:
        if label.lstrip("+-").isdigit():
            return int(label)
        number = float(label)
    except ValueError:
        return None
    return int(number) if number.is_integer() else number


def shortest_form(label: str, merges_numbers: bool | None = None) -> str:
    """One spelling for `+1`, `1` and `1.0`. Codes such as `042` and `250.10` stay as they are, unless it merges."""
    number = as_number(label)
    if merges_numbers:
        return label if number is None or abs(number) == float("inf") else str(number)
    return str(number) if isinstance(number, int) and not re.match(_CODE, label) else label


def in_label_order(labels: Iterable[str]) -> list[str]:
    """Numbers by size, then words. Of two labels, the second is the positive one."""
    return sorted(labels, key=lambda label: (as_number(label) is None, as_number(label) or 0, label))


def check_are_classes(labels: list[str], example_count: int, remedy: str = NOT_CLASSES) -> None:
    look_like_ids = len(labels) > _MOST_RARE_LABELS and 2 * len(labels) > example_count
    if len(labels) > MOST_LABELS or look_like_ids:
        raise UserError(f"{len(labels):,} different labels in {example_count:,} examples; {remedy}")


def numbers_among(labels: list[str]) -> list[int | float]:
    """The labels that are numbers, and not codes."""
    numbers = [as_number(label) for label in labels if not re.match(_CODE, label)]
    return [number for number in numbers if number is not None]


def as_python_values(labels: list[str]) -> list[bool] | list[int | float | None] | list[str]:
    """A model keeps labels as text. They become bools if all can, or else numbers if none is a code."""
    if set(labels) <= {"false", "true"}:
        return [label == "true" for label in labels]
    numbers = [as_number(label) for label in labels]
    return numbers if list(map(str, numbers)) == labels and None not in numbers else labels
