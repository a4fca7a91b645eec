"""A shard as a dense matrix, a few rows at a time, and the geometry that training and prediction share."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from perceptron.core.kernels.sorted_keys import MISSING, find_keys
from perceptron.core.store import Bundle

# Small enough to stay in the cache, and large enough that threads seldom wait for the GIL.
TILE_VALUES = 1 << 18

Namespace = Any  # of the array API
Tensor = Any  # one of its arrays


class Rows:
    """The rows of a dense or sparse shard, with a column for each of `keys`."""

    def __init__(self, shard: Bundle, keys: memoryview, origin: np.ndarray) -> None:
        self.shard, self.count, self.width = shard, shard.meta["examples"], len(keys)
        self.dense = np.asarray(shard["dense"]).reshape(self.count, self.width) if "dense" in shard else None
        self.dtype = np.dtype(float) if self.dense is None else self.dense.dtype
        self.weights = np.asarray(shard["weights"], self.dtype) if "weights" in shard else None
        # What is left to subtract: a table's reader has done so already.
        self.shift = np.zeros(self.width) if self.dense is None else origin
        if self.dense is None:
            self.columns = np.empty(len(shard["keys"]), np.int64)
            self.columns[np.asarray(shard["ids"])] = find_keys(keys, shard["keys"])

    def spans(self, breadth: int, values: int = TILE_VALUES) -> Iterator[slice]:
        """The tiles, for work that makes `breadth` numbers of each row. Products with few rows are slow."""
        breadth = max(breadth, self.width)
        step = max(values // breadth, min(512, (1 << 23) // breadth), 1)
        return (slice(start, min(start + step, self.count)) for start in range(0, self.count, step))

    def __getitem__(self, chosen: slice | np.ndarray) -> np.ndarray:
        if self.dense is not None:
            return self.dense[chosen]
        offsets = np.asarray(self.shard["offsets"])
        starts = offsets[:-1][chosen].astype(np.int64)
        lengths = offsets[1:][chosen] - starts
        entries = np.arange(lengths.sum()) + np.repeat(starts + lengths - lengths.cumsum(), lengths)
        columns = self.columns[np.asarray(self.shard["features"])[entries]]
        known = columns != MISSING
        places = (np.repeat(np.arange(len(starts)) * self.width, lengths) + columns)[known]
        values = np.asarray(self.shard["values"])[entries[known]] if "values" in self.shard else None
        flat = np.bincount(places, values, len(starts) * self.width)
        return flat.astype(float, copy=False).reshape(-1, self.width)

    def centred(self, chosen: slice | np.ndarray) -> np.ndarray:
        """About the origin, in double precision."""
        return self[chosen] - self.shift


class Tile(NamedTuple):
    span: slice
    values: Tensor  # [rows, columns], about the origin, so that a large mean costs no precision
    norms: Tensor  # [rows], their squared lengths
    weights: Tensor  # [rows]


class Centres:
    """Centres, about the origin, in the form that makes the distances to them one matrix product."""

    def __init__(self, xp: Namespace, centres: Tensor) -> None:
        self.xp = xp
        self.factors = -2 * centres
        self.norms = xp.sum(centres * centres, axis=1)
        # Below this, a squared distance is rounding error.
        precision = xp.finfo(centres.dtype)
        self.noise = float(precision.eps) * self.norms + float(precision.smallest_normal)

    def ranking(self, values: Tensor) -> Tensor:
        """[rows, centres]: squared distances, less each row's own squared length."""
        ranking = values @ self.factors.T
        ranking += self.norms
        return ranking

    def squared_distances(self, values: Tensor, norms: Tensor) -> Tensor:
        ranking = self.ranking(values)
        ranking += norms[:, None]
        return self.xp.maximum(ranking, self.noise)

    def memberships(self, values: Tensor, norms: Tensor, fuzzifier: float) -> tuple[Tensor, Tensor]:
        """([rows, centres], each row's term of the fuzzy objective: the sum of membership^fuzzifier * distance^2)."""
        squares = self.squared_distances(values, norms)
        least = self.xp.min(squares, axis=1)
        shares = least[:, None] / squares  # at most 1, so no power of it overflows
        shares **= 1 / (fuzzifier - 1)
        totals = self.xp.sum(shares, axis=1)
        shares /= totals[:, None]
        return shares, least * totals ** (1 - fuzzifier)
