"""What the learners that minimise a loss plus a penalty on rows share: `logistic`, `regression`, `tron` and `lbfgs`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from perceptron.core.errors import UserError
from perceptron.core.kernels.buffers import array_of
from perceptron.core.kernels.sorted_keys import MISSING
from perceptron.core.options import PRIOR
from perceptron.core.records import F32
from perceptron.data.keys import BIAS_NAME, position_of
from perceptron.data.schema import Schema, Totals
from perceptron.data.specs import InputSpec
from perceptron.learning.class_weights import CLASS_WEIGHT
from perceptron.learning.learner import LearnerSettings, StateT
from perceptron.linear.continuing import RememberingLearner
from perceptron.linear.flags import (
    CROSS,
    INTERCEPT,
    L1,
    L2,
    LOSS,
    POWER,
    REMEMBER,
    C,
    bias_of,
    learns_penalty,
    needs_of,
    variance_power,
)
from perceptron.linear.losses import RowLoss
from perceptron.linear.model import LinearModel, MemoryPenalty
from perceptron.linear.weights import Addresses, Weights
from perceptron.models.model import Model

if TYPE_CHECKING:
    from perceptron.prediction.predictor import ModelPredictor

SHARED_FLAGS = (C, L1, L2, INTERCEPT, CROSS, REMEMBER)


class PenalisedLearner(RememberingLearner[StateT]):
    takes_base_scores = takes_several_labels = True
    continues: tuple[str, ...] = ("logistic", "regression", "tron", "lbfgs")

    def __init__(self, settings: LearnerSettings) -> None:
        super().__init__(settings)
        self.needs = needs_of(settings.options)

    @staticmethod
    def predictor(model: LinearModel) -> ModelPredictor:
        from perceptron.linear.predictor import LogisticPredictor, RegressionPredictor, SetPredictor

        if model.input.several_labels:
            return SetPredictor(model)
        return RegressionPredictor(model) if model.input.quantity else LogisticPredictor(model)

    def check(self, spec: InputSpec, init: Model | None) -> None:
        super().check(spec, init)
        if init and (their_loss := LOSS.value_in(init.options)) != self.option(LOSS):
            raise UserError(f"the model to continue from has the {their_loss} loss, not the {self.option(LOSS)} one")
        if POWER.value_in(self.settings.options) and self.option(LOSS) != "tweedie":
            raise UserError("--power is for --loss tweedie")
        if init and variance_power(init.options) != variance_power(self.settings.options):
            raise UserError("the model to continue from has another --power; leave it unset")
        if init and bias_of(init.options) and not self.needs.intercept and spec.is_centred:
            raise UserError("the model to continue from has centred numbers, which need its intercept; drop --bias 0")
        if self.needs.quantity and self.option(CLASS_WEIGHT):
            raise UserError("--class-weight does not apply to a regression; give the rows weights")
        if self.option(REMEMBER) is not None and self.option(PRIOR):
            raise UserError("--remember and --prior each say what the penalty pulls towards; give only one")
        if learns_penalty(self.settings.options) and self.option(PRIOR):
            raise UserError("--prior holds every weight alike, so the penalty cannot be learned; give --c a number")

    def check_data(self, totals: Totals) -> list[str]:
        if totals.input.several_labels and (self.option(CLASS_WEIGHT) or totals.has_base_scores):
            raise UserError("--class-weight and offsets need one label a row, and some rows have several")
        return super().check_data(totals)

    def best_constant(self, schema: Schema) -> Weights:
        """Where training starts, unless it has a model to start from."""
        row = position_of(BIAS_NAME, schema.keys) if self.option(INTERCEPT) is None else None
        if row is None or not schema.example_count:
            return Weights.empty()
        intercepts, label_count = RowLoss.of(self.settings.options, schema).best_intercepts(schema), len(schema.labels)
        addresses = Addresses(
            rows=array_of("I", [row] * len(intercepts)),
            previous_labels=array_of("I", [MISSING] * len(intercepts)),
            labels=array_of("I", list(range(label_count - len(intercepts), label_count))),
        )
        return Weights.from_columns(addresses.cells(), [array_of("f", intercepts)])

    def memory_penalty(self, schema: Schema, init: LinearModel | None, strengths: F32) -> MemoryPenalty | None:
        """The penalty that stands for the older data."""
        if not (init and (memory := self.memory(schema, init))):
            return None
        from perceptron.linear.memory import row_penalty

        return row_penalty(memory, init, schema, strengths, self.settings.options)
