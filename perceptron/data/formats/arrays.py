"""Arrays of numbers, from .npy, netCDF or memory. The first dimension counts rows, and the others are flattened.

Their shards are dense: in place of the sparse matrix that `dataset.py` describes, `dense` is [examples, columns].
A column's key is its number.
"""

from __future__ import annotations

import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from perceptron.core.errors import UserError
from perceptron.core.store import Bundle, Meta
from perceptron.data.formats.array_files import chunk_rows, opened, variable_name
from perceptron.data.formats.blocks import Block
from perceptron.data.formats.reader import Reader
from perceptron.data.formats.sources import CHUNK_BYTES, Source
from perceptron.data.kernels.arrays import survey_columns

# Squares and their sums must stay finite in single precision.
_LARGEST_VALUE = 1e15
_MOST_CELLS = 10_000_000  # their means must fit a file's header
_MOST_VALUES_READ = 1 << 25


class Slab(Block):
    """Rows as [rows, cells], with NaN where a cell is missing. `first_line` counts rows, from 0."""

    def __init__(self, name: str, values: Any, first_line: int = 0) -> None:
        self.name, self.first_line = name, first_line
        precision = np.float32 if np.can_cast(values.dtype, np.float32) else np.float64
        if np.ma.isMaskedArray(values):
            values = np.ma.filled(values.astype(precision), np.nan)
        self.values = np.ascontiguousarray(values, precision).reshape(len(values), prod(values.shape[1:]))

    def survey(self) -> Bundle:
        values, width = self.values, self.values.shape[1]
        sums, counts = np.zeros(width), np.full(width, float(len(values)))
        least, most = np.full(width, np.inf, values.dtype), np.full(width, -np.inf, values.dtype)
        survey_columns(values, sums, least, most)
        if max(-least.min(), most.max()) > _LARGEST_VALUE:
            row, cell = np.argwhere(np.abs(values) > _LARGEST_VALUE)[0]
            raise UserError(
                f"{self.name}: row {self.first_line + row} (from 0) has the value {values[row, cell]:g}; the limit is "
                f"{_LARGEST_VALUE:g} either side of 0, and a missing cell must be NaN or a declared fill value"
            )
        if (gaps := np.isnan(sums)).any():
            present = ~np.isnan(values[:, gaps])
            sums[gaps], counts[gaps] = values[:, gaps].sum(axis=0, dtype=float, where=present), present.sum(axis=0)
        meta = {"rows": len(values), "double": values.dtype == np.float64}
        return Bundle(meta, {"sums": sums, "counts": counts, "least": least, "most": most})


class Array(Reader):
    """The spec has the netCDF `variable` and the `shape` of a row.

    Once surveyed, it has whether values need `double` precision, and each cell's mean, which stands in where the cell
    is missing. A cell that is always missing has None among the `means`, and is not a column.
    """

    settings = ("formula",)
    dense = True

    @classmethod
    def describe(cls, source: Source, settings: Meta) -> Meta:
        if settings["supervised"]:
            raise UserError(f"{source.name}: an array has no labels; set TYPE (--type) to kmeans, fuzzy or pca")
        variable = None
        if (formula := settings.get("formula")) and formula.split() != ["~", "."]:
            if source.binary_format == "npy":
                raise UserError(f"{source.name}: a .npy file has one array, so FORMULA (--formula) does not apply")
            if not (found := re.fullmatch(r"\s*~\s*(?:`(.+)`|([^\s+`]+))\s*", formula)):
                raise UserError(f"FORMULA (--formula) {formula!r}: for netCDF, name one variable, as in '~ sst'")
            variable = found[1] or found[2]
        with opened(source, variable) as array:
            if (cells := prod(array.shape[1:])) > _MOST_CELLS:
                raise UserError(f"{source.name}: a row has {cells:,} cells, and the limit is {_MOST_CELLS:,}")
            return {"variable": variable_name(array), "shape": [*array.shape[1:]]}

    def continued(self, source: Source, settings: Meta) -> Reader:
        if settings.get("formula") and self.describe(source, settings | self.spec).items() - self.spec.items():
            raise UserError("the model to continue from has another FORMULA; leave it unset")
        return self

    def dialect(self, source: Source, need_labels: bool) -> Meta:
        with opened(source, self.spec["variable"]) as array:
            self._check_shape(source.name, array.shape)
            return {"rows": array.shape[0]}

    def _check_shape(self, name: str, shape: tuple[int, ...]) -> None:
        """Either side may be flat, but two grids must be the same."""
        theirs, ours = ([size for size in each if size != 1] for each in (shape[1:], self.spec["shape"]))
        if prod(theirs) != prod(ours) or (theirs != ours and min(len(theirs), len(ours)) > 1):
            raise UserError(f"{name}: expected rows of shape {(*self.spec['shape'],)}, and found {shape[1:]}")

    def blocks(self, source: Source, dialect: Meta, chunk_bytes: int) -> Iterator[Block]:
        return self._slabs(source, 0, dialect["rows"], chunk_bytes)

    def share(self, sources: list[Source], dialects: list[Meta], number: int, shards: int) -> Iterator[Block]:
        rows = sum(dialect["rows"] for dialect in dialects)
        start, stop = rows * (number - 1) // shards, rows * number // shards
        for source, dialect in zip(sources, dialects, strict=True):
            if own := range(dialect["rows"])[max(start, 0) : max(stop, 0)]:
                yield from self._slabs(source, own.start, own.stop, CHUNK_BYTES)
            start, stop = start - dialect["rows"], stop - dialect["rows"]

    def _slabs(self, source: Source, start: int, stop: int, chunk_bytes: int) -> Iterator[Slab]:
        width = prod(self.spec["shape"])
        with opened(source, self.spec["variable"]) as array:
            chunk = chunk_rows(array)  # whole chunks, where they fit, so that each is unpacked once
            step = max(1, min(chunk * max(1, chunk_bytes // (4 * width * chunk)), _MOST_VALUES_READ // width))
            while start < stop:
                end = min(stop, start - start % step + step)
                yield Slab(source.name, array[start:end], start)
                start = end

    @property
    def needs_survey(self) -> bool:
        return "means" not in self.spec

    def survey(self, blocks: Iterable[Block]) -> Bundle:
        return self._pooled(slab.survey() for slab in _as_slabs(blocks))

    def _pooled(self, surveys: Iterable[Bundle]) -> Bundle:
        width, rows, double = prod(self.spec["shape"]), 0, False
        ways = {"sums": (np.add, 0.0), "counts": (np.add, 0.0), "least": (np.minimum, np.inf)}
        ways["most"] = np.maximum, -np.inf
        total = {name: np.full(width, nothing) for name, (_, nothing) in ways.items()}
        for survey in surveys:
            rows, double = rows + survey.meta["rows"], double or survey.meta["double"]
            for name, (pool, _) in ways.items():
                pool(total[name], survey[name], out=total[name])
        return Bundle({"rows": rows, "double": double}, total)

    def surveyed(self, surveys: Iterable[Bundle]) -> Array:
        total = self._pooled(surveys)
        sums, counts, least, most = (np.asarray(total[name]) for name in ("sums", "counts", "least", "most"))
        if not counts.any():
            raise UserError(f"the array has {'only missing cells' if total.meta['rows'] else 'no rows'} to train on")
        # Rounded, so that the order of the sums, and with it the number of shards, leaves no trace.
        grain = np.ldexp(1.0, np.maximum(np.frexp(np.maximum(most - least, 0))[1] - 24, -900))
        means = np.where(least < most, np.round(sums / np.maximum(counts, 1) / grain) * grain, least)
        means = means.astype(float if total.meta["double"] else np.float32)
        known = [mean if count else None for mean, count in zip(means.tolist(), counts.tolist(), strict=True)]
        return Array(self.spec | {"double": total.meta["double"], "means": known})

    @cached_property
    def cells(self) -> np.ndarray:
        """Where each column is in a flattened row."""
        return np.flatnonzero([mean is not None for mean in self.spec["means"]])

    @cached_property
    def means(self) -> np.ndarray:
        return np.array(self.spec["means"], float)[self.cells]

    def column_names(self) -> list[str]:
        places = np.transpose(np.unravel_index(self.cells, self.spec["shape"] or [1])).tolist()
        if len(self.spec["shape"]) < 2 and not self.spec["variable"]:
            return [str(place) for (place,) in places]
        return [f"{self.spec['variable'] or ''}[{','.join(map(str, place))}]" for place in places]

    def _columns(self, slab: Slab) -> np.ndarray:
        values = slab.values.astype(float, copy=False) if self.spec["double"] else slab.values
        if len(self.cells) < values.shape[1]:
            values = values.take(self.cells, axis=1)
        if (np.asarray(slab.survey()["counts"])[self.cells] < len(values)).any():
            values = np.where(np.isnan(values), self.means.astype(values.dtype), values)
        return values

    def shard(self, blocks: Iterable[Block], training: bool) -> Bundle:
        parts = map(self._columns, _as_slabs(blocks))
        if not training:
            return dense_shard(np.concatenate(list(parts)))
        precision = np.float64 if self.spec["double"] else np.float32
        with tempfile.TemporaryFile() as file:  # so that a shard may be larger than memory
            file.writelines(part.astype(precision, copy=False).data for part in parts)
            file.flush()
            values = np.memmap(file, precision, "r") if file.tell() else np.zeros(0, precision)
        return dense_shard(values.reshape(-1, len(self.cells)))

    def wrap(self, values: np.ndarray, weights: np.ndarray | None = None) -> Bundle:
        """An array in memory as a shard for a model that has this reader."""
        self._check_shape("the array", values.shape)
        return dense_shard(self._columns(Slab("the array", values)), weights)


def _as_slabs(blocks: Iterable[Block]) -> Iterator[Slab]:
    for block in blocks:
        assert isinstance(block, Slab)
        yield block


def dense_shard(values: np.ndarray, weights: np.ndarray | None = None) -> Bundle:
    rows, width = values.shape
    arrays = {"dense": values.reshape(-1), "keys": np.arange(width, dtype=np.uint64)}
    arrays |= {"counts": np.full(width, rows, np.float32), "names": np.zeros(0, np.uint8)}
    arrays["name_ends"] = np.zeros(width, np.uint64)
    if weights is not None:
        arrays["weights"] = np.ascontiguousarray(weights, float)
    return Bundle({"examples": rows, "unlabelled": 0, "labels": [], "label_counts": []}, arrays)


def array_shards(
    values: np.ndarray, count: int, weights: np.ndarray | None = None, each: Callable[..., Iterable[Any]] = map
) -> tuple[Array, list[Bundle]]:
    """An array in memory as the reader and shards for training. `each` is a `map` that may use threads.

    The shards are views of it, if it is float32 or float64, in C order, and has no missing cell.
    """
    spans = [slice(len(values) * i // count, len(values) * (i + 1) // count) for i in range(count)]
    slabs = [Slab("the array", values[span], span.start) for span in spans]
    surveys = list(each(Slab.survey, slabs))
    spec = {"format": "array", "supervised": False, "variable": None, "shape": [*values.shape[1:]]}
    reader = Array(spec).surveyed(surveys)
    shards = []
    for span, slab, survey in zip(spans, slabs, surveys, strict=True):
        whole = min(survey["counts"]) == len(slab.values) > 0
        columns = slab.values if whole else reader._columns(slab)
        shards.append(dense_shard(columns, None if weights is None else weights[span]))
    return reader, shards
