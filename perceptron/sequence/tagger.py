"""Labelling sentences with a linear model, and saying how sure it is."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from perceptron.data.kernels.builder import Builder
from perceptron.data.schemes import LabelOrder
from perceptron.data.shard import Shard
from perceptron.linear.model import LinearModel
from perceptron.linear.predictor import LinearPredictor
from perceptron.prediction.labeller import ProbabilisticLabeller
from perceptron.prediction.labels import BestPaths, Prediction
from perceptron.sequence.kernels.lattice import best_labels
from perceptron.sequence.model import BIO

# Scoring a run's DEV needs none of these, and a checkout compiles a kernel only once it is imported.
if TYPE_CHECKING:
    from perceptron.data.kernels.objects import TokenFeatures
    from perceptron.linear.kernels.directory import Directory
    from perceptron.linear.kernels.table import WeightTable
    from perceptron.sequence.entities import Entity, EntityFinder
    from perceptron.sequence.kernels.posteriors import Posteriors


class Tagger(LinearPredictor):
    """A sentence gets its best sequence of labels."""

    def __init__(self, model: LinearModel) -> None:
        super().__init__(model)
        self._allowed = None
        bio = BIO.value_in(model.options)
        if bio or (bio is None and model.input.schemes):
            self._allowed = LabelOrder.of(model.input.schemes, self.labels).allowed()

    def _scales(self, shard: Shard) -> NDArray[np.float32] | None:
        """[sentences]: what makes log-odds of the scores. None if they are log-odds already."""
        return None

    def predict(self, shard: Shard, with_scores: bool) -> Prediction:
        """A token's scores leave out the transitions."""
        labels = np.asarray(best_labels(self.weight_table(shard), self._allowed))
        return Prediction(labels, self.linear_scores(shard) if with_scores else None)

    def labels_of(self, sentences: Builder) -> list[str]:
        """Returns the labels of all the tokens. It is quick even for one sentence."""
        labels = self.labels
        table = self._features.table_for(sentences, len(labels), self.bias)
        return [labels[label] for label in best_labels(table, self._allowed).tolist()]

    @cached_property
    def token_features(self) -> TokenFeatures:
        from perceptron.data.kernels.objects import TokenFeatures

        return TokenFeatures(self.model.input)

    @cached_property
    def _features(self) -> Directory:
        from perceptron.linear.kernels.directory import Directory

        return Directory(self.model.keys, self.weights.cells, self.weights.weight)

    @cached_property
    def _entity_finder(self) -> EntityFinder:
        from perceptron.sequence.entities import EntityFinder

        return EntityFinder(self.labels)

    def _posteriors(self, shard: Shard, table: WeightTable | None = None) -> Posteriors:
        from perceptron.sequence.kernels.posteriors import Posteriors

        return Posteriors(table or self.weight_table(shard), self._allowed, self._scales(shard))

    def path_probability(self, sentence: Shard, labels: list[str]) -> float:
        path, count = np.array([self.labels.index(label) for label in labels], np.uint32), len(self.labels)
        posteriors = self._posteriors(sentence)
        first, last = np.array([[0], [len(labels) - 1]], np.uint32)
        return posteriors.chunk_probabilities(path, first, last, np.zeros((count, count), np.uint8))[0]

    def probabilities(self, shard: Shard) -> NDArray[np.floating]:
        posteriors = self._posteriors(shard)
        return self.checked_scores(posteriors.marginals()).clip(0, 1)

    def spans(self, shard: Shard, explained: int | None = None) -> list[list[Entity]]:
        indexed = self.indexed(shard) if shard.holds_labels else shard
        table = self._features.table_for_shard(indexed, len(self.labels), self.bias)
        labels = np.asarray(best_labels(table, self._allowed))
        posteriors = self._posteriors(shard, table)
        shares = self.shares(shard, labels) if explained else None
        return self._entity_finder.entities(shard, labels, posteriors, shares, explained or 0)

    def best_paths(self, shard: Shard, most: int) -> BestPaths:
        posteriors = self._posteriors(shard)
        counts, probabilities, labels = posteriors.best_paths(most)
        return BestPaths(np.asarray(counts), np.asarray(probabilities), np.asarray(labels))


class CrfTagger(Tagger, ProbabilisticLabeller):
    def predict(self, shard: Shard, with_scores: bool) -> Prediction:
        """A token's scores are its marginal probabilities."""
        labels, _ = super().predict(shard, with_scores=False)
        return Prediction(labels, self.probabilities(shard) if with_scores else None)
