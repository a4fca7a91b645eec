"""Running a model over files, a block at a time, and scoring what it says."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from perceptron.core.errors import UserError, listing
from perceptron.core.kernels.sorted_keys import MISSING
from perceptron.core.records import replace
from perceptron.core.threads import map_in_order
from perceptron.data.chunk_labels import stray_label_warnings
from perceptron.data.formats.sources import BLOCK_BYTES, Source
from perceptron.data.keys import position_of
from perceptron.data.label_checks import unlabelled_warnings
from perceptron.data.shard import Shard
from perceptron.data.specs import COUNT, TableSpec
from perceptron.evaluation.regression import regression_scores
from perceptron.evaluation.scorer import Batch, Scorer
from perceptron.evaluation.scores import Mistake, Scores
from perceptron.learning.mistakes import mistakes_in, most_confident
from perceptron.learning.model import Model
from perceptron.learning.predictor import (
    Labeller,
    ModelPredictor,
    ProbabilisticLabeller,
    Regressor,
    Unsupervised,
    weights_of,
)

_NOTHING_TO_SCORE = "has no labelled examples to score, or only ones of weight 0"


def blocks_to_predict(
    predictor: ModelPredictor, source: Source, with_scores: bool, need_labels: bool, copies: int = 1
) -> Iterator[Any]:
    """They are smaller if the output will have several `copies` of each."""
    reader = predictor.reader
    holds_all_scores = with_scores or not reader.spec.has_sequences  # tagging holds those of one sentence
    block_bytes = predictor.block_size(BLOCK_BYTES) if holds_all_scores else BLOCK_BYTES
    reader.check_overrides(source, reader.spec.format)
    return reader.blocks(source, reader.dialect(source, need_labels), block_bytes // copies)


def shard_to_predict(predictor: ModelPredictor, block: Any) -> Shard:
    """A held-out part of the training data is a shard already."""
    if isinstance(block, Shard):
        return block
    shard = predictor.reader.prepare([block], training=False)
    if predictor.model.input.format == "crfsuite":
        _check_label_column(predictor.model, shard.label_names, block.name)
    predictor.check_base_scores(shard, block.name)
    return shard


def _check_label_column(model: Model, first_column: list[str], file: str) -> None:
    """Where the label comes first, a file that lacks it would lose each token's first attribute unnoticed."""
    has_no_labels = set(model.labels).isdisjoint(first_column)
    if has_no_labels and any(position_of(cell, model.keys) is not None for cell in first_column):
        raise UserError(
            f"{file}: its first column ({listing(first_column, 3)}) has attributes, not labels; "
            "where a token has no label, start its line with a tab"
        )


class Detail(NamedTuple):
    """What is wanted beyond the usual figures."""

    log_loss: bool = False  # of a tagger whose scores are not probabilities, which takes longer
    mistakes: int = 0  # how many
    class_weights: Mapping[str, float] | None = None  # by label, for scores by which something is chosen


USUAL_DETAIL = Detail()


def evaluate(model: Model, sources: list[Source], detail: Detail = USUAL_DETAIL) -> Scores:
    """The scores of all the model's parts."""
    predictors = [part.predictor() for part in model.parts().values()]
    with_scores = isinstance(predictors[0], ProbabilisticLabeller) or detail.log_loss or detail.mistakes > 0
    need_labels = model.input.supervised or isinstance(model.input, TableSpec)  # a table's weights come with them
    blocks = (
        block for source in sources for block in blocks_to_predict(predictors[0], source, with_scores, need_labels)
    )
    return evaluate_blocks(predictors, blocks, sources[0].name, detail)


def evaluate_blocks(
    predictors: list[ModelPredictor], blocks: Iterable[Any], name: str, detail: Detail = USUAL_DETAIL
) -> Scores:
    """`predictors` are those of one model's parts. `name` is what messages call the data."""
    unsupervised = [predictor for predictor in predictors if isinstance(predictor, Unsupervised)]
    predictor = predictors[0]
    if detail.mistakes and (unsupervised or not isinstance(predictor, Labeller)):
        raise UserError("--errors needs a model that was trained on labels that are classes")
    if unsupervised:
        return _measure_fit(unsupervised, blocks, name)
    if isinstance(predictor, Regressor):
        return _score_numbers(predictor, blocks, name)
    assert isinstance(predictor, Labeller)
    return _score_labels(predictor, blocks, name, detail)


def _score_numbers(regressor: Regressor, blocks: Iterable[Any], name: str) -> Scores:
    def predict(block: Any) -> np.ndarray:
        shard = shard_to_predict(regressor, block)
        return np.stack([np.asarray(shard.targets), regressor.predict(shard), weights_of(shard)])

    rows = np.concatenate([np.zeros((3, 0)), *map_in_order(predict, blocks)], axis=1)
    gold, predicted, weights = rows[:, rows[-1] > 0]
    labelled, spec = ~np.isnan(gold), regressor.model.input
    if not labelled.any():
        raise UserError(f"{name}: {_NOTHING_TO_SCORE}")
    if spec.quantity == COUNT and (gold < 0).any():
        raise UserError(f"{name}: has the label {np.nanmin(gold):g}, and the model's are counts of 0 or more")
    unlabelled = int((~labelled).sum())
    warnings = unlabelled_warnings(unlabelled, spec, name) + regressor.reader.warnings()
    scores = regression_scores(gold[labelled], predicted[labelled], weights[labelled], spec.quantity == COUNT)
    return replace(scores, unlabelled=unlabelled, warnings=warnings)


def _score_labels(labeller: Labeller, blocks: Iterable[Any], name: str, detail: Detail) -> Scores:
    has_probabilities = isinstance(labeller, ProbabilisticLabeller)
    has_log_loss = has_probabilities or (detail.log_loss and labeller.model.input.has_sequences)
    known = set(labeller.labels)

    def predict(block: Any) -> tuple[Batch, int, list[Mistake]]:
        """The block's examples, how many of them lack a label, and the worst mistakes."""
        shard = shard_to_predict(labeller, block)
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
        return batch, int((weights[~labelled] > 0).sum()), worst

    scorer, unlabelled = Scorer(detail.class_weights), 0
    mistakes: list[Mistake] = []
    for batch, left_out, worst in map_in_order(predict, blocks):
        scorer.add(batch)
        unlabelled += left_out
        mistakes = most_confident(mistakes + worst, detail.mistakes)

    seen = sorted(scorer.labels.gold)
    if not seen:
        raise UserError(f"{name}: {_NOTHING_TO_SCORE}")
    if known.isdisjoint(seen):
        raise UserError(f"{name}: its labels ({listing(seen)}) are not the model's ({listing(labeller.labels)})")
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


def _measure_fit(predictors: list[Unsupervised], blocks: Iterable[Any], name: str) -> Scores:
    def measure(block: Any) -> tuple[int, list[np.ndarray]]:
        shard = shard_to_predict(predictors[0], block)
        return int((weights_of(shard) > 0).sum()), [predictor.measure(shard) for predictor in predictors]

    measured = list(map_in_order(measure, blocks))
    example_count = sum(count for count, _ in measured)
    if not example_count:
        raise UserError(f"{name}: has no examples to score, or only ones of weight 0")
    figures = [
        predictor.figure(np.sum([sums[part] for _, sums in measured], axis=0))
        for part, predictor in enumerate(predictors)
    ]
    return Scores(example_count=example_count, figures=figures, warnings=predictors[0].reader.warnings())
