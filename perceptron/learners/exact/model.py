"""What the exact solvers keep between rounds, and their models."""

import builtins
from collections.abc import Mapping
from typing import Any, Self, TypeVar

from perceptron.core.errors import require
from perceptron.core.kernels.buffers import are_finite, zeros
from perceptron.core.kernels.sorted_keys import take_rows
from perceptron.core.records import F32, F64, U32, U64, Array, replace
from perceptron.learning.learner import State
from perceptron.linear.flags import cost_of
from perceptron.linear.losses import RowLoss
from perceptron.linear.model import CurvedWeights, LinearModel, PenalisedModel, Training
from perceptron.linear.strengths import StrengthSearch
from perceptron.linear.weights import rows_of
from perceptron.models.model import Model
from perceptron.sequence.sentence_loss import SentenceLoss


class ExactTraining(Training):
    objective: float | None  # None if it had no round
    # Only with --standard-errors. It has no C or penalty, and for amounts it is half of Pearson's chi-square.
    loss: float | None = None


class ExactModel(PenalisedModel):
    weights: CurvedWeights
    training: ExactTraining
    hessian: F64 | None = None  # [cells, cells]: of the objective over C; only with --standard-errors
    unbounded: F64 | None = None  # [cells]: a direction in which the weights have no finite estimate; see separation.py

    def latest_curvature(self) -> Array | None:
        import numpy as np

        curvature = np.abs(self.weights.curvature, dtype=float) / cost_of(self.options)
        return curvature if curvature.any() or self.history else None

    def latest_gradient(self) -> Array | None:
        import numpy as np

        gradient = self.evidence.gradient if self.evidence else None
        return None if gradient is None else np.asarray(gradient, float) / cost_of(self.options)

    def migrated_from(self, version: int) -> Self:
        model = super().migrated_from(version)
        if version > 1:
            return model
        return replace(model, weights=replace(self.weights, curvature=zeros("f", len(self.weights.cells))))

    def as_part_of_mix(self) -> Self:
        return replace(super().as_part_of_mix(), hessian=None, unbounded=None)

    def check(self) -> None:
        super().check()
        require(not self.input.has_sequences, "its input does not suit its learner")
        if self.hessian is not None:
            require(len(self.hessian) == len(self.weights.cells) ** 2, "its Hessian does not fit its weights")
            require(are_finite(self.hessian) and len(self.labels) <= 2, "its Hessian is out of range")
        if self.unbounded is not None:
            is_whole = len(self.unbounded) == len(self.weights.cells) and are_finite(self.unbounded)
            require(is_whole, "its unbounded direction does not fit its weights")

    def warning(self) -> str | None:
        if self.unbounded is None or not len(self.names):
            return super().warning()
        from perceptron.linear.coefficients import separation_warning

        return super().warning() or separation_warning(self, self.unbounded)


class ExactState(State):
    weight: F64  # [features, width] for rows
    objective: float | None = None
    gradient_norm: float = 0.0
    share_gained: float = 1.0  # of the objective, in the last round

    strengths: F32  # [features]: of the penalty
    # These are for learning them.
    fields: U32 | None = None  # [features]
    counts: F32 | None = None  # [features]
    search: StrengthSearch | None = None
    discount: float = 1.0  # see linear/strengths.py
    updates_left: int = 0

    # The columns of the `MemoryPenalty`, in the shape of `weight`.
    centre: F64 | None = None
    stiffness: F64 | None = None
    # For a CRF, whose `weight` is [cells]. Before the first round, they are only those of the model it starts from.
    cells: U64 | None = None
    sentence_loss: SentenceLoss | None = None
    # The rest is for rows.
    loss: RowLoss | None = None
    refines: bool = False  # whether the search ends with steps by the whole Hessian
    # What the model keeps of the objective at `weight`.
    curvature: F32 | None = None
    gradient: F32 | None = None  # only under --l1
    hessian: F64 | None = None
    loss_value: float | None = None
    unbounded: F64 | None = None

    def for_kernels(self, of_features: memoryview) -> memoryview:
        """An array of [features] as kernels take it. To them, each cell of a CRF is a feature with one weight."""
        return of_features if self.cells is None else take_rows(of_features, rows_of(self.cells))

    def weight_strengths(self) -> Array:
        """In the shape of `weight`."""
        import numpy as np

        strengths = np.asarray(self.for_kernels(self.strengths), float)
        return strengths.repeat(len(self.weight) // (len(strengths) or 1))


ExactStateT = TypeVar("ExactStateT", bound=ExactState)


class ExactCrfModel(LinearModel):
    is_crf: bool = True
    training: ExactTraining

    @classmethod
    def variant_for(cls, stored: Mapping[str, Any]) -> builtins.type[Model]:
        return cls if stored.get("is_crf") else ExactModel

    def check(self) -> None:
        super().check()
        require(self.input.has_sequences, "its input does not suit its learner")


class LbfgsState(ExactState):
    # The history, oldest first. It is dropped when the search is finished.
    steps: F32  # [pairs, weights]
    gradient_changes: F32  # [pairs, weights]
    curvatures: list[float] = []  # [pairs]

    iterations: int = 0
    weight_count: int = 0  # of those that are not 0
