"""L2-regularised logistic regression, binary and multinomial, by mixing. `kernels/svrg.pyx` explains the epoch."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from math import fsum, isfinite
from typing import TYPE_CHECKING

from perceptron.core.errors import UserError, require
from perceptron.core.kernels.buffers import are_finite, joined, zeros
from perceptron.core.kernels.hashing import derive_seed
from perceptron.core.kernels.sorted_keys import add_rows, renumber, take_rows
from perceptron.core.records import F32, U32, Record, replace
from perceptron.data.keys import BIAS_NAME, position_of
from perceptron.evaluation.metrics import Figure, Metric
from perceptron.learning.class_weights import CLASS_WEIGHT
from perceptron.linear.flags import BIAS, C
from perceptron.linear.kernels.svrg import Epoch, Round, penalty_terms, row_order
from perceptron.linear.losses import label_costs, logistic_loss
from perceptron.linear.model import LogisticModel, Training
from perceptron.linear.ranges import RangeLearner, RangeState
from perceptron.linear.weights import Weights, dense_width

if TYPE_CHECKING:
    from perceptron.data.schema import Schema, Totals
    from perceptron.data.shard import Shard
    from perceptron.learning.model import ModelFields

# Damping shortens the steps. They start long, and each round the damping goes a share of the way to its last value.
FIRST_DAMPING = 1.0
LAST_DAMPING = 40.0
DAMPING_RATE = 0.12
# A model that meets new data is worth more than zeros are, so its first steps are shorter.
WARM_DAMPING = 8.0
MOMENTUM = 0.8
OVERSHOOT = 1.25  # the mixed change is lengthened by this factor
# The weights that the first round starts from are too poor to be an anchor, or to give momentum a direction.
ANCHORED_FROM_AGE = 2
# A rise of the objective by less than this share is taken for rounding.
_ROUNDING = 1e-6
_TRAINING_BYTES_PER_WEIGHT = 16 + 32 + 12  # in the state, in the epoch's table, and in its change
_MODEL_BYTES_PER_WEIGHT = 8 + 16  # its cell and its columns

OBJECTIVE_BEFORE = Metric(name="objective_before", title="objective before", higher_is_better=False)


class SvrgWeights(Weights):
    anchor: F32  # [cells]: the weights that the last round started from
    gradient: F32  # [cells]: of the loss, at the anchor
    curvature: F32  # [cells]: the same


class SvrgTraining(Training):
    problem: int  # a hash of the data and the flags that the gradient belongs to
    age: int  # how many rounds it has had on that problem
    damping: float
    objective: float | None  # at the anchor; None before the first round on the problem
    rose: bool  # whether that was higher than the round before

    def check(self) -> None:
        super().check()
        require(0 <= self.age <= self.round and 0 < self.damping < float("inf"), "its step sizes are out of range")
        require(self.objective is not None or not self.age, "its objective is missing")


class SvrgModel(LogisticModel):
    weights: SvrgWeights
    training: SvrgTraining


class SvrgState(RangeState):
    # The columns of `SvrgWeights`, held densely as [features, width].
    weight: F32
    anchor: F32
    gradient: F32
    curvature: F32
    counts: F32  # [features]: how many rows have each
    penalty: list[float]  # that of `weight`, as the exact sum of these, so that ranges add up without rounding
    costs: list[float]  # [labels]
    shard_count: int  # of those that have rows
    training: SvrgTraining


class SvrgChange(Record):
    """A round also sums the loss, its gradient and its curvature at the weights that it starts from."""

    rows: U32  # [features that were trained], ascending
    values: F32  # [those features, width, 3]: how far the weight moved, the gradient and the curvature
    loss: float
    penalty: float  # of all the model's weights; the same in every shard's change


class Logistic(RangeLearner[SvrgState, SvrgChange, LogisticModel]):
    state_type = SvrgState
    change_type = SvrgChange
    model_type = SvrgModel
    flags = (C, BIAS, CLASS_WEIGHT)
    continues = ("logistic", "tron")

    def weights_per_feature(self, totals: Totals) -> int:
        return dense_width(len(totals.labels))

    def training_bytes(self, totals: Totals, feature_count: int) -> int:
        return _TRAINING_BYTES_PER_WEIGHT * feature_count * self.weights_per_feature(totals)

    def model_bytes(self, totals: Totals, feature_count: int) -> int:
        return _MODEL_BYTES_PER_WEIGHT * feature_count * self.weights_per_feature(totals)

    def start(self, schema: Schema, init: LogisticModel | None) -> SvrgState:
        counts, costs = self._row_counts(schema), label_costs(self.settings.options, schema)
        problem = derive_seed(schema.digest, schema.min_count, costs, float(self.option(BIAS)))
        weights = Weights.empty()
        if init:
            from perceptron.linear.mixing import aligned

            weights = aligned(init.weights, init, schema.keys, schema.labels)

        def dense(column: F32) -> F32:
            return weights.dense(column, len(schema.keys), len(schema.labels))

        # A mix of models has the sum of their examples, and a gradient that belongs to none of their problems.
        if isinstance(init, SvrgModel) and init.training.problem == problem and init.examples == schema.example_count:
            weight, anchor, gradient, curvature = map(dense, weights.columns())
            training = init.training
        else:
            weight = anchor = dense(weights.weight)
            gradient = curvature = zeros("f", len(weight))
            training = SvrgTraining(
                round=init.training.round if init else 0,
                problem=problem,
                age=0,
                damping=WARM_DAMPING if init else FIRST_DAMPING,
                objective=None,
                rose=False,
            )
        return SvrgState(
            round=training.round,
            feature_count=len(counts),
            weight=weight,
            anchor=anchor,
            gradient=gradient,
            curvature=curvature,
            counts=counts,
            penalty=_penalty_of(weight),
            costs=costs,
            shard_count=sum(map(bool, schema.shard_sizes)),
            training=training,
        )

    def _row_counts(self, schema: Schema) -> F32:
        """The schema's counts, with that of the bias, which no row lists."""
        counts = zeros("f", len(schema.counts))
        counts[:] = schema.counts
        bias_row = position_of(BIAS_NAME, schema.keys)
        if bias_row is not None:  # one range has it
            counts[bias_row] = schema.example_count if self.option(BIAS) else 0
        return counts

    def _round(self, state: SvrgState) -> Round:
        training = state.training
        has_momentum = self.settings.mix == "adaptive" and training.age >= ANCHORED_FROM_AGE and not training.rose
        return Round(
            state.weight,
            state.anchor,
            state.gradient,
            state.curvature,
            state.counts,
            dense_width(len(state.costs)),
            state.shard_count,
            training.damping,
            MOMENTUM if has_momentum else 0,
        )

    def step(self, state: SvrgState, shard: Shard, job: int) -> SvrgChange:
        age = state.training.age
        epoch = Epoch(
            self._round(state), shard, logistic_loss(state.costs), self.option(BIAS), age >= ANCHORED_FROM_AGE
        )
        rows, values, loss = epoch.run(row_order(shard.example_count, self.seed_for(state, job)), age == 0)
        return SvrgChange(rows=rows, values=values, loss=loss, penalty=fsum(state.penalty))

    def combine(self, changes: list[SvrgChange]) -> SvrgChange:
        rows, values = add_rows([(change.rows, change.values) for change in changes])
        return replace(changes[0], rows=rows, values=values, loss=sum(change.loss for change in changes))

    def advance(self, state: SvrgState, total: SvrgChange) -> SvrgState:
        uniform = self.settings.mix == "uniform"
        overshoot = OVERSHOOT if state.training.age and not uniform else 1
        weight, gradient, curvature = self._round(state).mix(total.rows, total.values, overshoot, uniform)
        objective = total.loss + total.penalty
        if not (isfinite(objective) and are_finite(weight)):
            raise UserError("the weights overflowed; lower --c, or scale down the features or the row weights")
        return replace(
            state,
            round=state.round + 1,
            weight=weight,
            anchor=state.weight,
            gradient=gradient,
            curvature=curvature,
            penalty=_penalty_of(weight),
            training=_after_round(state.training, objective),
        )

    def select(self, state: SvrgState, rows: U32) -> SvrgState:
        width = dense_width(len(state.costs))
        return replace(
            state,
            feature_count=len(rows),
            weight=take_rows(state.weight, rows, width),
            anchor=take_rows(state.anchor, rows, width),
            gradient=take_rows(state.gradient, rows, width),
            curvature=take_rows(state.curvature, rows, width),
            counts=take_rows(state.counts, rows),
        )

    def join(self, states: Sequence[SvrgState]) -> SvrgState:
        return replace(
            states[0],
            feature_count=sum(state.feature_count for state in states),
            weight=joined([state.weight for state in states]),
            anchor=joined([state.anchor for state in states]),
            gradient=joined([state.gradient for state in states]),
            curvature=joined([state.curvature for state in states]),
            counts=joined([state.counts for state in states]),
            penalty=[term for state in states for term in state.penalty],
        )

    def cut(self, change: SvrgChange, rows: slice) -> SvrgChange:
        start, end = bisect_left(change.rows, rows.start), bisect_left(change.rows, rows.stop)
        per_row = len(change.values) // (len(change.rows) or 1)
        return replace(change, rows=change.rows[start:end], values=change.values[start * per_row : end * per_row])

    def renumber(self, change: SvrgChange, new_rows: U32, first: int) -> SvrgChange:
        return replace(change, rows=renumber(change.rows, new_rows, first))

    def summary(self, state: SvrgState) -> list[Figure]:
        return [OBJECTIVE_BEFORE.of(state.training.objective or 0.0)]

    def export(self, state: SvrgState, schema: Schema, common: ModelFields) -> SvrgModel:
        columns = [state.weight, state.anchor, state.gradient, state.curvature]
        weights = SvrgWeights.from_dense(columns, len(schema.labels))
        common["keys"], weights = weights.without_unused_features(schema.keys)
        return SvrgModel(**common, weights=weights, training=state.training)


def _penalty_of(weights: F32) -> list[float]:
    """The fewest numbers whose exact sum it is. Each is what the rounding of those before has left over."""
    remainder, terms = penalty_terms(weights), []
    while term := fsum(remainder):
        terms.append(term)
        remainder.append(-term)
    return terms


def _after_round(before: SvrgTraining, objective: float) -> SvrgTraining:
    rose, damping = False, before.damping
    if before.objective is not None:
        rose = objective > before.objective * (1 + _ROUNDING)
        damping = 2 * damping if rose else damping + DAMPING_RATE * (LAST_DAMPING - damping)
    return replace(before, round=before.round + 1, age=before.age + 1, damping=damping, objective=objective, rose=rose)
