"""What the estimators that label sequences share."""

from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from perceptron.core.records import replace
from perceptron.data.building import finished_shard, new_builder
from perceptron.data.io.blocks import Place
from perceptron.data.kernels.objects import TokenFeatures
from perceptron.data.schema import Totals
from perceptron.data.shard import Shard
from perceptron.data.specs import InputSpec, TemplateSpec
from perceptron.estimators.base import Estimator
from perceptron.evaluation.scorer import Batch, Scorer
from perceptron.evaluation.scores import Scores
from perceptron.learning.class_weights import class_weights_by_label
from perceptron.models.model import Model
from perceptron.prediction.predictor import predictor_for
from perceptron.serving.sentences import (
    SENTENCES_AT_ONCE,
    Sentence,
    add_sentences,
    checked_labels,
    checked_sentences,
    labels_by_sentence,
    marginals_by_sentence,
)


class SentenceEstimator(Estimator):
    _takes_sequences = True
    classes_: list[str]
    dev_scores_: list[float]

    def predict(self, X: Iterable[Any]) -> list[list[str]]:
        return self._by_sentence(labels_by_sentence, X)

    def predict_marginals(self, X: Iterable[Any]) -> list[list[dict[str, float]]]:
        """For each token, the probability of each label."""
        return self._by_sentence(marginals_by_sentence, X)

    def _by_sentence(self, answer: Callable[..., list[list[Any]]], X: Iterable[Any]) -> list[list[Any]]:
        tagger, sentences = self._predictor(), checked_sentences(X)
        if len(sentences) <= SENTENCES_AT_ONCE:
            return answer(tagger, sentences)
        with self._threads() as parallel_map:
            return answer(tagger, sentences, parallel_map)

    def _loaded_templates(self) -> TemplateSpec | None:
        """How a loaded model makes features of tokens, without what it found in its training data."""
        spec = self._loaded_input
        return replace(spec, schemes=None) if isinstance(spec, TemplateSpec) else None

    def _fit(
        self, spec: InputSpec, sentences: list[Sentence], y: Iterable[Any], X_dev: Any, y_dev: Any, init: Model | None
    ) -> None:
        """With a dev set, the model is that of the round that scores best on it."""
        learner, labels, features = self._learner(init), checked_labels(y, sentences), TokenFeatures(spec)
        if not any(map(any, labels)):
            raise ValueError("y has no labels")
        with_tokens = [number for number, sentence in enumerate(sentences) if sentence]
        if (X_dev is None) != (y_dev is None):
            raise ValueError("give both X_dev and y_dev, or neither")
        dev = checked_sentences(X_dev if X_dev is not None else [])
        dev_labels = checked_labels(y_dev if y_dev is not None else [], dev)
        self.dev_scores_ = []

        def judge(model: Model, totals: Totals) -> Scores:
            class_weights = class_weights_by_label(learner.settings.options, totals)
            scores = scores_of(dev_labels, labels_by_sentence(predictor_for(model), dev), class_weights)
            self.dev_scores_.append(scores.deciding.value)
            return scores

        def shard_of(records: NDArray[np.intp]) -> Shard:
            chosen = [with_tokens[record] for record in records.tolist()]
            builder = new_builder(spec, training=True)
            add_sentences(builder, features, [sentences[i] for i in chosen], [labels[i] for i in chosen], chosen)
            builder.locate(lambda number: Place("y, sentence", number))
            return finished_shard(builder)

        with self._threads() as parallel_map:
            shards = list(parallel_map(shard_of, self._records_of_shards(len(with_tokens), learner)))
            self._train(learner, spec, shards, parallel_map, init, judge if any(dev) else None)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.two_d_array = False
        return tags

    def _set_attributes(self) -> None:
        self.classes_ = list(self._model.labels)


def scores_of(
    gold: list[list[str]], predicted: list[list[str]], class_weights: dict[str, float] | None = None
) -> Scores:
    """Tokens without a gold label are left out."""
    names, gold_then_predicted = np.unique(list(chain(*gold, *predicted)), return_inverse=True)
    gold_ids, predicted_ids = np.split(gold_then_predicted, 2)
    weights = (names != "")[gold_ids].astype(float)
    if not weights.any():
        raise ValueError("there are no labels to score by")
    scorer, bounds = Scorer(class_weights), np.cumsum([0, *map(len, predicted)])
    scorer.add(Batch(names.tolist(), gold_ids, predicted_ids, weights, bounds))
    return scorer.result()


def sentences_to_fit(X: Iterable[Any]) -> list[Sentence]:
    sentences = checked_sentences(X)
    if not any(sentences):
        raise ValueError("X has no tokens")
    return sentences
