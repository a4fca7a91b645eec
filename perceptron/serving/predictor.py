"""The public class that puts any model to use."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from perceptron.data.labels import as_python_values
from perceptron.learning.model import Model
from perceptron.learning.model_files import open_trained_model
from perceptron.learning.predictor import Labeller, Regressor, Transformer
from perceptron.serving.rows import shards_of_rows
from perceptron.serving.sentences import checked_sentences, labels_by_sentence, marginals_by_sentence


class Predictor:
    """Predicts with a model file. One may be shared between threads, and used after a fork.

    `part` picks from a model such as `kmeans+pca`; by default the first.
    """

    classes_: NDArray[Any]

    def __init__(self, path: str | os.PathLike[str], part: str | None = None) -> None:
        model = open_trained_model(os.fspath(path), part, copied=True)
        self.__setstate__(model.parts()[part] if part else model)

    def __getstate__(self) -> Model:
        return self._predictor.model

    def __setstate__(self, model: Model) -> None:
        self._predictor = model.shared_predictor()
        self._has_sequences = model.input.has_sequences
        labels = self._predictor.labels if isinstance(self._predictor, Labeller) else []
        self.classes_ = np.array(labels if self._has_sequences else as_python_values(labels))

    def predict(self, X: Any) -> Any:
        """For sentences, a list of labels for each. For rows, an array of labels, numbers or coordinates."""
        predictor = self._predictor
        if self._has_sequences:
            return labels_by_sentence(predictor, checked_sentences(X))
        shards = shards_of_rows(predictor, X)
        if isinstance(predictor, Labeller):
            return np.concatenate([self.classes_[predictor.predict(shard, False).labels] for shard in shards])
        if isinstance(predictor, Regressor):
            return np.concatenate([predictor.predict(shard) for shard in shards])
        assert isinstance(predictor, Transformer)
        return np.concatenate([predictor.transform(shard) for shard in shards])

    def predict_proba(self, X: Any) -> Any:
        """For sentences, a dict for each token. For rows, an array with a column for each of `classes_`."""
        predictor = self._predictor
        if self._has_sequences:
            return marginals_by_sentence(predictor, checked_sentences(X))
        if not isinstance(predictor, Labeller):
            raise ValueError(f"this {predictor.model.type} model predicts no labels, so it has no probabilities")
        return np.concatenate([predictor.probabilities(shard) for shard in shards_of_rows(predictor, X)], dtype=float)
