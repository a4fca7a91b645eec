"""The base classes of predictors that give each example a label."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from perceptron.core.errors import UserError
from perceptron.data.shard import Shard
from perceptron.evaluation.scores import Scores
from perceptron.prediction import label_printers
from perceptron.prediction.label_scores import label_scores
from perceptron.prediction.labels import GivesLabels
from perceptron.prediction.predictor import Detail
from perceptron.prediction.printer import Printer, Wanted


class Labeller(GivesLabels):
    @property
    def classes(self) -> list[str]:
        return self.labels

    def answers(self, shard: Shard) -> NDArray[np.uint32]:
        return self.predict(shard, with_scores=False).labels

    def evaluate(self, blocks: Iterable[Any], name: str, detail: Detail) -> Scores:
        return label_scores(self, blocks, name, detail)

    def printer(self, wanted: Wanted) -> Printer:
        spec = self.model.input
        if spec.format == "spans":
            if wanted.scores or wanted.nbest:
                raise UserError(
                    "--scores and --nbest are for tokens, and not spans; give --format text without --spans"
                )
            return label_printers.Spans(self, wanted.explain)
        if wanted.explain:
            return label_printers.ExplainedLabels(self, wanted.confidence, wanted.explain)
        if wanted.scores:
            return label_printers.ScoreTable(self, wanted.confidence)
        if wanted.nbest:
            return (label_printers.JsonPaths if spec.format == "jsonl" else label_printers.TextPaths)(
                self, wanted.nbest
            )
        if spec.format == "jsonl":
            return label_printers.TaggedJson(self, wanted.confidence)
        return (label_printers.TaggedText if spec.has_sequences else label_printers.LabelLines)(self, wanted.confidence)


class ProbabilisticLabeller(Labeller):
    has_log_loss = True

    def probabilities(self, shard: Shard) -> NDArray[np.floating]:
        scores = self.predict(shard, with_scores=True).scores
        assert scores is not None
        return scores
