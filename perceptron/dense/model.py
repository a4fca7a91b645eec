"""Cluster centres and principal components. One file may hold several such parts, as its type lists them.

In the file, a matrix has a column for each of `keys`. The accessors here give them in the input's order.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from perceptron.core.store import Bundle, Meta
from perceptron.data.dataset import in_label_order
from perceptron.data.formats.arrays import Array
from perceptron.dense.tiles import Centres, Rows
from perceptron.learning.model import Model, Prediction


class DenseModel(Model):
    supervised = False
    name: str
    matrix_name: str  # of the array that has a row for each label

    def __init__(self, bundle: Bundle) -> None:
        super().__init__(bundle)
        self.origin = self._array("origin")
        self.matrix = self._array(f"{self.name}.{self.matrix_name}").reshape(-1, len(self.origin))
        self.labels = [str(number) for number in range(len(self.matrix))]

    def _array(self, name: str) -> np.ndarray:
        return np.asarray(self.bundle[name])

    def parts(self) -> "dict[str, DenseModel]":
        return {name: _PARTS[name](self.bundle) for name in self.bundle.meta["type"].split("+")}

    @cached_property
    def _places(self) -> dict[str, int]:
        """Each column's name, in the input's order, with its place in the file's arrays."""
        if isinstance(self.reader, Array):
            return {name: place for place, name in enumerate(self.reader.column_names())}
        places = {name: place for place, name in enumerate(self.feature_names(np.arange(len(self.origin))))}
        ranks = {name: rank for rank, name in enumerate(self.reader.spec.get("columns", []))}

        def rank(name: str) -> int:
            stems = [name, *(name[:at] for at, letter in enumerate(name) if letter == "=")]
            return next((ranks[stem] for stem in stems if stem in ranks), 0)

        return {name: places[name] for name in sorted(in_label_order(places), key=rank)}

    @property
    def columns(self) -> list[str]:
        return [*self._places]

    def _in_order(self, array: np.ndarray) -> np.ndarray:
        return array[..., [*self._places.values()]]

    def _tiles(self, shard: Bundle) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """(span, rows about the origin, their squared lengths)."""
        rows = Rows(shard, self.bundle["keys"], self.origin)
        for span in rows.spans(len(self.labels)):
            values = rows.centred(span)
            yield span, values, np.vecdot(values, values)

    def entries(self, top: int | None) -> Iterator[tuple[str, str, float]]:
        """Label by label, in the order of the columns; with `top`, the largest."""
        names, values = self.columns, self._in_order(self.matrix).ravel()
        for at in np.argsort(-np.abs(values), kind="stable")[:top] if top else range(len(values)):
            yield names[at % len(names)], self.labels[at // len(names)], values[at]


class Clusters(DenseModel):
    matrix_name = "centres"

    @property
    def centres(self) -> np.ndarray:
        """[clusters, columns]."""
        return self._in_order(self.matrix)

    @cached_property
    def _centres(self) -> Centres:
        return Centres(np, self.matrix - self.origin)

    def highlights(self, top: int) -> dict[str, list[tuple[str, str, float]]]:
        names, offsets = self.columns, self._in_order(self.matrix - self.origin).ravel()
        largest = np.argsort(-np.abs(offsets), kind="stable")[:top].tolist()
        entries = [(names[at % len(names)], f"cluster {at // len(names)}", offsets[at]) for at in largest]
        return {f"Where {self.name} centres lie farthest from the middle": entries}

    def _scores(self, values: np.ndarray, norms: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def predict(self, shard: Bundle, scores: bool) -> Prediction:
        labels = np.empty(shard.meta["examples"], np.uint32)
        table = np.empty((len(labels), len(self.labels))) if scores else None
        for span, values, norms in self._tiles(shard):
            labels[span] = self._centres.ranking(values).argmin(axis=1)
            if table is not None:
                table[span] = self._scores(values, norms)
        return Prediction(labels, table)


class KMeansModel(Clusters):
    """Its scores are the distances to the centres."""

    name = "kmeans"

    def _scores(self, values: np.ndarray, norms: np.ndarray) -> np.ndarray:
        return np.sqrt(np.maximum(self._centres.ranking(values) + norms[:, None], 0))

    def measure(self, shard: Bundle) -> np.ndarray:
        squares = (self._centres.ranking(values).min(axis=1) + norms for _, values, norms in self._tiles(shard))
        return np.array([sum(np.maximum(each, 0).sum() for each in squares)], float)

    def figures(self, sums: np.ndarray) -> Meta:
        return {"inertia": float(sums[0])}


class FuzzyModel(Clusters):
    """Its scores are memberships."""

    name = "fuzzy"

    def _scores(self, values: np.ndarray, norms: np.ndarray) -> np.ndarray:
        return self._centres.memberships(values, norms, self.options["fuzzifier"])[0]

    def measure(self, shard: Bundle) -> np.ndarray:
        fuzzifier = self.options["fuzzifier"]
        terms = (self._centres.memberships(values, norms, fuzzifier)[1] for _, values, norms in self._tiles(shard))
        return np.array([sum(each.sum() for each in terms)], float)

    def figures(self, sums: np.ndarray) -> Meta:
        return {"fuzzy_objective": float(sums[0])}


class PcaModel(DenseModel):
    """Its scores are a row's coordinates along the components."""

    name = "pca"
    matrix_name = "components"
    classifies = False

    def __init__(self, bundle: Bundle) -> None:
        super().__init__(bundle)
        self.labels = [f"pc{number + 1}" for number in range(len(self.matrix))]
        self.variances = self._array("pca.variances")
        self.total_variance = float(self._array("pca.total_variance")[0])

    @property
    def components(self) -> np.ndarray:
        """[components, columns], of unit length."""
        return self._in_order(self.matrix)

    @property
    def mean(self) -> np.ndarray:
        return self._in_order(self._array("pca.mean"))

    def _deviations(self, shard: Bundle) -> Iterator[tuple[slice, np.ndarray]]:
        mean = self._array("pca.mean") - self.origin
        return ((span, values - mean) for span, values, _ in self._tiles(shard))

    def predict(self, shard: Bundle, scores: bool) -> Prediction:
        table = np.empty((shard.meta["examples"], len(self.labels)))
        for span, values in self._deviations(shard):
            table[span] = values @ self.matrix.T
        return Prediction(np.zeros(len(table), np.uint32), table)

    def measure(self, shard: Bundle) -> np.ndarray:
        sums = np.zeros(2)
        for _, values in self._deviations(shard):
            sums += np.square(values @ self.matrix.T).sum(), np.square(values).sum()
        return sums

    def figures(self, sums: np.ndarray) -> Meta:
        return {"explained_variance": float(sums[0] / sums[1]) if sums[1] else 1.0}

    def highlights(self, top: int) -> dict[str, list[tuple[str, str, float]]]:
        shares = self.variances[:top] / (self.total_variance or 1)
        explained = [(label, "", share) for label, share in zip(self.labels, shares.tolist(), strict=False)]
        return {"Share of the variance explained": explained, "The largest loadings": list(self.entries(top))}


_PARTS = {kind.name: kind for kind in (KMeansModel, FuzzyModel, PcaModel)}
