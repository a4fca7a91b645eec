"""Labelling sentences with a linear model, and saying how sure it is."""

import numpy as np
from numpy.typing import NDArray

from perceptron.data.kernels.builder import Builder
from perceptron.data.kernels.objects import TokenFeatures
from perceptron.data.schemes import scheme_of
from perceptron.data.shard import Shard
from perceptron.evaluation.chunks import allowed_transitions
from perceptron.linear.kernels.directory import Directory
from perceptron.linear.model import LinearModel
from perceptron.linear.predictor import LinearPredictor
from perceptron.prediction.labeller import ProbabilisticLabeller
from perceptron.prediction.labels import BestPaths, Prediction
from perceptron.sequence.kernels.lattice import best_labels
from perceptron.sequence.kernels.posteriors import Posteriors
from perceptron.sequence.model import BIO


class Tagger(LinearPredictor):
    """A sentence gets its best sequence of labels."""

    def __init__(self, model: LinearModel) -> None:
        super().__init__(model)
        self.token_features = TokenFeatures(model.input)
        self._directory: Directory | None = None
        self._allowed = None
        bio = BIO.value_in(model.options)
        if bio or (bio is None and model.input.schemes):
            self._allowed = allowed_transitions(self.labels, scheme_of(model.input.schemes, self.labels)).view(np.uint8)

    def _scales(self, shard: Shard) -> NDArray[np.float32] | None:
        """[sentences]: what makes log-odds of the scores. None if they are log-odds already."""
        return None

    def predict(self, shard: Shard, with_scores: bool) -> Prediction:
        """A token's scores leave out the transitions."""
        labels = np.asarray(best_labels(self.weight_table(shard), self._allowed))
        return Prediction(labels, self.linear_scores(shard) if with_scores else None)

    def labels_of(self, sentences: Builder) -> list[str]:
        """Returns the labels of all the tokens. It is quick even for one sentence."""
        if self._directory is None:
            self._directory = Directory(self.model.keys, self.weights.cells, self.weights.weight)
        labels = self.labels
        table = self._directory.table_for(sentences, len(labels), self.bias)
        return [labels[label] for label in best_labels(table, self._allowed).tolist()]

    def probabilities(self, shard: Shard) -> NDArray[np.floating]:
        posteriors = Posteriors(self.weight_table(shard), self._allowed, self._scales(shard))
        return self.checked_scores(posteriors.marginals()).clip(0, 1)

    def best_paths(self, shard: Shard, most: int) -> BestPaths:
        posteriors = Posteriors(self.weight_table(shard), self._allowed, self._scales(shard))
        counts, probabilities, labels = posteriors.best_paths(most)
        return BestPaths(np.asarray(counts), np.asarray(probabilities), np.asarray(labels))


class CrfTagger(Tagger, ProbabilisticLabeller):
    def predict(self, shard: Shard, with_scores: bool) -> Prediction:
        """A token's scores are its marginal probabilities."""
        labels, _ = super().predict(shard, with_scores=False)
        return Prediction(labels, self.probabilities(shard) if with_scores else None)
