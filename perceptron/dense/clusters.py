"""A round of Lloyd's k-means, and one of Bezdek's fuzzy c-means. Either moves each centre to a weighted mean."""

import numpy as np

from perceptron.core.store import Bundle, Meta
from perceptron.dense.devices import Device
from perceptron.dense.reduction import Arrays, Reduction, added, joined, lowest
from perceptron.dense.tiles import Centres, Rows, Tile

_SUMS = ("sums", "masses", "objective")


class Clustering(Reduction):
    objective_name: str

    def _centres_of(self, state: Bundle) -> np.ndarray:
        return np.asarray(state[f"{self.name}.centres"]).reshape(self.k, self.width)

    def begin(self, state: Bundle, rows: Rows, device: Device) -> None:
        super().begin(state, rows, device)
        xp = self.xp
        self.centres = Centres(xp, xp.asarray(self._centres_of(state).astype(rows.dtype)))
        self.sums, self.masses, self.objective = (
            xp.zeros(shape, dtype=xp.float64) for shape in [(self.k, self.width), (self.k,), (1,)]
        )

    def end(self) -> Arrays:
        return {name: self.device.to_host(getattr(self, name)) for name in _SUMS}

    def combine(self, changes: list[Arrays]) -> Arrays:
        return added(changes, *_SUMS)

    def advance(self, state: Bundle, total: Arrays) -> tuple[Arrays, Meta, list[str]]:
        old, masses, objective = self._centres_of(state), total["masses"][:, None], float(total["objective"][0])
        new = np.divide(total["sums"].reshape(old.shape), masses, out=old.copy(), where=masses > 0)
        moving = np.square(new - old).sum() * masses.sum() * self.width > self.options["tol"] * objective
        return {f"{self.name}.centres": new}, {self.objective_name: objective}, [self.name] if moving else []


class Fuzzy(Clustering):
    name = "fuzzy"
    objective_name = "fuzzy_objective"

    def add(self, tile: Tile) -> None:
        shares, terms = self.centres.memberships(tile.values, tile.norms, self.options["fuzzifier"])
        shares **= self.options["fuzzifier"]
        self.device.add_shares(tile, shares, self.sums, self.masses)
        self.objective += self.xp.sum(terms * tile.weights, dtype=self.xp.float64)


class KMeans(Clustering):
    """A change also has the k rows that are `farthest` from their centres, for clusters that turn out empty."""

    name = "kmeans"
    objective_name = "inertia"

    def begin(self, state: Bundle, rows: Rows, device: Device) -> None:
        super().begin(state, rows, device)
        self.squares = self.xp.zeros(rows.count, dtype=self.centres.norms.dtype)

    def add(self, tile: Tile) -> None:
        self.squares[tile.span] = self.device.add_to_nearest(tile, self.centres, self.sums, self.masses) + tile.norms

    def end(self) -> Arrays:
        squares, weights = np.maximum(self.device.to_host(self.squares), 0), self.rows.weights
        far = lowest(-squares if weights is None else -squares * (weights > 0), self.k)
        change = super().end() | {"farthest": self.rows.centred(far), "far_squares": squares[far].astype(float)}
        change["far_weights"] = np.ones(len(far)) if weights is None else weights[far].astype(float)
        change["objective"] = np.sum(squares if weights is None else squares * weights, dtype=float, keepdims=True)
        return change

    def combine(self, changes: list[Arrays]) -> Arrays:
        far = joined(changes, "farthest", "far_squares", "far_weights")
        far["farthest"] = far["farthest"].reshape(-1, self.width)
        kept = lowest(-far["far_squares"] * (far["far_weights"] > 0), self.k)
        return super().combine(changes) | {name: array[kept] for name, array in far.items()}

    def advance(self, state: Bundle, total: Arrays) -> tuple[Arrays, Meta, list[str]]:
        """An empty cluster takes the farthest row away from the cluster that has it."""
        old, masses = self._centres_of(state), total["masses"].copy()
        sums = total["sums"].reshape(old.shape).copy()
        far = zip(total["farthest"].reshape(-1, self.width), total["far_weights"], strict=True)
        for empty in np.flatnonzero(masses == 0):
            for row, weight in far:
                owner = np.square(old - row).sum(axis=1).argmin()
                if 0 < weight < 0.999 * masses[owner] and (row != old[owner]).any():  # the owner keeps something
                    sums[owner] -= weight * row
                    masses[owner] -= weight
                    sums[empty], masses[empty] = weight * row, weight
                    break
        return super().advance(state, total | {"sums": sums, "masses": masses})
