"""Tagging sentences that are lists of tokens."""

from collections.abc import Callable, Iterable, Mapping
from math import isnan
from typing import Any

from perceptron.core.errors import BadRecord
from perceptron.core.threads import Map
from perceptron.data.building import new_builder
from perceptron.data.kernels.builder import Builder
from perceptron.data.kernels.objects import TokenFeatures
from perceptron.data.shard import Shard
from perceptron.prediction.explanations import Explanation
from perceptron.prediction.predictor import ModelPredictor
from perceptron.sequence.tagger import Tagger

SENTENCES_AT_ONCE = 2000

Sentence = list[Any]
Labels = list[list[str]]  # of each sentence


def checked_sentences(X: Iterable[Any]) -> list[Sentence]:
    return [sentence if type(sentence) is list else _as_list(sentence) for sentence in X]


def _as_list(sentence: Any) -> Sentence:
    if type(sentence).__name__ == "ItemSequence":  # python-crfsuite's, which cannot be iterated over
        return list(sentence.items())
    if isinstance(sentence, str | bytes | Mapping):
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


def checked_labels(y: Iterable[Any], sentences: list[Sentence], name: str = "y") -> Labels:
    """A label that is None or NaN becomes empty. `name` is what messages call the labels."""
    labels = [[_label_text(tag) for tag in tags] for tags in y]
    if len(labels) != len(sentences):
        raise ValueError(f"X has {len(sentences)} sentences, and {name} has {len(labels)}")
    for number, (sentence, tags) in enumerate(zip(sentences, labels, strict=True)):
        if len(sentence) != len(tags):
            raise ValueError(f"sentence {number} has {len(sentence)} tokens and {len(tags)} labels")
    return labels


def _label_text(tag: Any) -> str:
    if tag is None or (isinstance(tag, float) and isnan(tag)):
        return ""
    return tag.decode() if isinstance(tag, bytes) else str(tag)


def labels_by_sentence(
    tagger: ModelPredictor, sentences: list[Sentence], parallel_map: Map = map, held: Labels | None = None
) -> list[list[str]]:
    return _by_sentence(_held_labels if held else Tagger.labels_of, tagger, sentences, parallel_map, held)


def marginals_by_sentence(
    tagger: ModelPredictor, sentences: list[Sentence], parallel_map: Map = map, held: Labels | None = None
) -> list[list[dict[str, float]]]:
    return _by_sentence(_marginals, tagger, sentences, parallel_map, held)


def explanations_by_sentence(tagger: ModelPredictor, sentences: list[Sentence], top: int) -> list[list[Explanation]]:
    def explanations(tagger: Tagger, builder: Builder) -> list[Explanation]:
        labels = tagger.answers(shard := builder.finish())
        explained = zip(labels.tolist(), tagger.explanations(shard, labels, top), strict=True)
        return [{"prediction": tagger.labels[label], **each} for label, each in explained]

    return _by_sentence(explanations, tagger, sentences, map, None)


def _shard_of(tagger: Tagger, builder: Builder) -> Shard:
    shard = builder.finish()
    return tagger.holding_labels(shard, "held") if shard.label_names else shard


def _held_labels(tagger: Tagger, builder: Builder) -> list[str]:
    return [tagger.labels[label] for label in tagger.answers(_shard_of(tagger, builder)).tolist()]


def _marginals(tagger: Tagger, builder: Builder) -> list[dict[str, float]]:
    probabilities = tagger.probabilities(_shard_of(tagger, builder))
    return [dict(zip(tagger.labels, row, strict=True)) for row in probabilities.tolist()]


def _by_sentence(
    of_tokens: Callable[[Tagger, Builder], list[Any]],
    tagger: ModelPredictor,
    sentences: list[Sentence],
    parallel_map: Map,
    held: Labels | None,
) -> list[list[Any]]:
    if len(sentences) > SENTENCES_AT_ONCE:

        def of_part(first: int) -> list[list[Any]]:
            part = slice(first, first + SENTENCES_AT_ONCE)
            return _by_sentence(of_tokens, tagger, sentences[part], map, held and held[part])

        parts = parallel_map(of_part, range(0, len(sentences), SENTENCES_AT_ONCE))
        return [sentence for part in parts for sentence in part]
    assert isinstance(tagger, Tagger)
    builder = new_builder(tagger.model.input, training=False)
    add_sentences(builder, tagger.token_features, sentences, held)
    results, end = of_tokens(tagger, builder), 0
    return [results[end : (end := end + len(sentence))] for sentence in sentences]
