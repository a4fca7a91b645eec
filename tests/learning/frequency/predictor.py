from collections.abc import Iterator

import numpy as np

from perceptron.data.shard import Shard
from perceptron.prediction.labeller import ProbabilisticLabeller
from perceptron.prediction.labels import Prediction
from perceptron.prediction.predictor import Entry

from .learner import FrequencyModel


class FrequencyPredictor(ProbabilisticLabeller):
    model: FrequencyModel

    def predict(self, shard: Shard, with_scores: bool) -> Prediction:
        scores = np.tile(self.model.shares, (shard.example_count, 1))
        return Prediction(scores.argmax(axis=1).astype(np.uint32), scores)

    def entries(self, top: int | None) -> Iterator[Entry]:
        entries = [Entry("(any)", label, share) for label, share in zip(self.labels, self.model.shares, strict=True)]
        return iter(sorted(entries, key=lambda entry: -entry.value)[:top])
