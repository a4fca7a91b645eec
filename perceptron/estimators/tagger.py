"""The estimator that labels sequences."""

import os
import re
from collections.abc import Iterable, Mapping
from itertools import chain, islice, pairwise
from typing import Any, Self

import numpy as np

from perceptron.data.building import finished_shard, new_builder
from perceptron.data.formats.blocks import Place
from perceptron.data.formats.tokens import read_templates
from perceptron.data.kernels.objects import add_items, add_tokens
from perceptron.data.shard import Shard
from perceptron.data.specs import ConllSpec, CrfsuiteSpec, InputSpec, TemplateSpec
from perceptron.estimators.base import Estimator
from perceptron.evaluation.scorer import Scorer
from perceptron.learning.predictor import Labeller
from perceptron.sequence.model import BIO

_SENTENCES_AT_ONCE = 2000
_TOKENS_LOOKED_AT = 200


class SequenceTagger(Estimator):
    """The averaged structured perceptron: `TYPE=mp` on sequences.

    X is a list of sentences, and y has a list of labels for each. A token is a string, or a tuple of columns such as
    (word, tag), of which `template` makes features; or else it is a dict of features, as in sklearn-crfsuite.
    """

    _type = "mp"
    _parameters = {BIO: "bio"}
    _takes_sequences = True

    def __init__(
        self,
        *,
        template: str | os.PathLike[str] | None = None,
        bio: bool = False,
        min_count: int = 1,
        mix: str = "adaptive",
        n_shards: int = 10,
        n_iter: int = 10,
        n_jobs: int | None = -1,
        random_state: Any = 0,
    ) -> None:
        self.template = template
        self.bio = bio
        self.min_count = min_count
        self.mix = mix
        self.n_shards = n_shards
        self.n_iter = n_iter
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Iterable[Any], y: Iterable[Any]) -> Self:
        sentences = _sentences(X)
        labels = _labels(y, sentences)
        with_tokens = [number for number, sentence in enumerate(sentences) if sentence]
        if not with_tokens:
            raise ValueError("X has no tokens")
        learner, spec = self._learner(), self._spec_for(list(islice(chain.from_iterable(sentences), _TOKENS_LOOKED_AT)))

        def shard_of(records: Any) -> Shard:
            chosen = [with_tokens[record] for record in records.tolist()]
            return _shard(spec, [sentences[i] for i in chosen], [labels[i] for i in chosen], chosen, training=True)

        with self._threads() as parallel_map:
            shards = list(parallel_map(shard_of, self._records_of_shards(len(with_tokens), learner)))
            self._train(learner, spec, shards, parallel_map)
        return self

    def predict(self, X: Iterable[Any]) -> list[list[str]]:
        tagger, sentences = self._predictor(), _sentences(X)
        assert isinstance(tagger, Labeller)
        names = np.array(tagger.labels, object)

        def tag(first: int) -> list[list[str]]:
            part = sentences[first : first + _SENTENCES_AT_ONCE]
            lengths = [len(sentence) for sentence in part]
            shard = _shard(
                self._model.input, part, [[""] * length for length in lengths], [0] * len(part), training=False
            )
            labels = names[tagger.predict(shard, with_scores=False).labels].tolist()
            return [labels[start:end] for start, end in pairwise(np.cumsum([0, *lengths]).tolist())]

        with self._threads() as parallel_map:
            return list(chain.from_iterable(parallel_map(tag, range(0, len(sentences), _SENTENCES_AT_ONCE))))

    def score(self, X: Iterable[Any], y: Iterable[Any]) -> float:
        """Chunk F1 for labels such as B-PER, and otherwise the share of tokens that are right."""
        predicted = self.predict(X)
        gold = _labels(y, predicted)
        names, gold_then_predicted = np.unique(list(chain(*gold, *predicted)), return_inverse=True)
        gold_ids, predicted_ids = np.split(gold_then_predicted, 2)
        scorer = Scorer()
        scorer.add(names.tolist(), gold_ids, predicted_ids, sentence_bounds=np.cumsum([0, *map(len, predicted)]))
        return scorer.result().deciding.value

    def _spec_for(self, first_tokens: list[Any]) -> InputSpec:
        first_token = first_tokens[0]
        if isinstance(first_token, Mapping):
            if self.template is not None:
                raise ValueError("a template makes features of tokens; it does not apply to dicts of features")
            return CrfsuiteSpec(format="crfsuite", supervised=True)
        if isinstance(first_token, str):
            columns = 1
        elif isinstance(first_token, tuple | list | np.ndarray) and len(first_token):
            columns = len(first_token)
            if self.template is None and _are_lists_of_features(first_tokens):
                raise ValueError(
                    f"a token such as {list(first_token)[:3]!r} is taken for columns, the word first, but these look "
                    "like features; give them as a dict, such as dict.fromkeys(names, 1) or {'vector': numbers}"
                )
        else:
            raise ValueError(f"a token must be a string, a tuple of strings or a dict of features, not {first_token!r}")
        template = read_templates(os.fspath(self.template) if self.template else None, columns)
        return ConllSpec(format="conll", supervised=True, columns=columns, template=template)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.two_d_array = False
        return tags

    def _set_attributes(self) -> None:
        self.classes_ = list(self._model.labels)


def _are_lists_of_features(tokens: list[Any]) -> bool:
    """Such as ["bias", "w=Dogs"], or a word's vector."""
    lists = [token for token in tokens if isinstance(token, tuple | list | np.ndarray)]
    cells = [cell for token in lists for cell in token]
    named = sum(isinstance(cell, str) and re.search(r"[^\W\d]\S*[=:].", cell) is not None for cell in cells)
    first_cells = [token[0] for token in lists if len(token)]
    if all(isinstance(cell, float | np.floating) for cell in first_cells):
        return True
    starts_with_word = len(set(map(str, first_cells))) > 1 and not all(
        re.search(r".[=:].", str(cell)) for cell in first_cells
    )
    return 3 * named > len(cells) and not starts_with_word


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


def _shard(
    spec: InputSpec, sentences: list[list[Any]], labels: list[list[str]], numbers: list[int], training: bool
) -> Shard:
    """`numbers` are the sentences' positions in X, for messages."""
    builder = new_builder(spec, training)
    if isinstance(spec, TemplateSpec):
        add_tokens(builder, spec.parsed_templates(), spec.template_columns, sentences, labels, numbers)
    else:
        add_items(builder, sentences, labels, numbers)
    builder.locate(lambda number: Place("y, sentence", number))
    return finished_shard(builder)
