"""The estimator that labels sequences."""

import os
from collections.abc import Iterable, Mapping
from itertools import chain, pairwise
from typing import Any, Self

import numpy as np

from perceptron.core.store import Bundle
from perceptron.data.dataset import built
from perceptron.data.formats import reader_for
from perceptron.data.formats.columns import Templated
from perceptron.data.formats.reader import Reader
from perceptron.data.kernels.builder import Builder
from perceptron.data.kernels.objects import add_items, add_tokens
from perceptron.estimators.base import Estimator
from perceptron.evaluation.display import deciding
from perceptron.evaluation.scorer import Scorer

_SENTENCES_AT_ONCE = 2000


class SequenceTagger(Estimator):
    """The averaged structured perceptron: `TYPE=mp` on sequences.

    X is a list of sentences, and y has a list of labels for each. A token is a string, or a tuple of columns such as
    (word, tag), of which `template` makes features; or else it is a dict of features, as in sklearn-crfsuite.
    """

    _type = "mp"
    _flags = {"bio": "bio"}

    def __init__(
        self, *, template: str | os.PathLike[str] | None = None, bio: bool = False, min_count: int = 1,
        mix: str = "adaptive", n_shards: int = 10, n_iter: int = 10, n_jobs: int | None = -1, random_state: Any = 0,
    ) -> None:  # fmt: skip
        self.template, self.bio, self.min_count, self.mix = template, bio, min_count, mix
        self.n_shards, self.n_iter, self.n_jobs, self.random_state = n_shards, n_iter, n_jobs, random_state

    def fit(self, X: Iterable[Any], y: Iterable[Any]) -> Self:
        sentences = _sentences(X)
        labels = _labels(y, sentences)
        kept = [number for number, sentence in enumerate(sentences) if sentence]
        if not kept:
            raise ValueError("X has no tokens")
        learner, reader = self._learner(), self._reader_for(sentences[kept[0]][0])

        def shard(numbers: Any) -> Bundle:
            chosen = [kept[number] for number in numbers.tolist()]
            return _shard(reader, [sentences[i] for i in chosen], [labels[i] for i in chosen], training=True)

        with self._threads() as each:
            self._train(learner, reader, list(each(shard, self._dealt(len(kept), learner))), each)
        return self

    def predict(self, X: Iterable[Any]) -> list[list[str]]:
        model, sentences = self._model, _sentences(X)
        names = np.array(model.labels, object)

        def tag(first: int) -> list[list[str]]:
            part = sentences[first : first + _SENTENCES_AT_ONCE]
            lengths = [len(sentence) for sentence in part]
            shard = _shard(model.reader, part, [[""] * length for length in lengths], training=False)
            labels = names[model.predict(shard, scores=False).labels].tolist()
            return [labels[start:end] for start, end in pairwise(np.cumsum([0, *lengths]).tolist())]

        with self._threads() as each:
            return list(chain.from_iterable(each(tag, range(0, len(sentences), _SENTENCES_AT_ONCE))))

    def score(self, X: Iterable[Any], y: Iterable[Any]) -> float:
        """Chunk F1 for labels such as B-PER, and otherwise the share of tokens that are right."""
        predicted = self.predict(X)
        names, ids = np.unique([*chain(*_labels(y, predicted), *predicted)], return_inverse=True)
        scorer = Scorer()
        scorer.add(names.tolist(), *np.split(ids, 2), bounds=np.cumsum([0, *map(len, predicted)]))  # type: ignore[misc]
        scores = scorer.result()
        return float(scores[deciding(scores)])

    def _reader_for(self, token: Any) -> Reader:
        if isinstance(token, Mapping):
            if self.template is not None:
                raise ValueError("a template makes features of tokens; it does not apply to dicts of features")
            return reader_for({"format": "crfsuite", "supervised": True})
        if not isinstance(token, str | tuple | list | np.ndarray) or not (isinstance(token, str) or len(token)):
            raise ValueError(f"a token must be a string, a tuple of strings or a dict of features, not {token!r}")
        columns = 1 if isinstance(token, str) else len(token)
        template = Templated.choose_templates(os.fspath(self.template) if self.template else None, columns)
        return reader_for({"format": "conll", "supervised": True, "columns": columns, "template": template})

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.two_d_array = False
        return tags

    def _describe(self) -> None:
        self.classes_ = list(self._bundle.meta["labels"])


def _sentences(X: Iterable[Any]) -> list[list[Any]]:
    sentences = list(X)
    if any(isinstance(sentence, str | Mapping) for sentence in sentences):
        raise ValueError("X must be a list of sentences, each a list of tokens, such as [['Hello', 'world']]")
    return [list(sentence) for sentence in sentences]


def _labels(y: Iterable[Any], sentences: list[list[Any]]) -> list[list[str]]:
    labels = [["" if _is_missing(tag) else str(tag) for tag in tags] for tags in y]
    if len(labels) != len(sentences):
        raise ValueError(f"X has {len(sentences)} sentences, and y has {len(labels)}")
    for number, (sentence, tags) in enumerate(zip(sentences, labels, strict=True)):
        if len(sentence) != len(tags) or "" in tags:
            raise ValueError(f"sentence {number} has {len(sentence)} tokens and {sum(map(bool, tags))} labels")
    return labels


def _is_missing(tag: Any) -> bool:
    return tag is None or (isinstance(tag, float) and np.isnan(tag))


def _shard(reader: Reader, sentences: list[list[Any]], labels: list[list[str]], training: bool) -> Bundle:
    builder = Builder(training)
    if isinstance(reader, Templated):
        add_tokens(builder, reader.templates, reader.spec.get("columns", 1), sentences, labels)
    else:
        add_items(builder, sentences, labels)
    return built(builder, sequences=True)
