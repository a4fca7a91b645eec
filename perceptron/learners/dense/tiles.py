"""A shard as a dense matrix, a few rows at a time, and the geometry that training and prediction share."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from perceptron.core.kernels.sorted_keys import MISSING, find_keys
from perceptron.core.records import U64
from perceptron.data.shard import Shard

# Small enough to stay in the cache, and large enough that threads seldom wait for the GIL.
TILE_VALUES = 1 << 18
# Matrix products with fewer rows are slow, so a tile has this many unless that would make it huge.
_FEWEST_ROWS = 512
_MOST_VALUES = 1 << 23

Namespace = Any  # of the array API
Tensor = Any  # one of its arrays


class Rows:
    """The rows of a dense or sparse shard, with a column for each of `keys`."""

    def __init__(self, shard: Shard, keys: U64, origin: np.ndarray) -> None:
        self.count = shard.example_count
        self.width = len(keys)
        self._shard = shard
        if shard.dense is None:
            self._dense = None
            self.dtype = np.dtype(float)
            self.shift = np.zeros(self.width)  # a table's reader has subtracted the origin already
            self._column_by_id = np.empty(len(shard.keys), np.int64)
            self._column_by_id[np.asarray(shard.ids)] = find_keys(keys, shard.keys)
        else:
            self._dense = np.asarray(shard.dense).reshape(self.count, self.width)
            self.dtype = self._dense.dtype
            self.shift = origin
        self.weights = None if shard.weights is None else np.asarray(shard.weights, self.dtype)

    def weights_or_ones(self) -> np.ndarray:
        """[rows], in double precision."""
        return np.ones(self.count) if self.weights is None else self.weights.astype(float)

    def spans(self, results_a_row: int, tile_values: int = TILE_VALUES) -> Iterator[slice]:
        """The rows of each tile, for work that makes so many numbers of each row."""
        values_a_row = max(results_a_row, self.width)
        step = max(tile_values // values_a_row, min(_FEWEST_ROWS, _MOST_VALUES // values_a_row), 1)
        return (slice(start, min(start + step, self.count)) for start in range(0, self.count, step))

    def __getitem__(self, chosen: slice | np.ndarray) -> np.ndarray:
        """[chosen rows, columns]."""
        return self._filled_in(chosen) if self._dense is None else self._dense[chosen]

    def _filled_in(self, chosen: slice | np.ndarray) -> np.ndarray:
        shard, offsets = self._shard, np.asarray(self._shard.offsets)
        starts = offsets[:-1][chosen].astype(np.int64)
        lengths = offsets[1:][chosen] - starts
        # The chosen rows' entries, one row after another: where each is in the shard, and which row has it.
        starts_when_joined = lengths.cumsum() - lengths
        entries = np.arange(lengths.sum()) + np.repeat(starts - starts_when_joined, lengths)
        rows = np.repeat(np.arange(len(starts)), lengths)
        columns = self._column_by_id[np.asarray(shard.features)[entries]]
        known = columns != MISSING
        values = None if shard.values is None else np.asarray(shard.values)[entries[known]]
        flat = np.bincount((rows * self.width + columns)[known], values, minlength=len(starts) * self.width)
        return flat.astype(float, copy=False).reshape(-1, self.width)

    def centred(self, chosen: slice | np.ndarray) -> np.ndarray:
        """About the origin, in double precision."""
        return self[chosen] - self.shift


class Tile(NamedTuple):
    """Some consecutive rows, on the device that works on them."""

    span: slice
    values: Tensor  # [rows, columns], about the origin, so that a large mean costs no precision
    norms: Tensor  # [rows], their squared lengths
    weights: Tensor  # [rows]


class Centres:
    """Centres, about the origin, in the form that makes the distances to them one matrix product."""

    def __init__(self, xp: Namespace, centres: Tensor) -> None:
        self.xp = xp
        # |row - centre|^2 = |row|^2 + row . factors + norm
        self.factors = -2 * centres  # [centres, columns]
        self.norms = xp.sum(centres * centres, axis=1)  # [centres]
        # Below this, a squared distance is rounding error.
        precision = xp.finfo(centres.dtype)
        self.noise = float(precision.eps) * self.norms + float(precision.smallest_normal)

    def relative_distances(self, values: Tensor) -> Tensor:
        """[rows, centres]: squared distances, less the row's own squared length, which is the same for every centre."""
        distances = values @ self.factors.T
        distances += self.norms
        return distances

    def squared_distances(self, values: Tensor, norms: Tensor) -> Tensor:
        squares = self.relative_distances(values)
        squares += norms[:, None]
        return self.xp.maximum(squares, self.noise)

    def memberships(self, values: Tensor, norms: Tensor, fuzzifier: float) -> tuple[Tensor, Tensor]:
        """([rows, centres], each row's term of the fuzzy objective: the sum of membership^fuzzifier * distance^2)."""
        squares = self.squared_distances(values, norms)
        least = self.xp.min(squares, axis=1)
        shares = least[:, None] / squares  # at most 1, so no power of it overflows
        shares **= 1 / (fuzzifier - 1)
        totals = self.xp.sum(shares, axis=1)
        shares /= totals[:, None]
        return shares, least * totals ** (1 - fuzzifier)
