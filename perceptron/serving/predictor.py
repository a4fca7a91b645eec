"""The public class that puts any model to use."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from perceptron.core.options import Option, whole
from perceptron.data.labels import as_python_values
from perceptron.models.files import open_trained_model
from perceptron.models.model import Model
from perceptron.prediction.predictor import ModelPredictor, shared_predictor
from perceptron.serving.rows import shards_of_rows
from perceptron.serving.sentences import (
    Labels,
    Sentence,
    checked_labels,
    checked_sentences,
    explanations_by_sentence,
    labels_by_sentence,
    marginals_by_sentence,
)

if TYPE_CHECKING:
    from perceptron.serving.texts import TextTagger

_TOP = Option("top", 10, whole(1), "")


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
        self._text_tagger: TextTagger | None = None
        self._has_sequences = model.input.has_sequences
        labels = self._predictor.classes
        self.classes_ = np.array(labels if self._has_sequences else as_python_values(labels))

    def predict(self, X: Any, held: Any = None) -> Any:
        """For sentences, a list of labels for each. For rows, an array of labels, their lists, numbers or points.

        `held` has a list for each sentence, with a label for each token that is to keep it, and None for the others.
        """
        predictor = self._predictor
        if predictor.model.input.is_treebank:
            from perceptron.serving.treebanks import annotated

            return annotated(predictor, checked_sentences(X), held)
        if self._has_sequences:
            sentences = checked_sentences(X)
            return labels_by_sentence(predictor, sentences, held=_checked_held(held, sentences))
        _refuse_held(held)
        return self._public(np.concatenate([predictor.answers(shard) for shard in shards_of_rows(predictor, X)]))

    def predict_proba(self, X: Any, held: Any = None) -> Any:
        """For sentences, a dict for each token. For rows, an array with a column for each of `classes_`."""
        predictor = self._only_if_not_treebank("predict_proba")
        if self._has_sequences:
            sentences = checked_sentences(X)
            return marginals_by_sentence(predictor, sentences, held=_checked_held(held, sentences))
        _refuse_held(held)
        return np.concatenate([predictor.probabilities(shard) for shard in shards_of_rows(predictor, X)], dtype=float)

    def spans(self, texts: Iterable[str], explain: int | None = None) -> list[list[dict[str, Any]]]:
        """For each text its entities: dicts of `start`, `end`, `label` and `confidence`. Offsets index the string.

        With `explain`, each also has the `score`, `features` and `others` of the method `explain`, for all its tokens.
        """
        if self._text_tagger is None:
            from perceptron.serving.texts import TextTagger

            self._text_tagger = TextTagger(self._only_if_not_treebank("spans"))
        return self._text_tagger.spans(texts, _TOP.parse(explain, "explain") if explain is not None else None)

    def explain(self, X: Any, top: int = 10) -> list[Any]:
        """A dict for each row or token: its `prediction`, that one's `score`, and the shares of the score.

        `features` has the `top` shares by name, and `others` is the sum of the rest.
        """
        predictor, top = self._only_if_not_treebank("explain"), _TOP.parse(top, "top")
        if self._has_sequences:
            return explanations_by_sentence(predictor, checked_sentences(X), top)
        explained = []
        for shard in shards_of_rows(predictor, X):
            answers = predictor.answers(shard)
            pairs = zip(self._public(answers).tolist(), predictor.explanations(shard, answers, top), strict=True)
            explained += [{"prediction": prediction, **each} for prediction, each in pairs]
        return explained

    def _only_if_not_treebank(self, method: str) -> ModelPredictor:
        if self._predictor.model.input.is_treebank:
            raise ValueError(f"{method} does not apply to a {self._predictor.model.type} model; use predict")
        return self._predictor

    def _public(self, answers: NDArray[Any]) -> NDArray[Any]:
        if self._predictor.model.input.several_labels:
            return np.fromiter((self.classes_[has].tolist() for has in answers), object, len(answers))
        return self.classes_[answers] if len(self.classes_) else answers


def _checked_held(held: Any, sentences: list[Sentence]) -> Labels | None:
    return None if held is None else checked_labels(held, sentences, "held")


def _refuse_held(held: Any) -> None:
    if held is not None:
        raise ValueError("held is for taggers, and this model predicts rows")
