"""What a factorisation machine holds between rounds, besides its linear model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Self

from perceptron.core.kernels.buffers import joined
from perceptron.core.kernels.sorted_keys import take_rows
from perceptron.core.records import F32, F64, U32, Record, replace
from perceptron.learners.logistic.factors.model import FactorTraining
from perceptron.learners.logistic.state import SvrgChange, SvrgState

_OF_FACTORS = ("factors", "previous_factors", "factor_curvature", "factor_centre", "earlier_factor_curvature")
_OF_FEATURES = ("means", "mean_squares", "factor_fields")


class FactorSums(Record):
    """Over a round's rows, each times its cost."""

    loss: float
    linear_loss: float  # without the factors
    variance: float  # of the scores
    intercept: float  # where the row's shard has left it
    cost: float
    bend: float  # of the linear model's loss
    copies: float  # how many observations they are

    def __add__(self, other: FactorSums) -> FactorSums:
        return FactorSums(**{name: value + getattr(other, name) for name, value in self.field_values().items()})


class FactorChange(SvrgChange):
    factor_rows: U32  # [features that were trained], ascending
    factor_values: F32  # [those features, factors, 2]
    factor_sums: FactorSums
    factor_field_sums: F64  # [fields, factors, 2]

    @classmethod
    def class_for(cls, stored: Mapping[str, Any]) -> type[FactorChange]:
        return FactorChange


class FactorState(SvrgState):
    factor_count: int
    # These are [features, factors].
    factors: F32
    previous_factors: F32
    factor_curvature: F32
    factor_centre: F32 | None = None  # this and the next stand for older data
    earlier_factor_curvature: F32 | None = None
    # These are [features].
    means: F32
    mean_squares: F32  # 0 until the first round has measured them
    factor_fields: U32

    factor_training: FactorTraining
    weights_are_counts: bool  # of outcomes, as in cbind(). Other weights would pass for more evidence than there is
    is_measured: bool = False
    linear_has_settled: bool = False

    @classmethod
    def class_for(cls, stored: Mapping[str, Any]) -> type[FactorState]:
        return FactorState

    def of_rows(self, rows: U32) -> Self:
        taken: dict[str, Any] = {name: take_rows(getattr(self, name), rows, width) for name, width in self._widths()}
        return replace(super().of_rows(rows), **taken)

    def joined(self, states: Sequence[Self]) -> Self:
        whole: dict[str, Any] = {name: joined([getattr(each, name) for each in states]) for name, _ in self._widths()}
        return replace(super().joined(states), **whole)

    def _widths(self) -> list[tuple[str, int]]:
        widths = dict.fromkeys(_OF_FACTORS, self.factor_count) | dict.fromkeys(_OF_FEATURES, 1)
        return [(name, width) for name, width in widths.items() if getattr(self, name) is not None]
