"""What each term of a formula adds to a row's sums. This restates `Encoder.add_terms`."""

from collections.abc import Iterator
from functools import reduce
from operator import mul
from typing import Any

import numpy as np
from numpy.typing import NDArray

from perceptron.data.formats.tables.splines import wave_count
from perceptron.data.specs import TableSpec
from perceptron.export.scoring.columns import Column, Columns
from perceptron.export.scoring.language import Key, Language, Value
from perceptron.export.scoring.names import FeatureNames, Levels
from perceptron.export.scoring.splines import starts_of_pieces, wave_polynomials
from perceptron.export.scoring.summands import Summands
from perceptron.models.model import Model

Keys = list[tuple[Key, ...]]
# By the powers of the term's number and of the place within a spline's piece. Each is [keys, sums].
Coefficients = dict[tuple[int, int], NDArray[Any]]


class Terms:
    def __init__(self, language: Language, model: Model) -> None:
        assert isinstance(model.input, TableSpec)
        self._language, self._spec = language, model.input
        names, columns = FeatureNames(model), Columns(language, model)
        self.offsets = columns.offsets()
        self._features = [list(names.of_term([self._spec.columns[at] for at in term])) for term in self._spec.terms]
        levels: dict[int, dict[str | None, None]] = {at: {} for term in self._spec.terms for at in term}
        for term, features in zip(self._spec.terms, self._features, strict=True):
            for place, position in enumerate(term):
                levels[position] |= dict.fromkeys(own[place] for _, own in features)
        self.columns = {position: columns.column(position, list(own)) for position, own in levels.items()}

    def sums(self, summands: Summands) -> Value:
        # The largest go first, since a language may have only so many quick tables.
        order = sorted(range(len(self._features)), key=lambda term: -len(self._features[term]))
        parts = [part for term in order for part in self.parts_of(term, summands)]
        return self._language.total(parts or [self._language.constant(np.zeros(summands.width))])

    def parts_of(self, term: int, summands: Summands) -> Iterator[Value]:
        """Yields values that add up to the term's share."""
        columns = [self.columns[position] for position in self._spec.terms[term]]
        keys, rows = _with_keys(self._features[term], columns)
        coefficients = {(power, 0): each[rows] for power, each in summands.by_power.items()}
        spline = next((place for place, column in enumerate(columns) if column.unscaled), None)
        if spline is not None:
            curve_keys, curves = self._curves(term, spline, summands)
            missing = {powers: coefficients.get(powers, np.zeros((len(keys), summands.width))) for powers in curves}
            keys, coefficients = keys + curve_keys, {at: np.vstack([missing[at], curves[at]]) for at in curves}
        is_used = reduce(np.logical_or, (each.any(axis=1) for each in coefficients.values()))
        if not is_used.any():
            return
        keys = [keys[at] for at in np.flatnonzero(is_used)]
        table = self._language.table([column.key for column in columns], keys)

        numbers = [column.scaled for column in columns if column.scaled]
        number, within_piece = reduce(mul, numbers) if numbers else None, None
        if spline is not None and (unscaled := columns[spline].unscaled):
            starts: dict[Key, float] = dict(enumerate(starts_of_pieces(self._knots(term, spline))))
            within_piece = unscaled - table(np.array([[starts.get(key[spline], 0.0)] for key in keys]))
        for (power, degree), each in (coefficients if number else _without_number(coefficients)).items():
            if each.any():
                factors = [(number, power), (within_piece, degree)]
                powers = [base if times == 1 else base ** float(times) for base, times in factors if base and times]
                yield reduce(mul, powers, table(each[is_used]))

    def _knots(self, term: int, place: int) -> list[float]:
        transform = self._spec.column_transforms()[self._spec.terms[term][place]]
        assert transform
        return transform.edges

    def _curves(self, term: int, place: int, summands: Summands) -> tuple[Keys, Coefficients]:
        """Adds up the waves. There is a curve for each level of the other columns, and a key for each piece of it."""
        columns = [self.columns[position] for position in self._spec.terms[term]]
        knots = self._knots(term, place)
        count = wave_count(len(knots))
        columns[place] = columns[place]._replace(keys={str(wave + 1): wave for wave in range(count)})
        wave_keys, rows = _with_keys(self._features[term], columns)
        if not rows:
            return [], {(power, 0): each[:0] for power, each in summands.by_power.items()}
        curves: dict[tuple[Key, ...], int] = {}
        owners = [curves.setdefault(key[:place] + key[place + 1 :], len(curves)) for key in wave_keys]
        coefficients = {}
        for power, each in summands.by_power.items():
            of_waves = np.zeros((len(curves), count, summands.width))
            of_waves[owners, [int(key[place]) for key in wave_keys]] = each[rows]
            for degree, polynomials in enumerate(wave_polynomials(knots, power).swapaxes(0, 1)):
                coefficients[power, degree] = (polynomials @ of_waves).reshape(-1, summands.width)
        pieces = range(len(knots) + 1)
        return [(*curve[:place], float(piece), *curve[place:]) for curve in curves for piece in pieces], coefficients


def _with_keys(features: list[tuple[int, Levels]], columns: list[Column]) -> tuple[Keys, list[int]]:
    """The keys and the rows of those features whose levels the columns can have."""
    keys, rows = [], []
    for row, levels in features:
        key = tuple(column.keys[level] for column, level in zip(columns, levels, strict=True) if level in column.keys)
        if len(key) == len(columns):
            keys.append(key)
            rows.append(row)
    return keys, rows


def _without_number(coefficients: Coefficients) -> Coefficients:
    """For a term without numeric columns, whose number is 1."""
    added: Coefficients = {}
    for (_, degree), each in coefficients.items():
        added[0, degree] = added[0, degree] + each if (0, degree) in added else each
    return added
