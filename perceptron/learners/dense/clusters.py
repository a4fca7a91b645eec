"""A round of Lloyd's k-means, and one of Bezdek's fuzzy c-means. Either moves each centre to a weighted mean."""

import numpy as np

from perceptron.core.records import replace
from perceptron.evaluation.metrics import FUZZY_OBJECTIVE, INERTIA, Metric
from perceptron.learners.dense.devices import Device
from perceptron.learners.dense.flags import FUZZIFIER, TOL
from perceptron.learners.dense.model import Clusters
from perceptron.learners.dense.reduction import Accumulator, Reduction, lowest
from perceptron.learners.dense.state import ClusterSums, DenseChange, DenseState, FarthestRows, added, flat, joined
from perceptron.learners.dense.tiles import Centres, Rows, Tensor, Tile

# A row leaves its cluster for an empty one only if it is less than this share of the cluster's mass.
_MOST_OF_A_CLUSTER = 0.999


class ClusterAccumulator(Accumulator):
    def __init__(self, centres: np.ndarray, rows: Rows, device: Device) -> None:
        xp = device.xp
        self.rows = rows
        self.device = device
        self.centres = Centres(xp, xp.asarray(centres.astype(rows.dtype)))
        self.sums = xp.zeros(centres.shape, dtype=xp.float64)
        self.masses = xp.zeros(len(centres), dtype=xp.float64)

    def cluster_sums(self, sizes: Tensor, objective: np.ndarray) -> ClusterSums:
        sums, masses, sizes = (flat(self.device.to_host(array)) for array in (self.sums, self.masses, sizes))
        return ClusterSums(sums=sums, masses=masses, sizes=sizes, objective=flat(objective))


class FuzzyAccumulator(ClusterAccumulator):
    def __init__(self, centres: np.ndarray, rows: Rows, device: Device, fuzzifier: float) -> None:
        super().__init__(centres, rows, device)
        self.fuzzifier = fuzzifier
        self.sizes = device.xp.zeros_like(self.masses)
        self.objective = device.xp.zeros(1, dtype=device.xp.float64)

    def add(self, tile: Tile) -> None:
        xp = self.device.xp
        shares, terms = self.centres.memberships(tile.values, tile.norms, self.fuzzifier)
        self.sizes += xp.astype(tile.weights @ shares, xp.float64)
        shares **= self.fuzzifier
        self.device.add_shares(tile, shares, self.sums, self.masses)
        self.objective += xp.sum(terms * tile.weights, dtype=xp.float64)

    def finish(self, change: DenseChange) -> DenseChange:
        return replace(change, fuzzy=self.cluster_sums(self.sizes, self.device.to_host(self.objective)))


class KMeansAccumulator(ClusterAccumulator):
    def __init__(self, centres: np.ndarray, rows: Rows, device: Device) -> None:
        super().__init__(centres, rows, device)
        self.k = len(centres)
        self.squares = device.xp.zeros(rows.count, dtype=self.centres.norms.dtype)  # to the nearest centre

    def add(self, tile: Tile) -> None:
        self.squares[tile.span] = self.device.add_to_nearest(tile, self.centres, self.sums, self.masses) + tile.norms

    def finish(self, change: DenseChange) -> DenseChange:
        squares, weights = np.maximum(self.device.to_host(self.squares), 0), self.rows.weights
        inertia = np.sum(squares if weights is None else squares * weights, dtype=float, keepdims=True)
        far = lowest(-squares if weights is None else -squares * (weights > 0), self.k)
        far_weights = np.ones(len(far)) if weights is None else weights[far]
        farthest = FarthestRows(
            rows=flat(self.rows.centred(far)), squares=flat(squares[far]), weights=flat(far_weights)
        )
        return replace(change, kmeans=self.cluster_sums(self.masses, inertia), farthest=farthest)


class Clustering(Reduction):
    objective: Metric

    def moved(self, state: DenseState, old: Clusters, total: ClusterSums) -> tuple[DenseState, Clusters]:
        """The state with this round's figure, and with this clustering due again unless it has settled; its centres."""
        old_centres, masses, objective = (
            self.as_rows(old.centres),
            np.asarray(total.masses)[:, None],
            total.objective[0],
        )
        centres = np.divide(self.as_rows(total.sums), masses, out=old_centres.copy(), where=masses > 0)
        # The objective, divided by the mass and the width, is a column's variance within the clusters.
        squared_moves = np.square(centres - old_centres).sum()
        is_moving = squared_moves * masses.sum() * self.width > TOL.value_in(self.settings.options) * objective
        due = [*state.due, self.name] if is_moving else state.due
        state = replace(state, due=due, figures=[*state.figures, self.objective.of(objective)])
        return state, Clusters(centres=flat(centres), sizes=total.sizes)


class Fuzzy(Clustering):
    name = "fuzzy"
    objective = FUZZY_OBJECTIVE

    def begin(self, state: DenseState, rows: Rows, device: Device) -> Accumulator:
        assert state.fuzzy
        return FuzzyAccumulator(
            self.as_rows(state.fuzzy.centres), rows, device, FUZZIFIER.value_in(self.settings.options)
        )

    def combine(self, changes: list[DenseChange], total: DenseChange) -> DenseChange:
        return replace(total, fuzzy=_added_sums([change.fuzzy for change in changes if change.fuzzy]))

    def advance(self, state: DenseState, total: DenseChange) -> DenseState:
        assert state.fuzzy and total.fuzzy
        state, clusters = self.moved(state, state.fuzzy, total.fuzzy)
        return replace(state, fuzzy=clusters)


class KMeans(Clustering):
    name = "kmeans"
    objective = INERTIA

    def begin(self, state: DenseState, rows: Rows, device: Device) -> Accumulator:
        assert state.kmeans
        return KMeansAccumulator(self.as_rows(state.kmeans.centres), rows, device)

    def combine(self, changes: list[DenseChange], total: DenseChange) -> DenseChange:
        parts = [change.farthest for change in changes if change.farthest]
        rows = self.as_rows(joined([part.rows for part in parts]))
        squares, weights = joined([part.squares for part in parts]), joined([part.weights for part in parts])
        kept = lowest(-squares * (weights > 0), self.k)
        farthest = FarthestRows(rows=flat(rows[kept]), squares=flat(squares[kept]), weights=flat(weights[kept]))
        sums = _added_sums([change.kmeans for change in changes if change.kmeans])
        return replace(total, kmeans=sums, farthest=farthest)

    def advance(self, state: DenseState, total: DenseChange) -> DenseState:
        assert state.kmeans and total.kmeans and total.farthest
        sums = self._without_empty_clusters(self.as_rows(state.kmeans.centres), total.kmeans, total.farthest)
        state, clusters = self.moved(state, state.kmeans, sums)
        return replace(state, kmeans=clusters)

    def _without_empty_clusters(self, centres: np.ndarray, total: ClusterSums, farthest: FarthestRows) -> ClusterSums:
        """Each empty cluster takes the farthest remaining row away from the cluster that has it."""
        sums, masses = self.as_rows(total.sums).copy(), np.array(total.masses)
        remaining = zip(self.as_rows(farthest.rows), farthest.weights, strict=True)
        for empty in np.flatnonzero(masses == 0):
            for row, weight in remaining:
                owner = np.square(centres - row).sum(axis=1).argmin()
                if 0 < weight < _MOST_OF_A_CLUSTER * masses[owner] and (row != centres[owner]).any():
                    sums[owner] -= weight * row
                    masses[owner] -= weight
                    sums[empty] = weight * row
                    masses[empty] = weight
                    break
        return replace(total, sums=flat(sums), masses=flat(masses), sizes=flat(masses))


def _added_sums(parts: list[ClusterSums]) -> ClusterSums:
    return ClusterSums(
        sums=added([part.sums for part in parts]),
        masses=added([part.masses for part in parts]),
        sizes=added([part.sizes for part in parts]),
        objective=added([part.objective for part in parts]),
    )
