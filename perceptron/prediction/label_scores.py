"""Scoring a predictor's labels against the gold ones."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from perceptron.core.errors import UserError, listing
from perceptron.core.kernels.sorted_keys import MISSING
from perceptron.core.records import replace
from perceptron.core.threads import map_in_order
from perceptron.data.chunk_labels import stray_label_warnings
from perceptron.data.documents import Document
from perceptron.data.label_checks import NAME_THEM, unlabelled_warnings
from perceptron.data.labels import numbers_among
from perceptron.data.specs import TemplateSpec
from perceptron.evaluation.scorer import Batch, Chunk, Scorer
from perceptron.evaluation.scores import Mistake, Scores
from perceptron.prediction.labels import GivesLabels
from perceptron.prediction.mistakes import mistakes_in, most_confident
from perceptron.prediction.predictor import NOTHING_TO_SCORE, Detail, weights_of


def label_scores(labeller: GivesLabels, blocks: Iterable[Any], name: str, detail: Detail) -> Scores:
    has_probabilities = labeller.has_log_loss
    has_log_loss = has_probabilities or (detail.log_loss and labeller.model.input.has_sequences)
    known = set(labeller.labels)

    def predict(block: Any) -> tuple[Batch, int, list[Mistake]]:
        """Returns the block's examples, how many of them lack a label, and the worst mistakes."""
        shard = labeller.shard_of(block)
        if shard.further_label_count:
            raise UserError(f"{name}: has rows with several labels, and the model was trained to give each row one")
        labels, scores = labeller.predict(shard, with_scores=has_probabilities)
        if not has_probabilities:
            scores = labeller.probabilities(shard) if has_log_loss or detail.mistakes else None
        worst = (
            mistakes_in(labeller, block, shard, labels, np.asarray(scores), detail.mistakes) if detail.mistakes else []
        )
        # The model's labels keep their positions, and those that it lacks come after them.
        names = labeller.labels + sorted(set(shard.label_names) - known)
        position_by_name = {label: position for position, label in enumerate(names)}
        positions = np.array([position_by_name[label] for label in shard.label_names], int)
        labelled, weights = np.asarray(shard.labels) != MISSING, weights_of(shard)
        gold = np.zeros(shard.example_count, int)
        gold[labelled] = positions[np.asarray(shard.labels)[labelled]]
        bounds = None if shard.bounds is None else np.asarray(shard.bounds)
        batch = Batch(names, gold, labels, weights * labelled, bounds, scores if has_log_loss else None)
        if shard.documents is not None:
            batch = batch._replace(gold_chunks=_gold_chunks(shard.documents))
        return batch, int((weights[~labelled] > 0).sum()), worst

    scorer, unlabelled = Scorer(detail.class_weights), 0
    mistakes: list[Mistake] = []
    for batch, left_out, worst in map_in_order(predict, blocks):
        scorer.add(batch)
        unlabelled += left_out
        mistakes = most_confident(mistakes + worst, detail.mistakes)

    seen = sorted(scorer.labels.gold)
    if not seen:
        raise UserError(f"{name}: {NOTHING_TO_SCORE}")
    if known.isdisjoint(seen):
        are_numbers = isinstance(labeller.model.input, TemplateSpec) and numbers_among(seen)
        remedy = f"; {NAME_THEM}" if are_numbers else ""
        raise UserError(
            f"{name}: its labels ({listing(seen)}) are not the model's ({listing(labeller.labels)}){remedy}"
        )
    unseen = [label for label in seen if label not in known]
    warnings = [f"{name} has labels that training never saw, which count as wrong: {listing(unseen)}"] if unseen else []
    warnings += unlabelled_warnings(unlabelled, labeller.model.input, name)
    if labeller.model.input.has_sequences:
        warnings += stray_label_warnings(scorer.label_names, name)
    warnings += labeller.reader.warnings()
    return replace(
        scorer.result(),
        unseen_labels=unseen,
        unlabelled=unlabelled,
        mistakes=mistakes if detail.mistakes else None,
        warnings=warnings,
    )


def _gold_chunks(documents: list[Document]) -> list[Chunk]:
    chunks, offset = [], 0
    for document in documents:
        for span in document.spans:
            touched = document.tokens.touched_by(span)
            last = None if document.tokens.are_cut_by(span) else offset + touched[-1]
            chunks.append(Chunk(offset + touched[0], last, span.label))
        offset += len(document.words)
    return chunks
