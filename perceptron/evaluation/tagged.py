"""Scoring files that already hold predictions, as conlleval does."""

from collections.abc import Iterator

import numpy as np

from perceptron.core.errors import UserError
from perceptron.core.kernels.names import split_names
from perceptron.core.records import replace
from perceptron.data.chunk_labels import stray_label_warnings
from perceptron.data.formats.detect import detect_format
from perceptron.data.formats.tokens.conll import ConllReader
from perceptron.data.formats.tokens.conll_head import readings_of
from perceptron.data.formats.tokens.reader import LEFT_OUT, column_names
from perceptron.data.io.dialects import ConllDialect
from perceptron.data.io.sources import BLOCK_BYTES, Source
from perceptron.data.labels import MOST_LABELS
from perceptron.data.specs import ConllSpec
from perceptron.evaluation.scorer import Batch, Scorer, Tally
from perceptron.evaluation.scores import Scores


def evaluate_tagged(sources: list[Source], format: str | None = None, columns: str | None = None) -> Scores:
    """The scores of files whose last two columns, or the last two in COLUMNS, are the right and the predicted label."""
    scorer = Scorer()
    for source in sources:
        if source.is_empty():
            continue
        its_format = format or ("conll" if columns else _format_or_conll(source))
        if its_format != "conll":
            raise UserError(f"{source.name}: {its_format} has no columns of right and predicted labels; give --model")
        ConllReader.check_overrides(source, "conll")
        for batch in _last_two_columns(source, columns):
            scorer.add(batch)
            if max(len(scorer.labels.gold), len(scorer.labels.predicted)) > MOST_LABELS:
                raise _not_labels(source)
    if not scorer.labels.gold:
        raise UserError(f"{sources[0].name}: is empty; there is nothing to score")
    if _columns_are_unrelated(scorer.labels):
        raise _not_labels(sources[0])
    return replace(scorer.result(), warnings=stray_label_warnings(scorer.label_names, sources[0].name))


def _columns_are_unrelated(labels: Tally) -> bool:
    """A raw file's words and labels are unrelated, though a rare word may be spelled like a label."""
    in_both = labels.gold.keys() & labels.predicted.keys()
    shared_tokens = min(sum(column[name] for name in in_both) for column in (labels.gold, labels.predicted))
    distinct = max(len(labels.gold), len(labels.predicted))
    return (distinct > 2 and not shared_tokens) or (distinct > 100 and shared_tokens < labels.overall().gold / 100)


def _not_labels(source: Source) -> UserError:
    return UserError(
        f"{source.name}: the last two columns are not the right and the predicted label; score a raw file with --model"
    )


def _format_or_conll(source: Source) -> str:
    try:
        return detect_format(source)
    except UserError:
        return "conll"


def _last_two_columns(source: Source, columns: str | None) -> Iterator[Batch]:
    reading = readings_of(source)[-1]
    where, places = f"{source.name}:{reading.line}", list(range(reading.width))
    if not reading.width:
        return
    if columns is not None:
        names = column_names(columns)
        if len(names) != reading.width:
            raise UserError(f"{where}: found {reading.width} columns, and --columns names {len(names)}")
        places = [place for place in places if names[place] != LEFT_OUT]
    if len(places) < 2:
        raise UserError(f"{where}: expected the right and the predicted label; for rows, give --model")
    # The file is read as unlabelled tagging data, whose only features are `U` followed by each of the two cells.
    reader = ConllReader(ConllSpec(format="conll", supervised=False, columns=2, template=["U%x[0,0]", "U%x[0,1]"]))
    dialect = ConllDialect(
        tabs=reading.tabs, indented=reading.indented, width=reading.width, seen=places[-2:], label=None, unlabelled=None
    )
    for block in reader.blocks(source, dialect, BLOCK_BYTES):
        shard = reader.prepare([block])
        cells = np.array([name[1:] for name in split_names(shard.names, shard.name_ends)], object)
        labels, name_by_id = np.unique(cells[np.argsort(shard.ids)], return_inverse=True)
        gold, predicted = name_by_id[np.asarray(shard.features)].reshape(-1, 2).T
        yield Batch(labels.tolist(), gold, predicted, np.ones(len(gold)), np.asarray(shard.bounds))
