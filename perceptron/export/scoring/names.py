"""Finds the features of a term by their names, such as `origin=EWR:distance`.

A level may itself hold `:` and `=`, so a name can have several readings, in one term or in several. The reader gives a
row the feature under any of them, and so all are kept.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence

from perceptron.data.keys import BIAS_NAME, RENAMED_BIAS
from perceptron.models.model import Model

Levels = tuple[str | None, ...]  # one for each column of a term; None where the name has just the column's


class FeatureNames:
    def __init__(self, model: Model) -> None:
        names = model.feature_names(range(len(model.keys)))
        self._rows = {name: row for row, name in enumerate(names) if name != BIAS_NAME}
        if model.input.renames_bias and RENAMED_BIAS in self._rows:
            self._rows[BIAS_NAME] = self._rows.pop(RENAMED_BIAS)
        self._in_order = sorted(self._rows)

    def of_term(self, columns: Sequence[str]) -> Iterator[tuple[int, Levels]]:
        """Yields rows of the model, each with a reading of its name."""
        # These characters come just before and after : and =, one of which follows a column's name.
        first, end = (bisect_left(self._in_order, columns[0] + sign) for sign in "9>")
        alone = [columns[0]] if columns[0] in self._rows else []
        for name in (*alone, *self._in_order[first:end]):
            for levels in _readings(name, columns):
                yield self._rows[name], levels


def _readings(name: str, columns: Sequence[str]) -> Iterator[Levels]:
    if not name.startswith(columns[0]):
        return
    rest, later = name.removeprefix(columns[0]), columns[1:]
    for end in _places_of(f":{later[0]}", rest) if later else [len(rest)]:
        if end == 0 or rest.startswith("="):
            level = rest[1:end] if end else None
            for others in _readings(rest[end + 1 :], later) if later else [()]:
                yield level, *others


def _places_of(part: str, text: str) -> Iterator[int]:
    place = -1
    while (place := text.find(part, place + 1)) >= 0:
        yield place
