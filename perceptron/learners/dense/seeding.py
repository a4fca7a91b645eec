"""The first centres: k-means++ and some rounds of Lloyd, on a weighted sample that no sharding can change.

Each row gets a random number between 0 and 1, which is a hash of its values and the seed. One half of the sample is
the rows whose numbers are lowest. The other is those whose numbers are lowest when divided by their squared lengths,
which brings in small, remote groups, as k-means++ on all the data would.
"""

from math import log

import numpy as np

from perceptron.core.errors import UserError
from perceptron.core.kernels.hashing import derive_seed
from perceptron.core.records import replace
from perceptron.data.formats.arrays.shards import dense_shard
from perceptron.evaluation.metrics import Metric
from perceptron.learners.dense.clusters import KMeans
from perceptron.learners.dense.devices import Cpu, Device
from perceptron.learners.dense.kernels.rows import hash_rows
from perceptron.learners.dense.model import Clusters
from perceptron.learners.dense.reduction import Accumulator, Reduction, lowest
from perceptron.learners.dense.state import DenseChange, DenseState, SampledRows, flat, joined
from perceptron.learners.dense.tiles import Centres, Rows, Tile

SAMPLED_ROWS = Metric(name="sampled_rows", title="sampled rows", higher_is_better=True)

_MOST_SAMPLE_VALUES = 1 << 21
_LLOYD_ROUNDS = 20
# Several starts are tried, as long as a round of them all takes no more than this many multiplications.
_MOST_TRIES = 10
_MOST_MULTIPLICATIONS = 1 << 24
# Starts whose inertias differ by less than this share ended alike, and rounding must not choose between them.
_TIE = 1e-6


def clusterings_in(type_name: str) -> list[str]:
    return [part for part in type_name.split("+") if part in ("kmeans", "fuzzy")]


class SampleAccumulator(Accumulator):
    def __init__(self, rows: Rows, device: Device, seed: int, half_size: int) -> None:
        self.rows = rows
        self.device = device
        self.seed = seed
        self.half_size = half_size
        self.hashes = np.empty(rows.count, np.uint64)
        self.norms = device.xp.zeros(rows.count, dtype=device.xp.float64)

    def add(self, tile: Tile) -> None:
        hash_rows(self.rows[tile.span], self.seed, self.hashes[tile.span])
        self.norms[tile.span] = self.device.xp.astype(tile.norms, self.device.xp.float64)

    def finish(self, change: DenseChange) -> DenseChange:
        norms = self.device.to_host(self.norms)
        kept, weights = _draw(self.hashes, norms, self.rows.weights_or_ones(), self.half_size)
        sample = SampledRows(
            rows=flat(self.rows.centred(kept)),
            hashes=self.hashes[kept].data,
            norms=flat(norms[kept]),
            weights=flat(weights),
        )
        return replace(change, sample=sample)


class Sampling(Reduction):
    name = "sample"

    @property
    def half_size(self) -> int:
        return max(5 * self.k, min(2048 + 50 * self.k, _MOST_SAMPLE_VALUES // self.width))

    def begin(self, state: DenseState, rows: Rows, device: Device) -> Accumulator:
        return SampleAccumulator(rows, device, derive_seed("sample", self.settings.seed), self.half_size)

    def combine(self, changes: list[DenseChange], total: DenseChange) -> DenseChange:
        parts = [change.sample for change in changes if change.sample]
        rows = self.as_rows(joined([part.rows for part in parts]))
        hashes, norms = joined([part.hashes for part in parts]), joined([part.norms for part in parts])
        kept, weights = _draw(hashes, norms, joined([part.weights for part in parts]), self.half_size)
        sample = SampledRows(
            rows=flat(rows[kept]), hashes=hashes[kept].data, norms=flat(norms[kept]), weights=flat(weights)
        )
        return replace(total, sample=sample)

    def advance(self, state: DenseState, total: DenseChange) -> DenseState:
        assert total.sample
        rows = self.as_rows(total.sample.rows)
        if len(rows) < self.k:
            raise UserError(f"--k={self.k} needs as many different rows, and there are {len(rows)}; lower it")
        weights = np.asarray(total.sample.weights) / self._chances(total.sample)
        random = np.random.default_rng(derive_seed("centres", self.settings.seed))
        tries = min(max(_MOST_MULTIPLICATIONS // (rows.size * self.k), 1), _MOST_TRIES)
        starts = [self._refined(state, rows, weights, _plus_plus(rows, weights, self.k, random)) for _ in range(tries)]
        least = min(inertia for inertia, _ in starts)
        best = next(clusters for inertia, clusters in starts if inertia <= least * (1 + _TIE))
        clusterings = clusterings_in(self.settings.type)
        return replace(
            state,
            kmeans=best if "kmeans" in clusterings else None,
            fuzzy=best if "fuzzy" in clusterings else None,
            due=[*state.due, *clusterings],
            figures=[*state.figures, SAMPLED_ROWS.of(len(rows))],
        )

    def _chances(self, sample: SampledRows) -> np.ndarray:
        """[rows]: how likely each was to be drawn. A row stands for the inverse of that many."""
        hashes, norms = np.asarray(sample.hashes), np.asarray(sample.norms)
        if len(hashes) < self.half_size:
            return np.ones(len(hashes))
        plain_cut, remote_cut = (np.sort(priority)[self.half_size - 1] for priority in _priorities(hashes, norms))
        return np.clip(remote_cut * norms, plain_cut, 1)

    def _refined(
        self, state: DenseState, rows: np.ndarray, weights: np.ndarray, centres: np.ndarray
    ) -> tuple[float, Clusters]:
        """The inertia and the centres after some rounds of Lloyd's algorithm on the sample."""
        shard, lloyd, cpu = dense_shard(rows, weights), KMeans(self.settings, self.width), Cpu()
        sample = Rows(shard, shard.keys, np.zeros(self.width))
        tiles = list(cpu.tiles(sample, self.k))
        state = replace(state, kmeans=Clusters(centres=flat(centres)))
        for _ in range(_LLOYD_ROUNDS):
            accumulator = lloyd.begin(state, sample, cpu)
            for tile in tiles:
                accumulator.add(tile)
            change = accumulator.finish(DenseChange(due=[lloyd.name], width=self.width))
            state = lloyd.advance(replace(state, due=[], figures=[]), change)
            if not state.due:
                break
        assert state.kmeans
        (inertia,) = state.figures
        return inertia.value, replace(state.kmeans, sizes=None)


def _draw(hashes: np.ndarray, norms: np.ndarray, weights: np.ndarray, half_size: int) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the rows to keep, in order of hash, and their weights. Equal rows become one."""
    candidates = np.flatnonzero(weights > 0)
    distinct_hashes, first, groups = np.unique(hashes[candidates], return_index=True, return_inverse=True)
    distinct = candidates[first]
    plain, remote = _priorities(distinct_hashes, norms[distinct])
    kept = np.union1d(lowest(plain, half_size), lowest(remote, half_size))
    return distinct[kept], np.bincount(groups, weights[candidates])[kept]


def _priorities(hashes: np.ndarray, norms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ranks the rows for each of the two halves of the sample. The lowest are drawn."""
    uniform = (hashes + 1.0) / 2.0**64
    return uniform, uniform / np.maximum(norms, 1e-200)


def _plus_plus(rows: np.ndarray, weights: np.ndarray, k: int, random: np.random.Generator) -> np.ndarray:
    """Greedy k-means++ (Arthur and Vassilvitskii 2007): of a few rows drawn by squared distance, take the best."""
    all_rows, chosen = Centres(np, rows), []
    squares = np.full(len(rows), np.inf)  # from each row to the nearest that is chosen
    odds = weights
    for number in range(k):
        drawn = random.choice(len(rows), 2 + int(log(k)) if number else 1, p=odds / odds.sum())
        squares_if_chosen = np.minimum(squares, all_rows.squared_distances(rows[drawn], all_rows.norms[drawn]))
        best = (squares_if_chosen @ weights).argmin()
        chosen.append(drawn[best])
        squares = squares_if_chosen[best]
        odds = squares * weights + np.finfo(float).tiny
    return rows[chosen]
