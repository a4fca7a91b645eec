"""The perceptron that labels sequences."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, Self

import numpy as np

from perceptron.core.options import Option
from perceptron.data.description import Description
from perceptron.data.formats.tokens.reader import with_templates
from perceptron.data.specs import ConllSpec, CrfsuiteSpec, InputSpec, TemplateSpec
from perceptron.estimators.sentences import SentenceEstimator, scores_of, sentences_to_fit
from perceptron.learning.class_weights import CLASS_WEIGHT
from perceptron.models.files import ONLY_PREDICTS
from perceptron.sequence.model import BIO
from perceptron.serving.sentences import checked_labels

_TOKENS_LOOKED_AT = 200
_HAS_FEATURES = "it makes features of tokens, and does not apply to dicts of features"

Path = str | os.PathLike[str]


@dataclass(eq=False, repr=False, kw_only=True)
class SequenceTagger(SentenceEstimator):
    """The averaged structured perceptron: `TYPE=mp` on sequences.

    X is a list of sentences, and y has a list of labels for each. A token is a string, or a tuple of columns such as
    (word, tag), of which `template` makes features; or else it is a dict of features, as in sklearn-crfsuite.
    """

    _type = "mp"
    _parameters = {BIO: "bio", CLASS_WEIGHT: "class_weight"}

    template: Path | None = None
    bio: bool | None = None
    min_count: int = 1
    mix: str = "adaptive"
    n_shards: int = 10
    n_iter: int = 10
    n_jobs: int | None = -1
    random_state: Any = 0
    lexicon: Path | None = None
    class_weight: Any = None
    warm_start: bool = False

    def fit(self, X: Iterable[Any], y: Iterable[Any], X_dev: Any = None, y_dev: Any = None) -> Self:
        """With a dev set, it keeps the round that scores best on it."""
        sentences = sentences_to_fit(X)
        init = getattr(self, "_model", None) if self.warm_start else None
        if init and init.is_compact:
            raise ValueError(f"warm_start: the model {ONLY_PREDICTS}")
        if init:
            spec = self._continued_spec(init.input)
        elif loaded := self._loaded_templates():
            spec = self._with_templates(loaded) if self.template or self.lexicon else loaded
        else:
            spec = self._spec_for(list(islice(chain.from_iterable(sentences), _TOKENS_LOOKED_AT)))
        self._fit(spec, sentences, y, X_dev, y_dev, init)
        return self

    def score(self, X: Iterable[Any], y: Iterable[Any]) -> float:
        """Chunk F1 for labels such as B-PER, and otherwise the share of tokens that are right."""
        predicted = self.predict(X)
        return scores_of(checked_labels(y, predicted), predicted).deciding.value

    def _flag_value(self, flag: Option[Any]) -> Any:
        if flag is CLASS_WEIGHT and isinstance(self.class_weight, Mapping):
            pairs = ",".join(f"{label}={weight}" for label, weight in self.class_weight.items())
            return flag.parse(pairs or None, spelled="class_weight")
        return super()._flag_value(flag)

    def _continued_spec(self, spec: InputSpec) -> InputSpec:
        """A warm start must make the features that its weights are for."""
        if not isinstance(spec, TemplateSpec):
            self._refuse_if_set(["template", "lexicon"], _HAS_FEATURES)
        elif self.template or self.lexicon:
            wanted = self._with_templates(spec)
            if wanted.lexicons != spec.lexicons or (self.template and wanted.template != spec.template):
                raise ValueError("warm_start: the model has another template or lexicon; to change them, turn it off")
        return spec

    def _with_templates(self, spec: TemplateSpec) -> TemplateSpec:
        template, lexicon = (os.fspath(path) if path else None for path in (self.template, self.lexicon))
        return with_templates(spec, Description(template=template, lexicon=lexicon))

    def _spec_for(self, first_tokens: list[Any]) -> InputSpec:
        first_token = first_tokens[0]
        if isinstance(first_token, Mapping):
            self._refuse_if_set(["template", "lexicon"], _HAS_FEATURES)
            return CrfsuiteSpec(format="crfsuite", supervised=True)
        if isinstance(first_token, str | bytes):
            columns = 1
        elif isinstance(first_token, tuple | list | np.ndarray) and len(first_token):
            columns = len(first_token)
            if self.template is None and _are_lists_of_features(first_tokens):
                raise ValueError(
                    f"a token such as {list(first_token)[:3]!r} is taken for columns, the word first, but these look "
                    "like features; perceptron.CRF takes those, or give a dict, such as dict.fromkeys(names, 1)"
                )
        else:
            raise ValueError(f"a token must be a string, a tuple of strings or a dict of features, not {first_token!r}")
        return self._with_templates(ConllSpec(format="conll", supervised=True, columns=columns, template=[]))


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
