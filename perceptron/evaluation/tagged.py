"""Scoring files that already hold predictions, as conlleval does."""

from collections.abc import Iterator

import numpy as np

from perceptron.core.errors import UserError
from perceptron.core.kernels.names import split_names
from perceptron.core.store import Meta
from perceptron.data.dataset import prepare
from perceptron.data.formats.columns import Conll, column_layout
from perceptron.data.formats.detect import detect_format
from perceptron.data.formats.sources import CHUNK_BYTES, Source
from perceptron.data.kernels.builder import MAX_LABELS
from perceptron.evaluation.scorer import Ids, Scorer


def evaluate_tagged(sources: list[Source], format: str | None = None) -> Meta:
    """The scores of files whose last two columns are the right label and the predicted one."""
    scorer = Scorer()
    gold, found = scorer.labels.gold, scorer.labels.found
    for source in sources:
        if source.is_empty():
            continue
        if (name := format or _format_or_conll(source)) != "conll":
            raise UserError(f"{source.name}: {name} has no columns of right and predicted labels; give --model")
        for names, pairs, bounds in _last_two_columns(source):
            scorer.add(names, pairs[:, 0], pairs[:, 1], bounds)
            if max(len(gold), len(found)) > MAX_LABELS:
                raise _not_labels(source)
    if not gold:
        raise UserError(f"{sources[0].name}: is empty; there is nothing to score")
    # In a raw file, a word may happen to be spelled like a label.
    shared = min(sum(counts[label] for label in gold.keys() & found.keys()) for counts in (gold, found))
    distinct = max(len(gold), len(found))
    if (distinct > 2 and not shared) or (distinct > 100 and 100 * shared < gold.total()):
        raise _not_labels(sources[0])
    return scorer.result()


def _not_labels(source: Source) -> UserError:
    return UserError(
        f"{source.name}: the last two columns are not the right and the predicted label; score a raw file with --model"
    )


def _format_or_conll(source: Source) -> str:
    try:
        return detect_format(source)
    except UserError:
        return "conll"


def _last_two_columns(source: Source) -> Iterator[tuple[list[str], Ids, Ids]]:
    """For each block: distinct names, each token's two cells as indices of them, and the sentences' bounds."""
    tabs, columns, line = column_layout(source)
    if columns == 1:
        raise UserError(f"{source.name}:{line}: expected the right and the predicted label; for rows, give --model")
    if not columns:
        return
    # Read as unlabelled tagging data whose only features are the two cells.
    template = [f"U%x[0,{column}]" for column in (columns - 2, columns - 1)]
    reader = Conll({"supervised": False, "columns": columns, "template": template})
    for block in reader.blocks(source, {"tabs": tabs, "labelled": False}, CHUNK_BYTES):
        shard = prepare(reader, [block])
        features = np.array(split_names(shard["names"], shard["name_ends"]), object)[np.argsort(shard["ids"])]
        names, ids = np.unique(np.array([name[1:] for name in features], object), return_inverse=True)
        yield names.tolist(), ids[np.asarray(shard["features"])].reshape(-1, 2), np.asarray(shard["bounds"])
