"""The first centres: k-means++ and some rounds of Lloyd, on a weighted sample that no sharding can change.

A row's lot, between 0 and 1, is a hash of its values and the seed. The sample has the rows with the lowest lots, and
those with the lowest lot per squared length, which brings in small, remote groups as k-means++ on all the data would.
"""

from math import log

import numpy as np

from perceptron.core.errors import UserError
from perceptron.core.kernels.hashing import derive_seed
from perceptron.core.store import Bundle, Meta
from perceptron.data.formats.arrays import dense_shard
from perceptron.dense.clusters import KMeans
from perceptron.dense.devices import Cpu, Device
from perceptron.dense.kernels.rows import hash_rows
from perceptron.dense.reduction import Arrays, Reduction, joined, lowest
from perceptron.dense.tiles import Centres, Rows, Tile

_MOST_SAMPLE_VALUES = 1 << 21
_LLOYD_ROUNDS = 20
# Starts are tried while all of them together take about this many multiplications a round.
_MOST_TRIES, _TRYING_BUDGET = 10, 1 << 24


class Sample(Reduction):
    name = "sample"

    @property
    def size(self) -> int:
        """Of each of its halves."""
        return max(5 * self.k, min(2048 + 50 * self.k, _MOST_SAMPLE_VALUES // self.width))

    def begin(self, state: Bundle, rows: Rows, device: Device) -> None:
        super().begin(state, rows, device)
        self.hashes = np.empty(rows.count, np.uint64)
        self.norms = self.xp.zeros(rows.count, dtype=self.xp.float64)

    def add(self, tile: Tile) -> None:
        hash_rows(self.rows[tile.span], derive_seed("sample", self.seed), self.hashes[tile.span])
        self.norms[tile.span] = self.xp.astype(tile.norms, self.xp.float64)

    def end(self) -> Arrays:
        weights = np.ones(self.rows.count) if self.rows.weights is None else self.rows.weights
        places, sample = self._drawn(self.hashes, self.device.to_host(self.norms), weights)
        return sample | {"rows": self.rows.centred(places)}

    def combine(self, changes: list[Arrays]) -> Arrays:
        places, sample = self._drawn(**joined(changes, "hashes", "norms", "weights"))
        return sample | {"rows": joined(changes, "rows")["rows"].reshape(-1, self.width)[places]}

    def _drawn(self, hashes: np.ndarray, norms: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, Arrays]:
        """(the places of the rows to keep, in order of hash, and their arrays). Equal rows become one."""
        counted = np.flatnonzero(weights > 0)
        hashes, first, groups = np.unique(hashes[counted], return_index=True, return_inverse=True)
        norms, weights = norms[counted[first]], np.bincount(groups, weights[counted]).astype(float)
        kept = np.union1d(*(lowest(priority, self.size) for priority in _priorities(hashes, norms)))
        return counted[first[kept]], {"hashes": hashes[kept], "norms": norms[kept], "weights": weights[kept]}

    def advance(self, state: Bundle, total: Arrays) -> tuple[Arrays, Meta, list[str]]:
        rows, weights = total["rows"].reshape(-1, self.width), total["weights"]
        if len(rows) < self.k:
            raise UserError(f"--k={self.k} needs as many different rows, and there are {len(rows)}; lower it")
        if len(rows) >= self.size:  # a row stands for the inverse of its chance to be drawn
            plain, remote = (np.sort(each)[self.size - 1] for each in _priorities(total["hashes"], total["norms"]))
            weights = weights / np.clip(remote * total["norms"], plain, 1)
        random = np.random.default_rng(derive_seed("centres", self.seed))
        tries = min(max(_TRYING_BUDGET // (rows.size * self.k), 1), _MOST_TRIES)
        starts = [self._refined(rows, weights, _plus_plus(rows, weights, self.k, random)) for _ in range(tries)]
        # Starts that end alike differ only by rounding, which must not choose between them.
        least = min(inertia for inertia, _ in starts)
        centres = next(centres for inertia, centres in starts if inertia <= least * (1 + 1e-6))
        names = state.meta["clusterings"]
        return {f"{name}.centres": centres for name in names}, {"sampled_rows": len(rows)}, names

    def _refined(self, rows: np.ndarray, weights: np.ndarray, centres: np.ndarray) -> tuple[float, np.ndarray]:
        """(inertia, centres)."""
        shard, lloyd, cpu = dense_shard(rows, weights), KMeans(self.options, self.seed, self.width), Cpu()
        sample = Rows(shard, shard["keys"], np.zeros(self.width))
        tiles = list(cpu.tiles(sample, self.k))
        for _ in range(_LLOYD_ROUNDS):
            state = Bundle({}, {"kmeans.centres": centres.ravel()})
            lloyd.begin(state, sample, cpu)
            for tile in tiles:
                lloyd.add(tile)
            arrays, figures, due = lloyd.advance(state, lloyd.end())
            centres = arrays["kmeans.centres"]
            if not due:
                break
        return figures["inertia"], centres


def _priorities(hashes: np.ndarray, norms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    lots = (hashes + 1.0) / 2.0**64
    return lots, lots / np.maximum(norms, 1e-200)


def _plus_plus(rows: np.ndarray, weights: np.ndarray, k: int, random: np.random.Generator) -> np.ndarray:
    """Greedy k-means++ (Arthur and Vassilvitskii 2007): of a few rows drawn by squared distance, take the best."""
    everyone, chosen = Centres(np, rows), []
    squares, odds = np.full(len(rows), np.inf), weights
    for number in range(k):
        draws = 2 + int(log(k)) if number else 1
        drawn = random.choice(len(rows), draws, p=odds / odds.sum())
        after = np.minimum(squares, everyone.squared_distances(rows[drawn], everyone.norms[drawn]))
        best = (after @ weights).argmin()
        chosen.append(drawn[best])
        squares, odds = after[best], after[best] * weights + np.finfo(float).tiny
    return rows[chosen]
