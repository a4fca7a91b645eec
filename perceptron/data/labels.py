"""Labels are text. Those that look like numbers get one spelling, and are ordered by size."""

from __future__ import annotations

from collections.abc import Iterable

from perceptron.core.errors import UserError

MOST_LABELS = 4096
NOT_CLASSES = "a label is a class, so check that it is not a quantity, an id or the wrong column"
# Past these, labels look like a quantity, and like ids unless each has two examples on average.
_MOST_FRACTIONS = 100
_MOST_RARE_LABELS = 1000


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


def shortest_form(label: str) -> str:
    """One spelling for `+1`, `1` and `1.0`."""
    number = as_number(label)
    return label if number is None or abs(number) == float("inf") else str(number)


def in_label_order(labels: Iterable[str]) -> list[str]:
    """Numbers by size, then words. Of two labels, the second is the positive one."""
    return sorted(labels, key=lambda label: (as_number(label) is None, as_number(label) or 0, label))


def check_are_classes(labels: list[str], example_count: int, sequences: bool) -> None:
    fractions = 0 if sequences else sum(isinstance(as_number(label), float) for label in labels)
    look_like_ids = len(labels) > _MOST_RARE_LABELS and 2 * len(labels) > example_count
    if len(labels) > MOST_LABELS or fractions > _MOST_FRACTIONS or look_like_ids:
        raise UserError(f"{len(labels):,} different labels in {example_count:,} examples; {NOT_CLASSES}")
