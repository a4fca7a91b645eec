"""What the learners that minimise a loss plus a penalty on rows share: `logistic`, `regression`, `tron` and `lbfgs`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from perceptron.core.errors import UserError
from perceptron.core.kernels.buffers import array_of
from perceptron.core.kernels.sorted_keys import MISSING
from perceptron.core.options import PRIOR
from perceptron.data.keys import BIAS_NAME, position_of
from perceptron.learning.class_weights import CLASS_WEIGHT
from perceptron.learning.learner import Learner, LearnerSettings, StateT
from perceptron.linear.flags import CROSS, INTERCEPT, L1, L2, LOSS, REMEMBER, C, needs_of
from perceptron.linear.losses import RowLoss
from perceptron.linear.model import LinearModel, MemoryWeights, PenalisedModel
from perceptron.linear.weights import Addresses, Weights

if TYPE_CHECKING:
    from perceptron.data.schema import Schema, Totals
    from perceptron.data.specs import InputSpec
    from perceptron.learning.model import Model

SHARED_FLAGS = (C, L1, L2, INTERCEPT, CROSS, REMEMBER)


class PenalisedLearner(Learner[StateT, LinearModel]):
    takes_base_scores = True
    continues: tuple[str, ...] = ("logistic", "regression", "tron", "lbfgs")

    def __init__(self, settings: LearnerSettings) -> None:
        super().__init__(settings)
        self.needs = needs_of(settings.options)

    def check(self, spec: InputSpec, init: Model | None) -> None:
        super().check(spec, init)
        if init and (their_loss := LOSS.value_in(init.options)) != self.option(LOSS):
            raise UserError(f"the model to continue from has the {their_loss} loss, not the {self.option(LOSS)} one")
        if self.needs.quantity and self.option(CLASS_WEIGHT):
            raise UserError("--class-weight does not apply to a regression; give the rows weights")
        if self.option(REMEMBER) and self.option(PRIOR):
            raise UserError("--remember and --prior each say what the penalty pulls towards; give only one")
        if self.option(REMEMBER) and isinstance(init, PenalisedModel) and not init.knows_curvature:
            raise UserError(
                "--remember needs curvatures, which the model to continue from lacks; "
                "to add them, continue it once on its own data"
            )

    def check_data(self, totals: Totals) -> list[str]:
        warnings = super().check_data(totals)
        if self.option(REMEMBER) and totals.is_starting_data:
            warnings.append("the model was last trained on this very data, so --remember counts its rows twice")
        return warnings

    def advice(self, totals: Totals) -> list[str]:
        has_said_how = self.option(REMEMBER) is not None or self.option(PRIOR)
        if not totals.starting_width or totals.is_starting_data or has_said_how or totals.input.has_sequences:
            return []
        return [
            "INIT was trained on other data, which the new model will mostly forget; "
            "OPTS='--remember 1' keeps it, and '--remember 0' means to forget"
        ]

    def intercept_row(self, schema: Schema) -> int | None:
        """That of the weights that have no penalty, if there are such in this range."""
        is_free = self.option(INTERCEPT) is None and not self.option(PRIOR)
        return position_of(BIAS_NAME, schema.keys) if is_free else None

    def best_constant(self, schema: Schema) -> Weights:
        """Where training starts, unless it has a model to start from."""
        row = self.intercept_row(schema)
        if row is None or not schema.example_count:
            return Weights.empty()
        intercepts, label_count = RowLoss.of(self.settings.options, schema).best_intercepts(schema), len(schema.labels)
        addresses = Addresses(
            rows=array_of("I", [row] * len(intercepts)),
            previous_labels=array_of("I", [MISSING] * len(intercepts)),
            labels=array_of("I", list(range(label_count - len(intercepts), label_count))),
        )
        return Weights.from_columns(addresses.cells(), [array_of("f", intercepts)])

    def memory(self, schema: Schema, init: LinearModel | None) -> MemoryWeights | None:
        if not (self.option(REMEMBER) and isinstance(init, PenalisedModel)):
            return None
        from perceptron.linear.remembering import memory_of

        return memory_of(init, schema, self.settings.options)
