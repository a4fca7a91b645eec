"""The base classes of predictors that give numbers, and of those that are scored without labels."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from perceptron.core.errors import UserError
from perceptron.core.records import replace
from perceptron.core.threads import map_in_order
from perceptron.data.label_checks import unlabelled_warnings
from perceptron.data.shard import Shard
from perceptron.data.specs import POSITIVE_AMOUNT
from perceptron.evaluation.metrics import Figure
from perceptron.evaluation.regression import regression_scores
from perceptron.evaluation.scores import Scores
from perceptron.prediction.explanations import as_fields
from perceptron.prediction.predictor import (
    NOTHING_TO_SCORE,
    Detail,
    ModelPredictor,
    predictor_for,
    weights_of,
)
from perceptron.prediction.printer import Printer, Wanted

_NO_MISTAKES = "--errors needs a model that was trained on labels that are classes"


class _NumberLines(Printer):
    """Prints a line for each row, with tabs between its numbers."""

    def __init__(self, predictor: ModelPredictor, wanted: Wanted, digits: int, headings: list[str]) -> None:
        if wanted.nbest or wanted.confidence:
            raise UserError(f"a {predictor.model.type} model predicts no labels, so it has no probabilities")
        super().__init__(predictor.reader, predictor.shard_of, headings)
        self.has_scores = bool(headings)
        self._predictor = predictor
        self._explained = wanted.explain
        self._pattern = "\t".join([f"{{:.{digits}g}}"] * (len(headings) or 1)) + "\n"

    def _text(self, block: Any, shard: Shard) -> bytes:
        answers = self._predictor.answers(shard)
        lines = list(map(self._pattern.format, *np.atleast_2d(answers.T).tolist()))
        if self._explained:
            explanations = self._predictor.explanations(shard, answers, self._explained)
            lines = [f"{line[:-1]}\t{as_fields(each)}\n" for line, each in zip(lines, explanations, strict=True)]
        return "".join(lines).encode()


class Regressor(ModelPredictor):
    """Its `answers` are one number for each row, which is scored against the row's label."""

    variance_power = 0.0  # which says what the deviance is

    def printer(self, wanted: Wanted) -> Printer:
        if wanted.scores:
            raise UserError("a regression predicts one number for each row, and has no labels for --scores")
        return _NumberLines(self, wanted, self.model.input.label_digits or 7, headings=[])

    def evaluate(self, blocks: Iterable[Any], name: str, detail: Detail) -> Scores:
        if detail.mistakes:
            raise UserError(_NO_MISTAKES)

        def predict(block: Any) -> np.ndarray:
            shard = self.shard_of(block)
            return np.stack([np.asarray(shard.targets), self.answers(shard), weights_of(shard)])

        rows = np.concatenate([np.zeros((3, 0)), *map_in_order(predict, blocks)], axis=1)
        gold, predicted, weights = rows[:, rows[-1] > 0]
        labelled, spec = ~np.isnan(gold), self.model.input
        if not labelled.any():
            raise UserError(f"{name}: {NOTHING_TO_SCORE}")
        lowest, needs_positive = np.nanmin(gold), spec.quantity == POSITIVE_AMOUNT
        if spec.has_log_link and (lowest <= 0 if needs_positive else lowest < 0):
            allowed = "amounts above 0" if needs_positive else f"{spec.quantity}s of 0 or more"
            raise UserError(f"{name}: has the label {lowest:g}, and the model's are {allowed}")
        unlabelled = int((~labelled).sum())
        warnings = unlabelled_warnings(unlabelled, spec, name) + self.reader.warnings()
        scores = regression_scores(gold[labelled], predicted[labelled], weights[labelled], self.variance_power)
        return replace(scores, unlabelled=unlabelled, warnings=warnings)


class Transformer(ModelPredictor):
    """Its `answers` are [examples, labels]: some numbers for each example, and no label."""

    def printer(self, wanted: Wanted) -> Printer:
        return _NumberLines(self, wanted, digits=8, headings=self.labels)


class Unsupervised(ModelPredictor):
    """It is scored without gold labels, by how well it fits the rows."""

    @abstractmethod
    def measure(self, shard: Shard) -> NDArray[np.float64]:
        """Some weighted sums over the shard's rows. Those of several shards are added up, and given to `figure`."""

    @abstractmethod
    def figure(self, sums: NDArray[np.float64]) -> Figure: ...

    def evaluate(self, blocks: Iterable[Any], name: str, detail: Detail) -> Scores:
        """Scores all the parts of a model such as `kmeans+pca`, in one pass."""
        if detail.mistakes:
            raise UserError(_NO_MISTAKES)
        _, *later_parts = self.model.parts().values()
        predictors = [self, *(each for each in map(predictor_for, later_parts) if isinstance(each, Unsupervised))]

        def measure(block: Any) -> tuple[int, list[np.ndarray]]:
            shard = self.shard_of(block)
            return int((weights_of(shard) > 0).sum()), [predictor.measure(shard) for predictor in predictors]

        measured = list(map_in_order(measure, blocks))
        example_count = sum(count for count, _ in measured)
        if not example_count:
            raise UserError(f"{name}: has no examples to score, or only ones of weight 0")
        figures = [
            predictor.figure(np.sum([sums[part] for _, sums in measured], axis=0))
            for part, predictor in enumerate(predictors)
        ]
        return Scores(example_count=example_count, figures=figures, warnings=self.reader.warnings())
