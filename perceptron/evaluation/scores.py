"""How well a model did on some data."""

from __future__ import annotations

from perceptron.core.records import Record
from perceptron.evaluation.metrics import Figure, Metric


class Counts(Record):
    """Of the examples with one label, of the chunks of one kind, or of all chunks."""

    gold: int
    predicted: int
    correct: int

    @property
    def precision(self) -> float:
        return self.correct / (self.predicted or 1)

    @property
    def recall(self) -> float:
        return self.correct / (self.gold or 1)

    @property
    def f1(self) -> float:
        return 2 * self.correct / (self.gold + self.predicted or 1)


class Confusion(Record):
    gold: str
    predicted: str
    count: int


class Mistake(Record):
    file: str
    line: int
    gold: str
    predicted: str
    probability: float  # of the predicted label
    context: str  # the row, or the words around the token, which is in [brackets]


class Bin(Record):
    """Some rows whose predictions are alike."""

    rows: int
    predicted: float  # their mean
    observed: float  # likewise


class Calibration(Record):
    constant: Figure  # the score of the best prediction that is the same for every row
    subject: str  # what is predicted, such as "the rate of 1"
    overall: Bin
    bins: list[Bin]  # from the lowest predictions up


class Scores(Record):
    example_count: int
    figures: list[Figure]  # the most telling first

    # The rest is for data with labels.
    by_label: dict[str, Counts] = {}  # with chunk labels, by the kind of chunk
    chunks: Counts | None = None  # None unless the labels mark chunks
    confusions: list[Confusion] = []  # the commonest, in order
    unseen_labels: list[str] = []  # those of the data that the model lacks
    unlabelled: int = 0  # how many examples were left out for having no label
    mistakes: list[Mistake] | None = None  # the most confident first, if they were asked for
    calibration: Calibration | None = None  # for rows, if the model gives probabilities or numbers
    warnings: list[str] = []  # of what may make the figures mislead

    @property
    def deciding(self) -> Figure:
        """The figure by which one round or model is better than another."""
        return self.figures[0]

    @property
    def constant(self) -> Figure | None:
        """The deciding figure of the best model that ignores its input, for data with labels."""
        metric = self.deciding.metric
        if self.calibration:
            return self.calibration.constant
        if self.chunks:
            return metric.of(0)
        return (
            metric.of(max(each.gold for each in self.by_label.values()) / self.example_count) if self.by_label else None
        )

    def value_of(self, metric: Metric) -> float | None:
        return next((figure.value for figure in self.figures if figure.metric == metric), None)
