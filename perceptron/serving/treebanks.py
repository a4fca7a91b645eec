"""Parsing or jointly tagging sentences that are lists of tokens."""

from itertools import islice
from typing import Any

from perceptron.core.records import replace
from perceptron.data.building import new_builder
from perceptron.data.formats.treebank.labels import LEMMA
from perceptron.data.formats.treebank.reader import TreebankReader
from perceptron.data.unicode import composed, standard_word
from perceptron.prediction.predictor import ModelPredictor
from perceptron.serving.sentences import SENTENCES_AT_ONCE, Sentence, add_sentences


def annotated(predictor: ModelPredictor, sentences: list[Sentence], held: Any) -> list[list[Any]]:
    if held is not None:
        raise ValueError(f"held does not apply to a {predictor.model.type} model")
    parts = (sentences[first : first + SENTENCES_AT_ONCE] for first in range(0, len(sentences), SENTENCES_AT_ONCE))
    return [sentence for part in parts for sentence in _annotated(predictor, part)]


def _annotated(predictor: ModelPredictor, sentences: list[Sentence]) -> list[list[Any]]:
    assert isinstance(reader := predictor.reader, TreebankReader)
    seen = reader.spec.seen or ["form"]
    sentences = [[_standardised(token, seen) for token in sentence] for sentence in sentences]
    builder = new_builder(reader.spec, training=False)
    add_sentences(builder, reader.token_features, sentences)
    shard = builder.finish()
    if LEMMA in (reader.spec.learned or []):
        place = seen.index("form")
        words = [token[place] for sentence in sentences for token in sentence]
        shard = replace(shard, words=memoryview("\n".join(str(word).replace("\n", " ") for word in words).encode()))
    answers = iter(predictor.answers(shard))
    return [list(islice(answers, len(sentence))) for sentence in sentences]


def _standardised(token: Any, seen: list[str]) -> Any:
    """As `Sentence.standardised`. What is not a token stays as it is, to be refused."""
    cells = (token,) if isinstance(token, str) else token
    if not isinstance(cells, tuple | list) or len(cells) != len(seen):
        return token
    return tuple(
        (standard_word if name == "form" else composed)(cell) if isinstance(cell, str) else cell
        for name, cell in zip(seen, cells, strict=True)
    )
