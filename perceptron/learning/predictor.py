"""What a model does with data. A predictor is a `Labeller`, `Regressor` or `Transformer`, and may be `Unsupervised`."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from perceptron.core.errors import UserError
from perceptron.core.kernels.names import split_names, take_names
from perceptron.core.records import Array, replace
from perceptron.data.formats import reader_for
from perceptron.data.schema import index_in
from perceptron.data.shard import Shard
from perceptron.evaluation.metrics import Figure
from perceptron.learning.learner import NEEDLESS_BASE_SCORES
from perceptron.learning.model import Model

# With more labels than this, blocks get smaller, since each example has a score for every label.
_FEW_LABELS = 32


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


class Entry(NamedTuple):
    """Something that a model has learned, as a line of `dump-mp`."""

    feature: str
    label: str
    value: float


def weights_of(shard: Shard) -> NDArray[np.float64]:
    """[examples]: how much each counts in a score."""
    return np.ones(shard.example_count) if shard.weights is None else np.array(shard.weights, float)


class ModelPredictor(ABC):
    takes_base_scores = False

    def __init__(self, model: Model) -> None:
        self.model = model
        self.reader = reader_for(model.input, model)
        self.labels = model.labels  # what it has a score for; a subclass may put clusters or components here

    @abstractmethod
    def entries(self, top: int | None) -> Iterator[Entry]:
        """All that the model has learned, or the `top` largest."""

    def highlights(self, top: int) -> dict[str, list[Entry]]:
        """Short lists for the report, by title."""
        return {"The largest weights": list(self.entries(top))}

    def block_size(self, usual: int) -> int:
        """How much input to score at once, in whatever unit `usual` has."""
        return usual // max(1, len(self.model.labels) // _FEW_LABELS)

    def check_base_scores(self, shard: Shard, file: str) -> None:
        if shard.has_base_scores and not self.takes_base_scores:
            raise UserError(f"{file}: {NEEDLESS_BASE_SCORES}")

    def indexed(self, shard: Shard) -> Shard:
        return replace(shard, index=index_in(self.model, shard))

    def feature_names(self, rows: Array) -> list[str]:
        """Of the features at these positions in the model's keys."""
        return split_names(*take_names(self.model.names, self.model.name_ends, np.ascontiguousarray(rows, np.uint32)))


class Labeller(ModelPredictor):
    """It gives each example a label: a class, a tag or a cluster."""

    @abstractmethod
    def predict(self, shard: Shard, with_scores: bool) -> Prediction:
        """Without `with_scores`, it may leave them out."""

    def probabilities(self, shard: Shard) -> NDArray[np.floating]:
        """[examples, labels]."""
        raise UserError(f"a {self.model.type} model has no probabilities")

    def best_paths(self, shard: Shard, most: int) -> BestPaths:
        raise UserError("--nbest is for taggers, and this model labels rows; --scores ranks a row's labels")


class ProbabilisticLabeller(Labeller):
    """Its scores are probabilities, so it has a log-loss."""

    def probabilities(self, shard: Shard) -> NDArray[np.floating]:
        scores = self.predict(shard, with_scores=True).scores
        assert scores is not None
        return scores


class Regressor(ModelPredictor):
    """It gives each row one number, which is scored against the row's label."""

    @abstractmethod
    def predict(self, shard: Shard) -> NDArray[np.float64]:
        """[examples]."""


class Transformer(ModelPredictor):
    """It gives each example numbers, and no label."""

    @abstractmethod
    def transform(self, shard: Shard) -> NDArray[np.float64]:
        """[examples, labels]."""


class Unsupervised(ModelPredictor):
    """It is scored without gold labels, by how well it fits the rows."""

    @abstractmethod
    def measure(self, shard: Shard) -> NDArray[np.float64]:
        """Some weighted sums over the shard's rows. Those of several shards are added up, and given to `figure`."""

    @abstractmethod
    def figure(self, sums: NDArray[np.float64]) -> Figure: ...
