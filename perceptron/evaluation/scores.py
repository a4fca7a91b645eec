"""How well a model did on some data. Every count and figure takes an example of weight 2 for two examples."""

from __future__ import annotations

from perceptron.core.records import Record, replace
from perceptron.evaluation.metrics import Figure, Metric


def as_count(weight: float) -> float:
    """A sum of weights, which prints as a whole number if it is one."""
    return int(weight) if weight < 2**53 and weight == int(weight) else weight


class Counts(Record):
    """The weight of the examples with one label, of the chunks of one kind, or of all chunks."""

    gold: float
    predicted: float
    correct: float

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
    count: float


class Mistake(Record):
    file: str
    line: int
    gold: str
    predicted: str
    probability: float  # of the predicted label
    context: str  # the row, or the words around the token, which is in [brackets]


class Bin(Record):
    """Some rows whose predictions are alike."""

    rows: float  # their weight
    predicted: float  # their mean
    observed: float  # likewise


class Calibration(Record):
    constant: Figure  # the score of the best prediction that is the same for every row
    subject: str  # what is predicted, such as "the rate of 1"
    overall: Bin
    bins: list[Bin]  # from the lowest predictions up


class Scores(Record):
    example_count: int  # of those whose weight is above 0, each counted once
    figures: list[Figure]  # the most telling first

    # The rest is for data with labels.
    by_label: dict[str, Counts] = {}  # with chunk labels, by the kind of chunk
    chunks: Counts | None = None  # None unless the labels mark chunks
    confusions: list[Confusion] = []  # the commonest, in order
    unseen_labels: list[str] = []  # those of the data that the model lacks
    unlabelled: int = 0  # how many examples were left out for having no label
    mistakes: list[Mistake] | None = None  # the most confident first, if they were asked for
    calibration: Calibration | None = None  # for rows, if the model gives probabilities or numbers
    own_constant: Figure | None = None  # set if `constant` does not follow from the other fields
    warnings: list[str] = []  # of what may make the figures mislead

    @property
    def deciding(self) -> Figure:
        """The figure by which one round or model is better than another."""
        return self.figures[0]

    @property
    def constant(self) -> Figure | None:
        """The deciding figure of the best model that ignores its input, for data with labels."""
        metric = self.deciding.metric
        if self.own_constant:
            return self.own_constant
        if self.calibration:
            return self.calibration.constant
        if self.chunks:
            return metric.of(0)
        label_weights = [each.gold for each in self.by_label.values()]
        return metric.of(max(label_weights) / sum(label_weights)) if label_weights else None

    def led_by(self, class_weighted: Scores) -> Scores:
        """These scores, after the deciding figure of the same predictions under class weights."""
        assert class_weighted.constant
        metric = class_weighted.deciding.metric.with_class_weights()
        return replace(
            self,
            figures=[metric.of(class_weighted.deciding.value), *self.figures],
            own_constant=metric.of(class_weighted.constant.value),
        )

    def value_of(self, metric: Metric) -> float | None:
        return next((figure.value for figure in self.figures if figure.metric == metric), None)
