"""A table model's weights, recast as R would have fitted them: in the columns' own units, against reference levels.

The model has a weight for every level, and its numbers are scaled. A coefficient says how the score changes between
two rows, such as one at a level and one at the reference. So it is a linear combination of the weights.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import combinations, product
from math import prod
from typing import NamedTuple

from perceptron.data.labels import in_label_order
from perceptron.data.specs import EXPANDING, TableSpec

INTERCEPT_NAME = "(Intercept)"
_MISSING = "NA"
_UNSEEN = "(unseen)"
_MOST_COMBINATIONS = 100_000  # of the levels in a cross. Beyond it, only those that training saw are listed

Level = str | None  # None stands for the number of a numeric column
Cell = tuple[int, Level]  # a column, and its level
Feature = frozenset[Cell]
Values = dict[Level, float]  # what a column gives the features of each level


class Contrast(NamedTuple):
    name: str
    reference: str  # the levels that it is measured from
    shares: dict[str, float]  # of the weights of some features, by name
    is_unseen: bool = False  # whether it is for the levels that training never saw


class _Coding(NamedTuple):
    """Some coefficients: one for each combination of the levels of these columns."""

    changed: frozenset[int]  # measured from the reference level, or from 0
    held: frozenset[int] = frozenset()  # categories that have a coefficient for every level

    @property
    def columns(self) -> list[int]:
        return sorted(self.changed | self.held)


def contrasts_of(spec: TableSpec, names: Iterable[str], has_intercept: bool, has_every_level: bool) -> list[Contrast]:
    """Any intercept's is first, without the weight of the bias. Without `has_every_level`, there are no references."""
    name_of = dict(_features(spec, names))
    levels: dict[int, set[Level]] = {}
    features_of: dict[frozenset[int], list[dict[int, Level]]] = {}  # by term
    for feature in map(dict, name_of):
        features_of.setdefault(frozenset(feature), []).append(feature)
        for column, level in feature.items():
            levels.setdefault(column, set()).add(level)
    columns = {number: _Column(spec, number, each, has_every_level) for number, each in levels.items()}
    terms = [term for term in map(frozenset, spec.terms) if term in features_of]
    terms_with: dict[int, list[frozenset[int]]] = {}
    for term in terms:
        for column in term:
            terms_with.setdefault(column, []).append(term)

    def contrasts(coding: _Coding) -> Iterator[Contrast]:
        own = [term for term in terms_with[min(coding.changed)] if coding.changed <= term] if coding.changed else terms
        listed = [columns[column].listed(column in coding.held) for column in coding.columns]
        rows: Iterable[tuple[Level, ...]] = product(*listed)
        if len(listed) > 1 and prod(map(len, listed)) > _MOST_COMBINATIONS:
            features = (feature for term in own if coding.held <= term for feature in features_of[term])
            rows = _in_order({tuple(feature[column] for column in coding.columns) for feature in features}, listed)
        references = [columns[column].reference_name() for column in sorted(coding.changed)]
        for row in rows:
            chosen = dict(zip(coding.columns, row, strict=True))
            values = {column: columns[column].values(level, column in coding.held) for column, level in chosen.items()}
            shares = {
                name: prod(value for _, value in picked)
                for term in own
                for picked in product(*(values.get(column, columns[column].base).items() for column in term))
                if (name := name_of.get(frozenset(zip(term, (level for level, _ in picked), strict=True))))
            }
            if shares or len(row) < 2:
                name = ":".join(columns[column].name_at(level) for column, level in chosen.items()) or INTERCEPT_NAME
                is_unseen = any(level == columns[column].unseen for column, level in chosen.items())
                yield Contrast(name, ":".join(filter(None, references)), shares, is_unseen)

    codings = _codings([frozenset(), *terms] if has_intercept else terms, columns)
    in_order = sorted(codings, key=lambda coding: (len(coding.columns), coding.columns))
    return [contrast for coding in in_order for contrast in contrasts(coding)]


class _Column:
    def __init__(self, spec: TableSpec, number: int, levels: set[Level], has_every_level: bool) -> None:
        assert spec.scaling is not None
        self.name, self.scaling = spec.columns[number], spec.scaling[number]
        transform = spec.column_transforms()[number]
        use = transform.use if transform else None
        bins = transform.bin_names() if transform and use == "cut" else []
        others = in_label_order({level for level in levels if level is not None} - {*bins, _MISSING})
        self.levels: list[Level] = [level for level in [None, *bins, *others, _MISSING] if level in levels]
        self.unseen = _UNSEEN
        while self.unseen in levels:
            self.unseen = f"({self.unseen})"
        self.has_reference = not self.scaling and has_every_level and use not in EXPANDING
        self.is_centred = bool(self.scaling and self.scaling[0])
        self.base: Values = {}  # at the reference level, or where the number is 0
        if self.scaling and self.is_centred:
            self.base = {None: -self.scaling[0] / self.scaling[1]}
        elif self.has_reference:
            self.base = {self.levels[0]: 1.0}

    def listed(self, is_held: bool) -> list[Level]:
        """The levels that have coefficients."""
        return [*self.levels[0 if is_held else 1 :], self.unseen] if self.has_reference else self.levels

    def values(self, level: Level, is_held: bool) -> Values:
        """Returns the values at this level; or their change from the base to it, or by one unit."""
        if self.scaling and level is None:
            return {None: 1 / self.scaling[1]}
        return {level: 1.0} | ({} if is_held else {other: -value for other, value in self.base.items()})

    def name_at(self, level: Level) -> str:
        return self.name if level is None else f"{self.name}={level}"

    def reference_name(self) -> str | None:
        return self.name_at(self.levels[0]) if self.has_reference else None


def _codings(terms: list[frozenset[int]], columns: dict[int, _Column]) -> Iterator[_Coding]:
    """Each term has the coefficients that smaller terms leave to it. So in `y ~ a:x`, every level of a has a slope."""
    categories = {number for number, column in columns.items() if column.has_reference}
    centred = {number for number, column in columns.items() if column.is_centred}
    terms = sorted(terms, key=len)
    # A centred number brings the rest of its term with it. Before format version 3, the formula might lack that.
    implied = [term - dropped for term in terms for dropped in _subsets(term & centred)]
    covered: set[frozenset[int]] = set()
    for term in dict.fromkeys(terms + sorted(implied, key=len)):
        parts = [term - categories | kept for kept in _subsets(term & categories)]
        codings = [_Coding(part) for part in parts if part not in covered]
        covered.update(parts)
        yield from _merged(codings)


def _merged(codings: list[_Coding]) -> list[_Coding]:
    """A coefficient at a category's reference level, and those of the changes from it, make one for each level."""
    for short, long in combinations(codings, 2):
        if short.held == long.held and short.changed < long.changed and len(long.changed - short.changed) == 1:
            both = _Coding(short.changed, long.held | long.changed - short.changed)
            return _merged([both if coding == long else coding for coding in codings if coding != short])
    return codings


def _subsets(columns: Collection[int]) -> list[frozenset[int]]:
    """The smallest first."""
    return [frozenset(part) for size in range(len(columns) + 1) for part in combinations(sorted(columns), size)]


def _in_order(rows: set[tuple[Level, ...]], listed: list[list[Level]]) -> list[tuple[Level, ...]]:
    """Orders the rows that have only listed levels."""
    ranks = [{level: rank for rank, level in enumerate(levels)} for levels in listed]
    ranked = {tuple(rank.get(level, -1) for rank, level in zip(ranks, row, strict=True)): row for row in rows}
    return [ranked[key] for key in sorted(ranked) if -1 not in key]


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
