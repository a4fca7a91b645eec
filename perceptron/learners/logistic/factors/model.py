"""A factorisation machine as a model holds it: a linear model, and some factors for each of its features."""

from collections.abc import Sequence
from math import inf, isfinite
from typing import Self

from perceptron.core.errors import require
from perceptron.core.kernels.buffers import are_finite, joined
from perceptron.core.options import Option, one_of, whole
from perceptron.core.records import F32, Record, replace
from perceptron.data.key_ranges import KeyRange
from perceptron.learners.logistic.factors.kernels.epoch import MOST_FACTORS
from perceptron.learners.logistic.model import SvrgModel

FACTORS = Option("factors", 8, whole(1, MOST_FACTORS), "how many numbers each feature has for its pairs with others")
LOSS = Option("loss", "logistic", one_of("logistic", "squared"), "logistic for two labels, or squared for a number")


class PairIntercept(Record):
    """What the pairs add to every score. The fields are those that a state has for each factor."""

    value: float = 0.0
    previous: float = 0.0
    curvature: float = 0.0
    centre: float = 0.0
    earlier_curvature: float = 0.0

    def held_by_its_data(self, fading: float) -> Self:
        earlier = fading * (self.curvature + self.earlier_curvature)
        return replace(self, previous=self.value, curvature=0.0, centre=self.value, earlier_curvature=earlier)


class FactorTraining(Record):
    age: int = 0  # how many epochs the factors have had
    dispersion: float = 0.0  # the variance of a row's error, or for labels about 1; 0 until it is measured
    intercept: PairIntercept
    fields: list[str]
    variances: list[float]  # [fields, factors]: what is expected of a factor's square; 0 until it is measured
    loss: float = 0.0  # in the last round
    steady_rounds: int = 0  # for how many in a row that has hardly changed


class FactorModel(SvrgModel):
    factors: F32  # [features, factors]
    factor_curvature: F32  # likewise: of the loss of all the data that it remembers
    means: F32  # [features]: what pairs take from their values. It is 0 unless nearly all rows have the feature
    mean_squares: F32  # [features]: of what is left
    factor_training: FactorTraining

    @property
    def factor_count(self) -> int:
        return FACTORS.value_in(self.options)

    @property
    def is_linear(self) -> bool:
        return False

    @staticmethod
    def divided_fields() -> tuple[str, ...]:
        return *SvrgModel.divided_fields(), "factors", "factor_curvature", "means", "mean_squares"

    def in_range(self, key_range: KeyRange) -> Self:
        rows = key_range.within(self.keys)
        part = slice(rows.start * self.factor_count, rows.stop * self.factor_count)
        return replace(
            super().in_range(key_range),
            factors=self.factors[part],
            factor_curvature=self.factor_curvature[part],
            means=self.means[rows],
            mean_squares=self.mean_squares[rows],
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return replace(
            super().joined(parts),
            factors=joined([part.factors for part in parts]),
            factor_curvature=joined([part.factor_curvature for part in parts]),
            means=joined([part.means for part in parts]),
            mean_squares=joined([part.mean_squares for part in parts]),
        )

    def check(self) -> None:
        super().check()
        training, size = self.factor_training, len(self.keys) * self.factor_count
        require(len(self.labels) <= 2, "it has too many labels")
        require(len(self.factors) == len(self.factor_curvature) == size, "its factors do not fit its features")
        require(len(self.means) == len(self.mean_squares) == len(self.keys), "its means do not fit its features")
        require(len(training.variances) == len(training.fields) * self.factor_count, "its fields are not whole")
        numbers = training.dispersion, training.age, *training.variances
        require(all(0 <= number < inf for number in numbers), "its variances are out of range")

    @property
    def has_overflowed(self) -> bool:
        arrays = self.factors, self.factor_curvature, self.means, self.mean_squares
        return super().has_overflowed or not (
            all(map(are_finite, arrays)) and isfinite(self.factor_training.intercept.value)
        )
