"""Running a model over files, a block at a time, and scoring what it says."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from perceptron.dataset import prepare
from perceptron.errors import UserError, listing
from perceptron.formats.blocks import Block
from perceptron.formats.columns import Conll, column_layout
from perceptron.formats.sources import CHUNK_BYTES, Source
from perceptron.kernels.names import split_names
from perceptron.kernels.sorted_keys import MISSING
from perceptron.metrics import Scorer
from perceptron.models.base import Model, Prediction
from perceptron.store import Bundle, Meta
from perceptron.threads import map_in_order

Result = TypeVar("Result")


def predict_blocks(
    model: Model, source: Source, use: Callable[[Block, Bundle, Prediction], Result], *, scores: bool, need_labels: bool
) -> Iterator[Result]:
    """What `use` makes of each block, its examples and their prediction, in input order."""

    def predict(block: Block) -> Result:
        shard = prepare(model.reader, [block], training=False)
        return use(block, shard, model.predict(shard, scores))

    dialect = model.reader.dialect(source, need_labels)
    return map_in_order(predict, model.reader.blocks(source, dialect, CHUNK_BYTES))


def evaluate(model: Model, sources: list[Source]) -> Meta:
    """The scores, with `unseen` for the labels that the model lacks and `unlabelled` for rows left out."""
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


def evaluate_tagged(sources: list[Source]) -> Meta:
    """The scores of files whose last two columns are the right label and the predicted one."""
    scorer = Scorer()
    for source in sources:
        tabs, columns, line = column_layout(source)
        if columns == 1:
            raise UserError(f"{source.name}:{line}: expected the right and the predicted label; for rows, give --model")
        if not columns:
            continue
        # Read as tagging data whose one feature is the right label and whose label is the prediction.
        reader = Conll({"supervised": True, "columns": columns - 1, "template": [f"U%x[0,{columns - 2}]"]})
        for block in reader.blocks(source, {"tabs": tabs, "labelled": True}, CHUNK_BYTES):
            shard = prepare(reader, [block])
            features = np.array(split_names(shard["names"], shard["name_ends"]), object)[np.argsort(shard["ids"])]
            names, ids = np.unique([name[1:] for name in features] + shard.meta["labels"], return_inverse=True)
            gold, predicted = ids[np.asarray(shard["features"])], ids[len(features) + np.asarray(shard["labels"])]
            scorer.add(names.tolist(), gold, predicted, np.asarray(shard["bounds"]))
    if not scorer.labels.gold:
        raise UserError(f"{sources[0].name}: is empty; there is nothing to score")
    if scorer.labels.gold.keys().isdisjoint(scorer.labels.found) and len(scorer.labels.gold) > 2:
        raise UserError(f"{sources[0].name}: the last two columns share no label; score a raw file with --model")
    return scorer.result()
