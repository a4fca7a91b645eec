"""Rows of an array as dense shards, with the survey that finds each cell's mean."""

from collections.abc import Iterable
from math import prod
from typing import Any

import numpy as np

from perceptron.core.errors import UserError
from perceptron.core.kernels.buffers import zeros
from perceptron.core.records import F32, F64, Record, replace
from perceptron.data.formats.arrays.kernels.arrays import survey_columns
from perceptron.data.shard import Shard
from perceptron.data.specs import LARGEST_VALUE, ArraySpec

_POLE = 90
_SINGLE_PRECISION_BITS = 24
_LEAST_EXPONENT = -900  # of a rounding unit, which must not underflow


class ArraySurvey(Record):
    rows: int
    double: bool  # whether the values need double precision
    # Of the values that are not missing.
    counts: F64  # [cells]
    sums: F64  # [cells]
    least: F32 | F64  # [cells]
    most: F32 | F64  # [cells]
    squares: F64 | None = None  # [cells]: the sum of the squared distances from the mean, if it was asked for


class Slab:
    """Consecutive rows of an array. `values` is [rows, cells], with NaN where a cell is missing."""

    def __init__(self, name: str, values: Any, first_row: int = 0) -> None:
        self.name = name  # of its file, for messages
        self.first_row = first_row
        precision = np.float32 if np.can_cast(values.dtype, np.float32) else np.float64
        if np.ma.isMaskedArray(values):
            values = np.ma.filled(values.astype(precision), np.nan)
        self.values = np.ascontiguousarray(values, precision).reshape(len(values), prod(values.shape[1:]))

    def survey(self, with_squares: bool = False) -> ArraySurvey:
        """It also refuses values that are too large."""
        values = self.values
        rows, cells = values.shape
        sums, counts = np.zeros(cells), np.full(cells, float(rows))
        least, most = np.full(cells, np.inf, values.dtype), np.full(cells, -np.inf, values.dtype)
        survey_columns(values, sums, least, most)
        if max(-least.min(), most.max()) > LARGEST_VALUE:
            row, cell = np.argwhere(np.abs(values) > LARGEST_VALUE)[0]
            raise UserError(
                f"{self.name}: row {self.first_row + row} (from 0) has the value {values[row, cell]:g}; the limit is "
                f"{LARGEST_VALUE:g} either side of 0, and a missing cell must be NaN or a declared fill value"
            )
        has_gaps = np.isnan(sums)
        if has_gaps.any():
            present = ~np.isnan(values[:, has_gaps])
            sums[has_gaps] = values[:, has_gaps].sum(axis=0, dtype=float, where=present)
            counts[has_gaps] = present.sum(axis=0)
        double = bool(values.dtype == np.float64)
        squares = np.nansum(np.square(values - sums / np.maximum(counts, 1)), axis=0).data if with_squares else None
        return ArraySurvey(
            rows=rows,
            double=double,
            counts=counts.data,
            sums=sums.data,
            least=least.data,
            most=most.data,
            squares=squares,
        )


def pooled(surveys: Iterable[ArraySurvey], cells: int) -> ArraySurvey:
    rows, double = 0, False
    counts, sums = np.zeros(cells), np.zeros(cells)
    least, most = np.full(cells, np.inf), np.full(cells, -np.inf)
    squares = None
    for survey in surveys:
        if survey.squares is not None:  # by the rule of Chan, Golub and LeVeque
            more = np.asarray(survey.counts)
            between = np.asarray(survey.sums) / np.maximum(more, 1) - sums / np.maximum(counts, 1)
            gained = survey.squares + between**2 * counts * more / np.maximum(counts + more, 1)
            squares = (gained if squares is None else gained + squares).data
        rows += survey.rows
        double |= survey.double
        counts += np.asarray(survey.counts)
        sums += np.asarray(survey.sums)
        np.minimum(least, survey.least, out=least)
        np.maximum(most, survey.most, out=most)
    return ArraySurvey(
        rows=rows, double=double, counts=counts.data, sums=sums.data, least=least.data, most=most.data, squares=squares
    )


def completed_array_spec(spec: ArraySpec, surveys: Iterable[ArraySurvey]) -> ArraySpec:
    total = pooled(surveys, spec.cell_count)
    counts, sums, least, most = map(np.asarray, (total.counts, total.sums, total.least, total.most))
    if not counts.any():
        raise UserError(f"the array has {'only missing cells' if total.rows else 'no rows'} to train on")
    # Means are rounded, so that the order of the sums, and with it the number of shards, leaves no trace.
    _, exponent_of_range = np.frexp(np.maximum(most - least, 0))
    unit = np.ldexp(1.0, np.maximum(exponent_of_range - _SINGLE_PRECISION_BITS, _LEAST_EXPONENT))
    rounded = np.round(sums / np.maximum(counts, 1) / unit) * unit
    means = np.where(least < most, rounded, least).astype(np.float64 if total.double else np.float32)
    known = [mean if count else None for mean, count in zip(means.tolist(), counts.tolist(), strict=True)]
    spec = replace(spec, double=total.double, means=known)
    if not (spec.area_weights or spec.standardised):
        return spec
    factors = area_factors(spec, "the array") if spec.area_weights else np.ones(spec.cell_count)
    if total.squares is not None:
        fractions, exponents = np.frexp(np.sqrt(total.squares / np.maximum(counts, 1)))
        deviations = np.ldexp(fractions.astype(np.float32).astype(float), exponents)  # rounded, as the means are
        factors /= np.where((least < most) & (deviations > 0), deviations, 1)
    return replace(spec, factors=factors[counts > 0].tolist())


def area_factors(spec: ArraySpec, file: str) -> np.ndarray:
    """[cells]: the root of the cosine of the latitude, so that a cell's square counts in proportion to its area."""
    for place, axis in enumerate(spec.axes or []):
        if axis.is_latitude and axis.coordinates and max(map(abs, axis.coordinates)) <= _POLE:
            roots = np.sqrt(np.cos(np.radians(axis.coordinates)))  # at a pole it is tiny, but not 0
            return np.broadcast_to(roots.reshape(-1, *[1] * (len(spec.shape) - place - 1)), spec.shape).flatten()
    raise UserError(f"{file}: --area-weights needs a netCDF field with a dimension of latitudes, in degrees north")


def dense_shard(values: np.ndarray, weights: np.ndarray | None = None) -> Shard:
    """Makes a shard of [rows, columns], which are not copied if they are in C order."""
    rows, columns = values.shape
    return Shard(
        example_count=rows,
        feature_count=columns,
        dense=values.reshape(-1).data,
        weights=None if weights is None else np.ascontiguousarray(weights, float).data,
        total_weight=float(rows if weights is None else weights.sum()),
        keys=np.arange(columns, dtype=np.uint64).data,
        counts=np.full(columns, rows, np.float32).data,
        # It has no names, no labels and no sparse matrix.
        names=zeros("B", 0),
        name_ends=zeros("Q", columns),
        fields=zeros("I", columns),
        unlabelled=0,
        label_names=[],
        label_counts=[],
        labels=zeros("I", 0),
        ids=zeros("I", 0),
        offsets=zeros("I", 0),
        features=zeros("I", 0),
    )
