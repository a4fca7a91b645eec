"""The factorisation machine (Rendle 2010), by mixing.

Each round trains a linear model just as `logistic` or `regression` would, and then the factors on what that leaves. So
where pairs tell nothing, the result is the linear model.
"""

from __future__ import annotations

from bisect import bisect_left
from typing import TYPE_CHECKING

from perceptron.core.errors import UserError, listing
from perceptron.core.kernels.buffers import joined, zeros
from perceptron.core.kernels.hashing import derive_seed
from perceptron.core.kernels.sorted_keys import add_rows, find_keys, renumber, take_rows
from perceptron.core.records import U32, replace
from perceptron.data.keys import BIAS_NAME, position_of
from perceptron.data.schema import Schema, Totals
from perceptron.data.shard import Shard
from perceptron.data.specs import InputSpec, TableSpec
from perceptron.evaluation.metrics import Figure, Metric
from perceptron.learners.logistic.factors import rounds
from perceptron.learners.logistic.factors.kernels.epoch import random_factors
from perceptron.learners.logistic.factors.model import FACTORS, LOSS, FactorModel, FactorTraining, PairIntercept
from perceptron.learners.logistic.factors.state import FactorChange, FactorState
from perceptron.learners.logistic.kernels.svrg import row_order
from perceptron.learners.logistic.learner import Logistic
from perceptron.learners.logistic.state import RoundSums, SvrgChange, SvrgState
from perceptron.learning.class_weights import CLASS_WEIGHT
from perceptron.learning.learner import FeatureMemory, LearnerSettings
from perceptron.linear.model import LinearModel
from perceptron.linear.penalised import SHARED_FLAGS
from perceptron.models.model import Model, ModelFields
from perceptron.optimize.kernels.vectors import sum_of

if TYPE_CHECKING:
    from perceptron.prediction.predictor import ModelPredictor

_MOST_ROUNDS = 30
_YOUNGEST_FACTORS = 2  # before so many epochs they are mostly their random start, and a model leaves them out
_TRAINING_BYTES_PER_FACTOR = 12 + 24 + 8  # in the state, in the epoch's table, and in its change
_MODEL_BYTES_PER_FACTOR = 8

LOSS_BEFORE = Metric(name="loss_before", title="loss before", higher_is_better=False)


class FactorisationMachine(Logistic):
    state_type = FactorState
    change_type = FactorChange
    model_type = FactorModel
    flags = (FACTORS, LOSS, *SHARED_FLAGS, CLASS_WEIGHT)
    continues = ("fm", *Logistic.continues)
    takes_several_labels = False

    def __init__(self, settings: LearnerSettings) -> None:
        super().__init__(settings)
        self.needs = replace(self.needs, pairs_levels=True)

    @staticmethod
    def predictor(model: LinearModel) -> ModelPredictor:
        from perceptron.learners.logistic.factors.predictor import FactorLabeller, FactorRegressor

        return FactorRegressor(model) if model.input.quantity else FactorLabeller(model)

    def most_rounds(self, given: int | None) -> int:
        return given or _MOST_ROUNDS

    def weights_per_feature(self, totals: Totals) -> int:
        return 1 + self.option(FACTORS)

    def memory_per_feature(self, totals: Totals, key_count: int) -> FeatureMemory:
        linear, width = super().memory_per_feature(totals, key_count), self.option(FACTORS)
        training, model = _TRAINING_BYTES_PER_FACTOR * width, _MODEL_BYTES_PER_FACTOR * width
        return FeatureMemory(linear.training + training, linear.model + model, "lower --factors")

    def check(self, spec: InputSpec, init: Model | None) -> None:
        super().check(spec, init)
        if self.option(LOSS) not in ("logistic", "squared"):
            raise UserError(f"the model to continue from has the {self.option(LOSS)} loss, which fm lacks")
        if isinstance(init, FactorModel) and init.factor_count != self.option(FACTORS):
            raise UserError(f"the model to continue from has {init.factor_count} factors; leave --factors unset")

    def check_data(self, totals: Totals) -> list[str]:
        if len(totals.labels) > 2 and not totals.input.several_labels:
            raise UserError(
                f"fm learns two labels or a number, and there are {len(totals.labels):,} labels "
                f"({listing(totals.labels, 5)}); for a number such as a rating, give --loss squared"
            )
        return super().check_data(totals)

    def start(self, schema: Schema, init: LinearModel | None) -> FactorState:
        width, fields = self.option(FACTORS), [*schema.field_names, BIAS_NAME]
        factors = random_factors(schema.keys, width, derive_seed(self.settings.seed, "factors"))
        state = FactorState(
            **super().start(schema, init).field_values(),
            factor_count=width,
            factors=factors,
            previous_factors=factors,
            factor_curvature=zeros("f", len(factors)),
            weights_are_counts=isinstance(schema.input, TableSpec) and schema.input.failures is not None,
            means=zeros("f", len(schema.keys)),
            mean_squares=zeros("f", len(schema.keys)),
            factor_fields=_fields_with_constant(schema),
            factor_training=FactorTraining(
                fields=fields, variances=[0.0] * (len(fields) * width), intercept=PairIntercept()
            ),
        )
        if isinstance(init, FactorModel) and init.factor_training.age >= _YOUNGEST_FACTORS:
            return self._continuing(state, schema, init)
        return state

    def _continuing(self, state: FactorState, schema: Schema, init: FactorModel) -> FactorState:
        """A new feature's factors start at 0, and take their directions from the old ones that they meet."""
        import numpy as np

        from perceptron.linear.memory import fading_of

        width, rows, old = state.factor_count, find_keys(init.keys, schema.keys), init.factor_training
        by_field = {field: old.variances[at * width : (at + 1) * width] for at, field in enumerate(old.fields)}
        fields = state.factor_training.fields
        variances = [each for field in fields for each in by_field.get(field, [0.0] * width)]
        factors = take_rows(init.factors, rows, width)
        fading = fading_of(init, schema, self.settings.options) if self.remembers(schema) else 0.0
        state = replace(
            state,
            factors=factors,
            previous_factors=factors,
            means=take_rows(init.means, rows),
            mean_squares=take_rows(init.mean_squares, rows),
            factor_training=replace(
                old,
                fields=fields,
                variances=variances,
                intercept=old.intercept.held_by_its_data(fading),
                steady_rounds=0,
            ),
        )
        if not self.remembers(schema):
            return state
        earlier = np.asarray(take_rows(init.factor_curvature, rows, width))
        earlier *= fading
        return replace(state, factor_centre=factors, earlier_factor_curvature=earlier.data)

    def step(self, state: SvrgState, shard: Shard, job: int) -> FactorChange:
        assert isinstance(state, FactorState)
        if state.linear_has_settled:
            nothing = RoundSums(loss=0.0, squared_slopes=0.0, curvature=0.0)
            linear = SvrgChange(places=zeros("I", 0), values=zeros("f", 0), sums=nothing)
        else:
            linear = super().step(state, shard, job)
        return rounds.with_factor_step(linear, state, shard, row_order(shard.example_count, self.seed_for(state, job)))

    def combine(self, changes: list[SvrgChange]) -> FactorChange:
        own = [_as_own(change) for change in changes]
        rows, values = add_rows([(change.factor_rows, change.factor_values) for change in own])
        return replace(
            _as_own(super().combine(changes)),
            factor_rows=rows,
            factor_values=values,
            factor_sums=sum((change.factor_sums for change in own[1:]), own[0].factor_sums),
            factor_field_sums=sum_of([change.factor_field_sums for change in own]),
        )

    def advance(self, state: SvrgState, total: SvrgChange) -> FactorState:
        assert isinstance(state, FactorState)
        moved = rounds.with_next_factors(state, _as_own(total))
        later = replace(moved, round=state.round + 1) if state.linear_has_settled else super().advance(moved, total)
        assert isinstance(later, FactorState)
        has_settled = later.finished or state.linear_has_settled
        return replace(later, linear_has_settled=has_settled, finished=has_settled and rounds.have_settled(later))

    def cut(self, change: SvrgChange, rows: slice) -> FactorChange:
        own, per_row = _as_own(super().cut(change, rows)), 2 * self.option(FACTORS)
        first, end = bisect_left(own.factor_rows, rows.start), bisect_left(own.factor_rows, rows.stop)
        values = own.factor_values[first * per_row : end * per_row]
        return replace(own, factor_rows=own.factor_rows[first:end], factor_values=values)

    def renumber(self, change: SvrgChange, new_rows: U32, first: int) -> FactorChange:
        own = _as_own(super().renumber(change, new_rows, first))
        return replace(own, factor_rows=renumber(own.factor_rows, new_rows, first))

    def summary(self, state: SvrgState) -> list[Figure]:
        assert isinstance(state, FactorState)
        return [LOSS_BEFORE.of(state.factor_training.loss)]

    def export(self, state: SvrgState, schema: Schema, common: ModelFields) -> FactorModel:
        assert isinstance(state, FactorState)
        linear, width = super().export(state, schema, common), state.factor_count
        rows = find_keys(schema.keys, linear.keys)
        curvature = state.factor_curvature
        if state.earlier_factor_curvature is not None:
            import numpy as np

            curvature = np.add(curvature, state.earlier_factor_curvature).data
        is_trained = state.factor_training.age >= _YOUNGEST_FACTORS
        return FactorModel(
            **linear.field_values(),
            factors=take_rows(state.factors, rows, width) if is_trained else zeros("f", len(rows) * width),
            factor_curvature=take_rows(curvature, rows, width),
            means=take_rows(state.means, rows),
            mean_squares=take_rows(state.mean_squares, rows),
            factor_training=state.factor_training
            if is_trained
            else replace(state.factor_training, intercept=PairIntercept()),
        )


def _fields_with_constant(schema: Schema) -> U32:
    fields = joined([schema.fields])
    if (row := position_of(BIAS_NAME, schema.keys)) is not None:
        fields[row] = len(schema.field_names)
    return fields


def _as_own(change: SvrgChange) -> FactorChange:
    assert isinstance(change, FactorChange)
    return change
