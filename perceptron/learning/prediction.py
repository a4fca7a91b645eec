"""Running a model over files, a block at a time, and scoring what it says."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from perceptron.core.errors import UserError, listing
from perceptron.core.kernels.buffers import array_of
from perceptron.core.kernels.hashing import hash64
from perceptron.core.kernels.sorted_keys import MISSING, find_keys
from perceptron.core.store import Bundle, Meta
from perceptron.core.threads import map_in_order
from perceptron.data.dataset import prepare
from perceptron.data.formats.blocks import Block
from perceptron.data.formats.sources import CHUNK_BYTES, Source
from perceptron.evaluation.scorer import Scorer
from perceptron.learning.model import Model, Prediction

Result = TypeVar("Result")


def predict_blocks(
    model: Model, source: Source, use: Callable[[Block, Bundle, Prediction], Result], *, scores: bool, need_labels: bool
) -> Iterator[Result]:
    """What `use` makes of each block, its examples and their prediction, in input order."""

    def predict(block: Block) -> Result:
        shard = prepare(model.reader, [block], training=False)
        if model.reader.spec["format"] == "crfsuite":
            _check_label_column(model, shard.meta["labels"], source)
        return use(block, shard, model.predict(shard, scores))

    dialect = model.reader.dialect(source, need_labels)
    size = CHUNK_BYTES if model.reader.sequences and not scores else model.portion(CHUNK_BYTES)
    return map_in_order(predict, model.reader.blocks(source, dialect, size))


def _check_label_column(model: Model, labels: list[str], source: Source) -> None:
    """Where the label comes first, a file that lacks it would lose each token's first attribute unnoticed."""
    if set(model.labels).isdisjoint(labels):
        keys = array_of("Q", sorted({hash64(label.encode()) for label in labels}))
        if any(row != MISSING for row in find_keys(model.bundle["keys"], keys)):
            raise UserError(
                f"{source.name}: its first column ({listing(labels, 3)}) has attributes, not labels; "
                "where a token has no label, start its line with a tab"
            )


def evaluate(model: Model, sources: list[Source]) -> Meta:
    """The scores, with `unseen` for the labels that the model lacks and `unlabelled` for rows left out."""
    if not model.supervised:
        return measure(list(model.parts().values()), sources)
    scorer, unlabelled = Scorer(), 0
    known = set(model.labels)
    for source in sources:
        predicted = predict_blocks(
            model, source, lambda *parts: parts[1:], scores=model.probabilistic, need_labels=True
        )
        for shard, prediction in predicted:
            names = model.labels + sorted(set(shard.meta["labels"]) - known)
            position = {name: number for number, name in enumerate(names)}
            local = np.asarray(shard["labels"])
            labelled = local != MISSING
            unlabelled += int((~labelled).sum())
            gold = np.array([position[label] for label in shard.meta["labels"]], int)[local[labelled]]
            bounds = np.cumsum(np.append(0, labelled))[np.asarray(shard["bounds"])] if "bounds" in shard else None
            scorer.add(names, gold, prediction.labels[labelled], bounds)
            if model.probabilistic and prediction.scores is not None:
                scorer.add_probabilities(gold, prediction.scores[labelled])
    seen = sorted(scorer.labels.gold)
    if not seen:
        raise UserError(f"{sources[0].name}: has no labelled examples to score")
    if known.isdisjoint(seen):
        raise UserError(
            f"{sources[0].name}: its labels ({listing(seen)}) are not the model's ({listing(model.labels)})"
        )
    return scorer.result() | {"unseen": [label for label in seen if label not in known], "unlabelled": unlabelled}


def measure(models: list[Model], sources: list[Source]) -> Meta:
    """How well models that learned without labels, and share a reader, fit the rows."""
    reader = models[0].reader

    def measured(block: Block) -> tuple[int, list[np.ndarray]]:
        shard = prepare(reader, [block], training=False)
        return shard.meta["examples"], [model.measure(shard) for model in models]

    blocks = (block for each in sources for block in reader.blocks(each, reader.dialect(each, False), CHUNK_BYTES))
    results = list(map_in_order(measured, blocks))
    scores: Meta = {"examples": sum(rows for rows, _ in results)}
    if not scores["examples"]:
        raise UserError(f"{sources[0].name}: has no examples to score")
    for place, model in enumerate(models):
        scores |= model.figures(np.sum([sums[place] for _, sums in results], axis=0))
    return scores
