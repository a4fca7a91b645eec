"""A table model's weights, recast as R would have fitted them: in the columns' own units, against reference levels.

The model has a weight for every level, and its numbers are standardised. A coefficient says how the score changes
between two rows, such as one at a level and one at the reference. So it is a linear combination of the weights.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import combinations, product
from math import prod
from typing import NamedTuple

from perceptron.data.labels import in_label_order
from perceptron.data.specs import TableSpec

_MISSING = "NA"

Level = str | None  # None stands for the number of a numeric column
Cell = tuple[int, Level]  # a column, and its level
Feature = frozenset[Cell]
Values = dict[Level, float]  # what a column gives the features of each level


class Contrast(NamedTuple):
    name: str
    reference: str  # the levels that it is measured from
    shares: dict[str, float]  # of the weights of some features, by name


def contrasts_of(spec: TableSpec, names: Iterable[str], has_every_level: bool) -> list[Contrast]:
    """The intercept's is first, without the weight of the bias. Without `has_every_level`, there are no references."""
    name_of = dict(_features(spec, names))
    levels: dict[int, set[str]] = {}
    for feature in name_of:
        for column, level in feature:
            levels.setdefault(column, set()).update([level] if level is not None else [])
    columns = {number: _Column(spec, number, each, has_every_level) for number, each in levels.items()}

    wanted: set[Feature] = {frozenset()}
    for feature in name_of:
        cells = [(column, level) for column, level in feature if columns[column].has_coefficient(level)]
        wanted.update(frozenset(part) for size in range(len(cells)) for part in combinations(cells, size + 1))
    terms_with: dict[int, list[list[int]]] = {}
    for term in spec.terms:
        for column in term:
            terms_with.setdefault(column, []).append(term)

    def contrast(cells: list[Cell]) -> Contrast:
        chosen, shares = dict(cells), dict[str, float]()
        for term in terms_with[cells[0][0]] if cells else spec.terms:
            if not chosen.keys() <= set(term) <= columns.keys():
                continue
            values = [columns[each].change_to(chosen[each]) if each in chosen else columns[each].base for each in term]
            for picked in product(*(each.items() for each in values)):
                if name := name_of.get(frozenset(zip(term, (level for level, _ in picked), strict=True))):
                    shares[name] = prod(value for _, value in picked)
        references = [
            columns[column].name_at(columns[column].reference) for column in chosen if columns[column].reference
        ]
        name = ":".join(columns[column].name_at(level) for column, level in cells)
        return Contrast(name or "(Intercept)", ":".join(references), shares)

    def in_order(cells: list[Cell]) -> tuple[int, list[int], list[int]]:
        return len(cells), [column for column, _ in cells], [columns[column].ranks[level] for column, level in cells]

    return list(map(contrast, sorted((sorted(cells) for cells in wanted), key=in_order)))


class _Column:
    def __init__(self, spec: TableSpec, number: int, levels: set[str], has_every_level: bool) -> None:
        assert spec.scaling is not None
        self.name, self.scaling = spec.columns[number], spec.scaling[number]
        transform = spec.column_transforms()[number]
        use = transform.use if transform else None
        ordered = transform.bin_names() if transform and use == "cut" else []
        ordered = [level for level in ordered if level in levels] + in_label_order(levels - {*ordered, _MISSING})
        self.ranks = {level: rank for rank, level in enumerate([None, *ordered, _MISSING])}
        self.reference = None
        self.base: Values = {}  # at the reference level, or where the number is 0
        if self.scaling:
            self.base = {None: -self.scaling[0] / self.scaling[1]}
        elif has_every_level and use != "text":
            self.reference = ordered[0] if ordered else _MISSING
            self.base = {self.reference: 1.0}

    def has_coefficient(self, level: Level) -> bool:
        return level is None or level != self.reference

    def change_to(self, level: Level) -> Values:
        """From the base to this level, or by one unit."""
        if self.scaling and level is None:
            return {None: 1 / self.scaling[1]}
        return {level: 1.0} | {other: -value for other, value in self.base.items()}

    def name_at(self, level: Level) -> str:
        return self.name if level is None else f"{self.name}={level}"


def _features(spec: TableSpec, names: Iterable[str]) -> Iterator[tuple[Feature, str]]:
    """Reads back names such as `origin=EWR:distance`."""
    assert spec.scaling is not None
    patterns: dict[str, list[tuple[list[int], re.Pattern[str]]]] = {}
    for term in sorted(spec.terms, key=len, reverse=True):  # a level may hold a colon, so crosses are tried first
        parts = [
            re.escape(spec.columns[column]) + (f"(?:=({_MISSING}))?" if spec.scaling[column] else "=(.*?)")
            for column in term
        ]
        patterns.setdefault(_start_of(spec.columns[term[0]]), []).append((term, re.compile(":".join(parts), re.S)))
    for name in names:
        for term, pattern in patterns.get(_start_of(name), []):
            if found := pattern.fullmatch(name):
                yield frozenset(zip(term, found.groups(), strict=True)), name
                break


def _start_of(name: str) -> str:
    return re.split("[=:]", name, maxsplit=1)[0]
