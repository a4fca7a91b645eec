"""Predicting with cluster centres and principal components.

A model holds its columns in order of key. All that is given out here has them in the order of the input.
"""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from perceptron.core.records import F64
from perceptron.data.formats.arrays.reader import ArrayReader
from perceptron.data.keys import name_in_training
from perceptron.data.labels import in_label_order
from perceptron.data.shard import Shard
from perceptron.data.specs import ArraySpec, TableSpec
from perceptron.evaluation.metrics import EXPLAINED_VARIANCE, FUZZY_OBJECTIVE, INERTIA, Figure
from perceptron.learners.dense.columns import column_factors
from perceptron.learners.dense.flags import FUZZIFIER
from perceptron.learners.dense.model import Clusters, Components, DenseModel
from perceptron.learners.dense.tiles import Centres, Rows
from perceptron.prediction.labeller import Labeller
from perceptron.prediction.labels import Prediction
from perceptron.prediction.numbers import Transformer, Unsupervised
from perceptron.prediction.predictor import Entry, weights_of


class Patterns(NamedTuple):
    """The centres or components of a model of an array, for the report's maps."""

    title: str
    names: list[str]
    fields: np.ndarray  # [names, *the shape of a row]


class DensePredictor(Unsupervised):
    def __init__(self, model: DenseModel, matrix: F64) -> None:
        super().__init__(model)
        self._origin = np.asarray(model.origin)
        self._factors = column_factors(model.input, model.keys)
        self._matrix = np.asarray(matrix).reshape(-1, len(self._origin))  # [labels, columns]

    @cached_property
    def _positions(self) -> dict[str, int]:
        """Each column's name, in the input's order, with its position in the model's keys."""
        spec = self.model.input
        if isinstance(spec, ArraySpec):
            return {name: position for position, name in enumerate(ArrayReader(spec).column_names())}
        positions = {name: position for position, name in enumerate(self.model.feature_names(range(len(self._origin))))}
        table_columns = spec.columns if isinstance(spec, TableSpec) else []
        ranks = {name: rank for rank, column in enumerate(table_columns) for name in (column, name_in_training(column))}

        def rank_in_table(name: str) -> int:
            """A level, such as `origin=EWR`, goes by its column, whose name may have an = too."""
            prefixes = [name[:end] for end, character in enumerate(name) if character == "="]
            return next((ranks[column] for column in (name, *prefixes) if column in ranks), 0)

        return {name: positions[name] for name in sorted(in_label_order(positions), key=rank_in_table)}

    @property
    def column_names(self) -> list[str]:
        return list(self._positions)

    def _in_input_order(self, array: np.ndarray) -> np.ndarray:
        if isinstance(self.model.input, ArraySpec):
            return array.copy()
        return array[..., list(self._positions.values())]

    @property
    def factors(self) -> np.ndarray:
        """[columns]: see `column_factors`."""
        return self._in_input_order(self._factors)

    def as_fields(self, matrix: np.ndarray) -> np.ndarray:
        """[rows, columns] as [rows, *the shape of the array's rows], with NaN in the cells that are no column."""
        assert isinstance(self.reader, ArrayReader)
        fields = np.full((len(matrix), self.reader.spec.cell_count), np.nan)
        fields[:, self.reader.column_cells] = matrix
        return fields.reshape(len(matrix), *self.reader.spec.shape)

    @abstractmethod
    def patterns(self, most: int) -> Patterns: ...

    def _tiles(self, shard: Shard) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """For each tile: which rows it has, those rows about the origin, and their squared lengths."""
        rows = Rows(shard, self.model.keys, self._origin * self._factors)
        for span in rows.spans(len(self.labels)):
            values = rows.centred(span)
            yield span, values, np.vecdot(values, values)

    def entries(self, top: int | None) -> Iterator[Entry]:
        """Label by label, in the order of the columns; with `top`, the largest."""
        return self._entries_of(self._matrix, self.labels, top)

    def _entries_of(self, matrix: np.ndarray, labels: list[str], top: int | None) -> Iterator[Entry]:
        names, values = self.column_names, self._in_input_order(matrix).ravel()
        chosen = np.argsort(-np.abs(values), kind="stable")[:top].tolist() if top else range(len(values))
        for position in chosen:
            label, column = divmod(position, len(names))
            yield Entry(names[column], labels[label], values[position])


class ClusterPredictor(DensePredictor, Labeller):
    """A row's label is the number of its nearest centre."""

    name: str

    def __init__(self, model: DenseModel, clusters: Clusters) -> None:
        super().__init__(model, clusters.centres)
        self.labels = [str(cluster) for cluster in range(len(self._matrix))]
        self._centres = Centres(np, (self._matrix - self._origin) * self._factors)
        self.sizes = clusters.sizes

    @property
    def centres(self) -> np.ndarray:
        """[clusters, columns]."""
        return self._in_input_order(self._matrix)

    def highlights(self, top: int) -> dict[str, list[Entry]]:
        largest = self._entries_of(self._matrix - self._origin, [f"cluster {label}" for label in self.labels], top)
        sizes = [
            Entry(f"cluster {label}", "", size) for label, size in zip(self.labels, self.sizes or [], strict=False)
        ]
        return {
            f"Rows in the largest {self.name} clusters": sorted(sizes, key=lambda entry: -entry.value)[:top],
            f"Where {self.name} centres lie farthest from the middle": list(largest),
        }

    def patterns(self, most: int) -> Patterns:
        names = [f"cluster {label}" for label in self.labels[:most]]
        if self.sizes:
            names = [f"{name}: {size:,.0f} rows" for name, size in zip(names, self.sizes, strict=False)]
        return Patterns(
            f"The {self.name} centres, less the mean", names, self.as_fields(self._matrix[:most] - self._origin)
        )

    @abstractmethod
    def _scores(self, values: np.ndarray, norms: np.ndarray) -> np.ndarray:
        """[rows, clusters]."""

    def predict(self, shard: Shard, with_scores: bool) -> Prediction:
        labels = np.empty(shard.example_count, np.uint32)
        scores = np.empty((len(labels), len(self.labels))) if with_scores else None
        for span, values, norms in self._tiles(shard):
            labels[span] = self._centres.relative_distances(values).argmin(axis=1)
            if scores is not None:
                scores[span] = self._scores(values, norms)
        return Prediction(labels, scores)


class KMeansPredictor(ClusterPredictor):
    """Its scores are the distances to the centres."""

    name = "kmeans"

    def _scores(self, values: np.ndarray, norms: np.ndarray) -> np.ndarray:
        return np.sqrt(np.maximum(self._centres.relative_distances(values) + norms[:, None], 0))

    def measure(self, shard: Shard) -> np.ndarray:
        inertia, weights = np.zeros(1), weights_of(shard)
        for span, values, norms in self._tiles(shard):
            inertia += weights[span] @ np.maximum(self._centres.relative_distances(values).min(axis=1) + norms, 0)
        return inertia

    def figure(self, sums: np.ndarray) -> Figure:
        return INERTIA.of(float(sums[0]))


class FuzzyPredictor(ClusterPredictor):
    """Its scores are memberships."""

    name = "fuzzy"

    def _scores(self, values: np.ndarray, norms: np.ndarray) -> np.ndarray:
        memberships, _ = self._centres.memberships(values, norms, FUZZIFIER.value_in(self.model.options))
        return memberships

    def measure(self, shard: Shard) -> np.ndarray:
        objective, weights = np.zeros(1), weights_of(shard)
        for span, values, norms in self._tiles(shard):
            _, terms = self._centres.memberships(values, norms, FUZZIFIER.value_in(self.model.options))
            objective += weights[span] @ terms
        return objective

    def figure(self, sums: np.ndarray) -> Figure:
        return FUZZY_OBJECTIVE.of(float(sums[0]))


class PcaPredictor(DensePredictor, Transformer):
    """It gives a row's coordinates along the components."""

    def __init__(self, model: DenseModel, pca: Components) -> None:
        super().__init__(model, pca.components)
        self.labels = [f"pc{number}" for number in range(1, len(self._matrix) + 1)]
        self._mean = np.asarray(pca.mean)
        self.variances = np.array(pca.variances)
        self.shares_of_variance = self.variances / (pca.total_variance[0] or 1)

    @property
    def components(self) -> np.ndarray:
        """[components, columns], of unit length."""
        return self._in_input_order(self._matrix)

    @property
    def mean(self) -> np.ndarray:
        return self._in_input_order(self._mean)

    def _deviations(self, shard: Shard) -> Iterator[tuple[slice, np.ndarray]]:
        mean_about_origin = (self._mean - self._origin) * self._factors
        return ((span, values - mean_about_origin) for span, values, _ in self._tiles(shard))

    def answers(self, shard: Shard) -> np.ndarray:
        coordinates = np.empty((shard.example_count, len(self.labels)))
        for span, deviations in self._deviations(shard):
            coordinates[span] = deviations @ self._matrix.T
        return coordinates

    def measure(self, shard: Shard) -> np.ndarray:
        sums, weights = np.zeros(2), weights_of(shard)
        for span, deviations in self._deviations(shard):
            sums += [weights[span] @ np.vecdot(part, part) for part in (deviations @ self._matrix.T, deviations)]
        return sums

    def figure(self, sums: np.ndarray) -> Figure:
        along_components, in_all = sums.tolist()
        return EXPLAINED_VARIANCE.of(along_components / in_all if in_all else 1.0)

    def highlights(self, top: int) -> dict[str, list[Entry]]:
        shares = zip(self.labels[:top], self.shares_of_variance[:top].tolist(), strict=True)
        return {
            "Share of the variance explained": [Entry(label, "", share) for label, share in shares],
            "The largest loadings": list(self.entries(top)),
        }

    def patterns(self, most: int) -> Patterns:
        shares = zip(self.labels[:most], self.shares_of_variance, strict=False)
        names = [f"{label}: {share:.1%} of the variance" for label, share in shares]
        return Patterns("The principal components", names, self.as_fields(self._matrix[:most]))
