"""What a predictor of labels provides. Its printers and its scores need no more than this."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from perceptron.core.errors import UserError
from perceptron.data.shard import Shard
from perceptron.prediction.predictor import ModelPredictor


class Prediction(NamedTuple):
    labels: NDArray[np.uint32]  # [examples], as positions in the predictor's labels
    scores: NDArray[np.floating] | None  # [examples, labels]


class BestPaths(NamedTuple):
    """The likeliest sequences of labels of each sentence, the best first."""

    counts: NDArray[np.uint32]  # [sentences]: how many each has
    probabilities: NDArray[np.float64]  # [paths]
    labels: NDArray[np.uint32]  # those of all the paths, one path after another

    def by_sentence(self, bounds: Sequence[int]) -> Iterator[tuple[list[float], NDArray[np.uint32]]]:
        """For each sentence, its paths' probabilities and their labels as [paths, tokens]."""
        path = label = 0
        for count, (first, end) in zip(self.counts.tolist(), pairwise(bounds), strict=True):
            labels = self.labels[label : label + count * (end - first)]
            yield self.probabilities[path : path + count].tolist(), labels.reshape(count, -1)
            path, label = path + count, label + len(labels)


class GivesLabels(ModelPredictor):
    """A label is a class, a tag or a cluster."""

    @abstractmethod
    def predict(self, shard: Shard, with_scores: bool) -> Prediction:
        """Without `with_scores`, it may leave them out."""

    def spans(self, shard: Shard, explained: int | None = None) -> list[list[dict[str, Any]]]:
        """The entities in each of the shard's documents, perhaps with so many features' shares."""
        raise NotImplementedError

    def best_paths(self, shard: Shard, most: int) -> BestPaths:
        raise UserError("--nbest is for taggers, and this model labels rows; --scores ranks a row's labels")
