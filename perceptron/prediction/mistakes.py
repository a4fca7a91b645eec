"""A model's most confident mistakes, in their context."""

from bisect import bisect_right
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from perceptron.core.kernels.sorted_keys import MISSING
from perceptron.data.formats.reader import TextReader
from perceptron.data.io.blocks import Block
from perceptron.data.shard import Shard
from perceptron.evaluation.scores import Mistake
from perceptron.prediction.labels import GivesLabels
from perceptron.prediction.predictor import weights_of

_WORDS_EACH_SIDE = 5
_BYTES_OF_A_ROW = 200


def most_confident(mistakes: Iterable[Mistake], most: int) -> list[Mistake]:
    """Mistakes that are equally confident keep their order."""
    return sorted(mistakes, key=lambda mistake: -mistake.probability)[:most]


def mistakes_in(
    labeller: GivesLabels,
    block: Block[Any],
    shard: Shard,
    predicted: NDArray[np.uint32],
    probabilities: NDArray[Any],
    most: int,
) -> list[Mistake]:
    positions = {label: position for position, label in enumerate(labeller.labels)}
    own_labels = np.asarray(shard.labels)
    labelled = np.flatnonzero((own_labels != MISSING) & (weights_of(shard) > 0))
    gold = np.array([positions.get(label, -1) for label in shard.label_names], int)[own_labels[labelled]]
    wrong = labelled[gold != predicted[labelled]]
    confidence = probabilities[wrong, predicted[wrong]]
    chosen = wrong[np.argsort(-confidence, kind="stable")[:most]].tolist()
    if not chosen:
        return []
    contexts: list[dict[str, Any]]
    if shard.spans is not None and shard.bounds is not None:
        assert isinstance(labeller.reader, TextReader)
        words = labeller.reader.words(block)
        places = [block.place_at(shard.spans[3 * token]) for token in chosen]
        contexts = [
            {"file": file, "line": line, "context": _around(token, shard.bounds, words)}
            for token, (file, line) in zip(chosen, places, strict=True)
        ]
    else:  # cbind() makes two examples of each row
        contexts = [row_in_context(block, example * block.record_count // shard.example_count) for example in chosen]
    return [
        Mistake(
            **context,
            gold=shard.label_names[own_labels[example]],
            predicted=labeller.labels[predicted[example]],
            probability=float(probabilities[example, predicted[example]]),
        )
        for example, context in zip(chosen, contexts, strict=True)
    ]


def row_in_context(block: Block[Any], row: int) -> dict[str, Any]:
    """The fields of a `Mistake` that say where it is."""
    file, line = block.place_of(block.lines[row])
    text = block.text[block.starts[row] : block.ends[row]][:_BYTES_OF_A_ROW]
    return {"file": file, "line": line, "context": str(text, "utf-8", "ignore")}


def _around(token: int, bounds: memoryview, words: list[str]) -> str:
    sentence = bisect_right(bounds, token) - 1
    first = max(bounds[sentence], token - _WORDS_EACH_SIDE)
    end = min(bounds[sentence + 1], token + _WORDS_EACH_SIDE + 1)
    return " ".join([*words[first:token], f"[{words[token]}]", *words[token + 1 : end]])
