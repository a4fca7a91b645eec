"""Arrays of numbers, from .npy, netCDF or memory. The first dimension counts rows, and the others are flattened."""

import re
import tempfile
from collections.abc import Iterable, Iterator
from math import prod

import numpy as np

from perceptron.core.errors import UserError
from perceptron.core.records import replace
from perceptron.core.threads import Map
from perceptron.data.description import FORMULA, Description, LearnerNeeds
from perceptron.data.formats.arrays.files import chunk_rows, opened, variable_name
from perceptron.data.formats.arrays.netcdf_fields import (
    check_layout,
    check_quantity,
    check_valid_range,
    described,
    orders_for,
    read_rows,
)
from perceptron.data.formats.arrays.shards import (
    ArraySurvey,
    Slab,
    area_factors,
    completed_array_spec,
    dense_shard,
    pooled,
)
from perceptron.data.formats.reader import InPlaceReader, Surveyor, refuse_other_value
from perceptron.data.io.dialects import ArrayDialect
from perceptron.data.io.sources import BLOCK_BYTES, Source
from perceptron.data.schema import Vocabulary
from perceptron.data.shard import Shard
from perceptron.data.specs import MOST_ARRAY_CELLS, STANDARDISED, ArraySpec

_MOST_VALUES_READ = 1 << 25
_IN_MEMORY = "the array"


class ArrayReader(InPlaceReader[ArraySpec, ArrayDialect, Slab], Surveyor[ArraySpec, Slab, ArraySurvey]):
    options = (FORMULA,)
    survey_type = ArraySurvey

    def __init__(self, spec: ArraySpec, model: Vocabulary | None = None) -> None:
        super().__init__(spec, model)
        means = np.array(spec.means or [], float)
        self.column_cells = np.flatnonzero(~np.isnan(means))  # [columns]: where each is in a flattened row
        self.column_means = means[self.column_cells]
        self._factors = None if spec.factors is None else np.array(spec.factors)

    @classmethod
    def new_spec(cls, source: Source, description: Description, needs: LearnerNeeds) -> ArraySpec:
        if needs.supervised:
            raise UserError(f"{source.name}: an array has no labels; set TYPE (--type) to kmeans, fuzzy or pca")
        spec = _spec_of(source, description.formula)
        if source.binary_format == "netcdf" and needs.learns:
            with opened(source, spec.variable) as variable:
                check_layout(variable, source.name)
        if needs.area_weights:
            area_factors(spec, source.name)  # which refuses a field that has none
        return replace(
            spec, area_weights=needs.area_weights or None, standardised=needs.numbers == STANDARDISED or None
        )

    def summary(self) -> str:
        spec = self.spec
        sizes = " x ".join(map(str, spec.shape or [1]))
        if not spec.axes:
            return f"array, rows of {sizes}"
        return f"netcdf, {spec.variable} in rows of {sizes} ({', '.join(axis.name for axis in spec.axes)})"

    def continued_spec(self, source: Source, description: Description) -> ArraySpec:
        if description.formula:
            given = _spec_of(source, description.formula)
            if (given.variable, given.shape) != (self.spec.variable, self.spec.shape):
                raise refuse_other_value(FORMULA)
        return self.spec

    def dialect(self, source: Source, need_labels: bool) -> ArrayDialect:
        with opened(source, self.spec.variable) as array:
            self._check_shape(source.name, array.shape[1:])
            if source.binary_format != "netcdf":
                return ArrayDialect(rows=array.shape[0], orders=[])
            check_quantity(self.spec, array, source.name)
            check_valid_range(array, source.name)
            return ArrayDialect(rows=array.shape[0], orders=orders_for(self.spec, array, source.name))

    def _check_shape(self, name: str, row_shape: tuple[int, ...]) -> None:
        """Either side may be flat, but two grids must be the same."""
        theirs = [size for size in row_shape if size != 1]
        ours = [size for size in self.spec.shape if size != 1]
        are_grids = len(theirs) > 1 and len(ours) > 1
        if prod(theirs) != prod(ours) or (are_grids and theirs != ours):
            raise UserError(f"{name}: expected rows of shape {tuple(self.spec.shape)}, and found {row_shape}")

    def blocks(self, source: Source, dialect: ArrayDialect, block_bytes: int) -> Iterator[Slab]:
        return self._slabs(source, dialect, 0, dialect.rows, block_bytes)

    def blocks_of_shard(
        self, sources: list[Source], dialects: list[ArrayDialect], shard: int, shard_count: int
    ) -> Iterator[Slab]:
        wanted = _rows_of_shard(sum(dialect.rows for dialect in dialects), shard - 1, shard_count)
        rows_before = 0
        for source, dialect in zip(sources, dialects, strict=True):
            start = max(wanted.start - rows_before, 0)
            stop = min(wanted.stop - rows_before, dialect.rows)
            if start < stop:
                yield from self._slabs(source, dialect, start, stop, BLOCK_BYTES)
            rows_before += dialect.rows

    def _slabs(self, source: Source, dialect: ArrayDialect, start: int, stop: int, block_bytes: int) -> Iterator[Slab]:
        cells = self.spec.cell_count
        with opened(source, self.spec.variable) as array:
            # A slab is whole chunks of the file, where they fit, so that each is decompressed once.
            rows_a_chunk = chunk_rows(array)
            chunks_a_slab = max(1, block_bytes // (4 * cells * rows_a_chunk))
            rows_a_slab = max(1, min(rows_a_chunk * chunks_a_slab, _MOST_VALUES_READ // cells))
            while start < stop:
                end = min(stop, (start // rows_a_slab + 1) * rows_a_slab)
                values = read_rows(array, slice(start, end)) if source.binary_format == "netcdf" else array[start:end]
                for dimension, order in enumerate(dialect.orders, 1):
                    if order is not None:
                        values = values.take(order, axis=dimension)
                yield Slab(source.name, values, start)
                start = end

    def survey(self, blocks: Iterable[Slab]) -> ArraySurvey:
        return pooled((slab.survey(bool(self.spec.standardised)) for slab in blocks), self.spec.cell_count)

    def completed_spec(self, surveys: Iterable[ArraySurvey]) -> ArraySpec:
        return completed_array_spec(self.spec, surveys)

    def column_names(self) -> list[str]:
        """Such as `7`, or `sst[3,12]`."""
        indices = np.transpose(np.unravel_index(self.column_cells, self.spec.shape or [1])).tolist()
        if len(self.spec.shape) < 2 and not self.spec.variable:
            return [str(index) for (index,) in indices]
        return [f"{self.spec.variable or ''}[{','.join(map(str, index))}]" for index in indices]

    def columns_of(self, slab: Slab) -> np.ndarray:
        """[rows, columns], with the mean for each missing value, and times any factors."""
        values = slab.values.astype(float, copy=False) if self.spec.double else slab.values
        if len(self.column_cells) < values.shape[1]:
            values = values.take(self.column_cells, axis=1)
        counts = np.asarray(slab.survey().counts)[self.column_cells]
        if (counts < len(values)).any():
            values = np.where(np.isnan(values), self.column_means.astype(values.dtype), values)
        return values if self._factors is None else (values * self._factors).astype(values.dtype)

    def prepare(self, blocks: Iterable[Slab], training: bool = True) -> Shard:
        parts = map(self.columns_of, blocks)
        if not training:
            return dense_shard(np.concatenate(list(parts)))
        precision = np.float64 if self.spec.double else np.float32
        with tempfile.TemporaryFile() as file:  # so that a shard may be larger than memory
            file.writelines(part.astype(precision, copy=False).data for part in parts)
            file.flush()
            values = np.memmap(file, precision, "r") if file.tell() else np.zeros(0, precision)
        return dense_shard(values.reshape(-1, len(self.column_cells)))

    def shard_to_predict(self, values: np.ndarray) -> Shard:
        """Makes a shard of an array in memory."""
        self._check_shape(_IN_MEMORY, values.shape[1:])
        return dense_shard(self.columns_of(Slab(_IN_MEMORY, values)))


def array_shards(
    values: np.ndarray, shard_count: int, parallel_map: Map = map, standardised: bool = False
) -> tuple[ArraySpec, list[Shard]]:
    """An array in memory as the spec and the shards for training.

    The shards are views of it if it is float32 or float64, in C order, and has no missing cell.
    """
    row_ranges = [_rows_of_shard(len(values), shard, shard_count) for shard in range(shard_count)]
    slabs = [Slab(_IN_MEMORY, values[rows.start : rows.stop], rows.start) for rows in row_ranges]
    surveys: list[ArraySurvey] = list(parallel_map(Slab.survey, slabs))
    spec = ArraySpec(
        format="array", supervised=False, variable=None, shape=list(values.shape[1:]), standardised=standardised or None
    )
    reader = ArrayReader(completed_array_spec(spec, surveys))
    shards = []
    for slab, survey in zip(slabs, surveys, strict=True):
        has_no_gaps = survey.rows > 0 and min(survey.counts) == survey.rows
        shards.append(dense_shard(slab.values if has_no_gaps else reader.columns_of(slab)))
    return reader.spec, shards


def _rows_of_shard(row_count: int, shard_from_zero: int, shard_count: int) -> range:
    return range(row_count * shard_from_zero // shard_count, row_count * (shard_from_zero + 1) // shard_count)


def _spec_of(source: Source, formula: str | None) -> ArraySpec:
    with opened(source, _variable_in(formula, source)) as array:
        spec = ArraySpec(format="array", supervised=False, variable=variable_name(array), shape=list(array.shape[1:]))
        if (cells := spec.cell_count) > MOST_ARRAY_CELLS:
            raise UserError(f"{source.name}: a row has {cells:,} cells, and the limit is {MOST_ARRAY_CELLS:,}")
        return described(spec, array) if source.binary_format == "netcdf" else spec


def _variable_in(formula: str | None, source: Source) -> str | None:
    if not formula or formula.split() == ["~", "."]:
        return None
    if source.binary_format == "npy":
        raise UserError(f"{source.name}: a .npy file has one array, so FORMULA (--formula) does not apply")
    found = re.fullmatch(r"\s*~\s*(?:`(?P<quoted>.+)`|(?P<plain>[^\s+`]+))\s*", formula)
    if not found:
        raise UserError(f"FORMULA (--formula) {formula!r}: for netCDF, name one variable, as in '~ sst'")
    return found["quoted"] or found["plain"]
