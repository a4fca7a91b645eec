"""`CRF.tagger_`: a model with the methods of python-crfsuite's Tagger."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from perceptron.core import store
from perceptron.core.kernels.sorted_keys import MISSING
from perceptron.data.building import new_builder
from perceptron.data.keys import TRANSITIONS_NAME
from perceptron.sequence.tagger import Tagger
from perceptron.serving.sentences import (
    Sentence,
    add_sentences,
    checked_labels,
    checked_sentences,
    labels_by_sentence,
    marginals_by_sentence,
)


class Info(NamedTuple):
    """As in python-crfsuite, the numbers in the first three are strings."""

    header: dict[str, str]
    labels: dict[str, str]  # their numbers
    attributes: dict[str, str]  # likewise
    transitions: dict[tuple[str, str], float]  # by the label before and the label after
    state_features: dict[tuple[str, str], float]  # by feature and label


class CrfsuiteTagger:
    """It has a current sentence, which `set` or `tag` gives it."""

    def __init__(self, tagger: Tagger) -> None:
        self._tagger = tagger
        self._sentence: Sentence = []
        self._marginals: list[dict[str, float]] | None = None
        self._info: Info | None = None

    def labels(self) -> list[str]:
        return list(self._tagger.labels)

    def set(self, xseq: Iterable[Any]) -> None:
        self._sentence, self._marginals = list(checked_sentences([xseq])[0]), None

    def tag(self, xseq: Iterable[Any] | None = None) -> list[str]:
        if xseq is not None:
            self.set(xseq)
        return labels_by_sentence(self._tagger, [self._sentence])[0]

    def marginal(self, y: str, pos: int) -> float:
        """The probability that the token at this position has this label."""
        if self._marginals is None:
            self._marginals = marginals_by_sentence(self._tagger, [self._sentence])[0]
        if not 0 <= pos < len(self._marginals):
            raise ValueError(f"the sentence has {len(self._marginals)} tokens, and none at {pos}")
        return self._marginals[pos][self._known([y])[0]]

    def probability(self, yseq: Iterable[str]) -> float:
        """The probability of all these labels together."""
        labels = self._known(checked_labels([yseq], [self._sentence])[0])
        builder = new_builder(self._tagger.model.input, training=False)
        add_sentences(builder, self._tagger.token_features, [self._sentence])
        return self._tagger.path_probability(builder.finish(), labels) if labels else 1.0

    def _known(self, labels: list[str]) -> list[str]:
        for label in labels:
            if label not in self._tagger.labels:
                raise ValueError(f"the model has no label {label!r}")
        return labels

    def info(self) -> Info:
        """The weights that are not 0."""
        if self._info is None:
            self._info = _info_of(self._tagger)
        return self._info

    def close(self) -> None:
        """It holds no file open."""


def _info_of(tagger: Tagger) -> Info:
    model, labels, addresses = tagger.model, tagger.labels, tagger.weights.addresses()
    columns = model.feature_names(addresses.rows), addresses.previous_labels, addresses.labels, tagger.weights.weight
    transitions, states = {}, {}
    for name, previous, label, weight in zip(*columns, strict=True):
        if weight and previous == MISSING:
            states[name, labels[label]] = weight
        elif weight and name == TRANSITIONS_NAME:
            transitions[labels[previous], labels[label]] = weight
    attributes = _numbered(name for name, _ in states)
    counts = {"size": len(store.to_bytes(model)), "num_labels": len(labels), "num_attrs": len(attributes)}
    return Info(
        {name: str(count) for name, count in counts.items()}, _numbered(labels), attributes, transitions, states
    )


def _numbered(names: Iterable[str]) -> dict[str, str]:
    return {name: str(number) for number, name in enumerate(dict.fromkeys(names))}
