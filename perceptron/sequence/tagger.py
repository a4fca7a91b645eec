"""Labelling sentences with a linear model."""

import numpy as np

from perceptron.data.schemes import scheme_of
from perceptron.data.shard import Shard
from perceptron.evaluation.chunks import allowed_transitions
from perceptron.learning.predictor import Prediction
from perceptron.linear.model import LinearModel
from perceptron.linear.predictor import LinearPredictor
from perceptron.sequence.kernels.lattice import best_labels
from perceptron.sequence.model import BIO


class Tagger(LinearPredictor):
    """A sentence gets its best sequence of labels. A token's scores leave out the transitions."""

    def __init__(self, model: LinearModel) -> None:
        super().__init__(model)
        self._allowed = None
        if BIO.value_in(model.options):
            self._allowed = allowed_transitions(self.labels, scheme_of(model.input.schemes, self.labels)).view(np.uint8)

    def predict(self, shard: Shard, with_scores: bool) -> Prediction:
        labels = np.asarray(best_labels(self.weight_table(shard), self._allowed))
        return Prediction(labels, self.linear_scores(shard) if with_scores else None)
