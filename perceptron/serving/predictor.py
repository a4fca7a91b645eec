"""The public class that puts any model to use."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from perceptron.data.labels import as_python_values
from perceptron.models.files import open_trained_model
from perceptron.models.model import Model
from perceptron.prediction.predictor import shared_predictor
from perceptron.serving.rows import shards_of_rows
from perceptron.serving.sentences import checked_sentences, labels_by_sentence, marginals_by_sentence


class Predictor:
    """Predicts with a model file. One may be shared between threads, and used after a fork.

    `part` picks from a model such as `kmeans+pca`; by default the first.
    """

    classes_: NDArray[Any]

    def __init__(self, path: str | os.PathLike[str], part: str | None = None) -> None:
        model = open_trained_model(os.fspath(path), part)
        self.__setstate__(model.parts()[part] if part else model)

    def __getstate__(self) -> Model:
        return self._predictor.model

    def __setstate__(self, model: Model) -> None:
        self._predictor = shared_predictor(model)
        self._has_sequences = model.input.has_sequences
        labels = self._predictor.classes
        self.classes_ = np.array(labels if self._has_sequences else as_python_values(labels))

    def predict(self, X: Any) -> Any:
        """For sentences, a list of labels for each. For rows, an array of labels, numbers or coordinates."""
        predictor = self._predictor
        if self._has_sequences:
            return labels_by_sentence(predictor, checked_sentences(X))
        answers = np.concatenate([predictor.answers(shard) for shard in shards_of_rows(predictor, X)])
        return self.classes_[answers] if len(self.classes_) else answers

    def predict_proba(self, X: Any) -> Any:
        """For sentences, a dict for each token. For rows, an array with a column for each of `classes_`."""
        predictor = self._predictor
        if self._has_sequences:
            return marginals_by_sentence(predictor, checked_sentences(X))
        return np.concatenate([predictor.probabilities(shard) for shard in shards_of_rows(predictor, X)], dtype=float)
