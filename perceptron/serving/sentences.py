"""Tagging sentences that are lists of tokens."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from perceptron.core.errors import BadRecord
from perceptron.core.threads import Map
from perceptron.data.building import new_builder
from perceptron.data.kernels.builder import Builder
from perceptron.data.kernels.objects import TokenFeatures
from perceptron.prediction.predictor import ModelPredictor
from perceptron.sequence.tagger import Tagger

SENTENCES_AT_ONCE = 2000

Sentence = list[Any]


def checked_sentences(X: Iterable[Any]) -> list[Sentence]:
    return [sentence if type(sentence) is list else _as_list(sentence) for sentence in X]


def _as_list(sentence: Any) -> Sentence:
    if isinstance(sentence, str | Mapping):
        raise ValueError("X must be a list of sentences, each a list of tokens, such as [['Hello', 'world']]")
    return list(sentence)


def add_sentences(
    builder: Builder,
    features: TokenFeatures,
    sentences: list[Sentence],
    labels: list[list[str]] | None = None,
    numbers: list[int] | None = None,
) -> None:
    """`numbers` are the sentences' positions in X, for messages."""
    try:
        features.add(builder, sentences, labels, numbers)
    except BadRecord as bad:
        raise ValueError(str(bad)) from None


def labels_by_sentence(tagger: ModelPredictor, sentences: list[Sentence], parallel_map: Map = map) -> list[list[str]]:
    return _by_sentence(Tagger.labels_of, tagger, sentences, parallel_map)


def marginals_by_sentence(
    tagger: ModelPredictor, sentences: list[Sentence], parallel_map: Map = map
) -> list[list[dict[str, float]]]:
    return _by_sentence(_marginals, tagger, sentences, parallel_map)


def _marginals(tagger: Tagger, builder: Builder) -> list[dict[str, float]]:
    return [dict(zip(tagger.labels, row, strict=True)) for row in tagger.probabilities(builder.finish()).tolist()]


def _by_sentence(
    of_tokens: Callable[[Tagger, Builder], list[Any]],
    tagger: ModelPredictor,
    sentences: list[Sentence],
    parallel_map: Map,
) -> list[list[Any]]:
    if len(sentences) > SENTENCES_AT_ONCE:
        parts = (sentences[first : first + SENTENCES_AT_ONCE] for first in range(0, len(sentences), SENTENCES_AT_ONCE))
        of_part = partial(_by_sentence, of_tokens, tagger, parallel_map=map)
        return [sentence for part in parallel_map(of_part, parts) for sentence in part]
    assert isinstance(tagger, Tagger)
    builder = new_builder(tagger.model.input, training=False)
    add_sentences(builder, tagger.token_features, sentences)
    results, end = of_tokens(tagger, builder), 0
    return [results[end : (end := end + len(sentence))] for sentence in sentences]
