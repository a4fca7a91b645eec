"""Linear models of rows by mixing: `logistic` and `regression`. `kernels/svrg.pyx` explains the epoch."""

from collections.abc import Sequence
from math import fsum, isfinite
from typing import Any

from perceptron.core.errors import UserError
from perceptron.core.kernels.buffers import are_finite, joined, zeros
from perceptron.core.kernels.hashing import derive_seed
from perceptron.core.kernels.sorted_keys import position_among, take_rows
from perceptron.core.options import Option
from perceptron.core.records import F32, U32, Array, replace
from perceptron.data.key_ranges import starts_of
from perceptron.data.schema import Schema, Totals
from perceptron.data.shard import Shard
from perceptron.data.specs import InputSpec
from perceptron.evaluation.metrics import Figure, Metric
from perceptron.learners.logistic.kernels.svrg import curvature_scale_of, row_order
from perceptron.learners.logistic.state import (
    RememberingWeights,
    SparseState,
    SvrgChange,
    SvrgState,
    SvrgTraining,
    SvrgWeights,
)
from perceptron.learning import c_path
from perceptron.learning.class_weights import CLASS_WEIGHT
from perceptron.learning.learner import FeatureMemory
from perceptron.learning.ranges import RangeLearner
from perceptron.linear.flags import INTERCEPT, L1, L2, LOSS, PAIRS, REGRESSION_LOSS, C, bias_of
from perceptron.linear.losses import RowLoss
from perceptron.linear.model import LinearModel, PenalisedModel
from perceptron.linear.penalised import SHARED_FLAGS, PenalisedLearner
from perceptron.linear.weights import dense_width
from perceptron.models.model import Model, ModelFields

# Damping shortens the steps. They start long, and each round the damping goes a share of the way to its last value.
FIRST_DAMPING = 1.0
LAST_DAMPING = 40.0
DAMPING_RATE = 0.12
# A model that meets new data is worth more than zeros are, so its first steps are shorter.
WARM_DAMPING = 8.0
MOMENTUM = 0.8
OVERSHOOT = 1.25  # the mixed change is lengthened by this factor
# The exponential punishes overshooting, so the Poisson loss gets no such factor, and less momentum.
POISSON_MOMENTUM = 0.4
# The weights that the first round starts from are too poor to be an anchor, or to give momentum a direction.
ANCHORED_FROM_AGE = 2
# Step sizes go by the curvature of the L2 penalty. With little of that, they go by this share of C, or of 1 if less.
LEAST_CURVATURE_UNIT = 0.1
# For its step sizes, the logistic loss adds the squared error to the curvature, which about doubles it.
_LOGISTIC_INFLATION = 2.0
_NO_FINGERPRINT = 0  # for a model whose gradient cannot be used again
# A rise of the objective by less than this share is taken for rounding.
_ROUNDING = 1e-6
# An objective of this many times the lowest so far gets a warning, except in the first rounds, which often overshoot.
_UNSTABLE = 1.2
_ROUNDS_TO_SETTLE = 5
_TRAINING_BYTES_PER_WEIGHT = 16 + 32 + 12  # in the state, in the epoch's table, and in its change
_MODEL_BYTES_PER_WEIGHT = 8 + 16  # its cell and its columns
# By default, a model is sparse if a weight for every feature and label would exceed both of these.
_MOST_DENSE_WEIGHTS = 2**24
_MOST_DENSE_WEIGHTS_A_ROW = 100

OBJECTIVE_BEFORE = Metric(name="objective_before", title="objective before", higher_is_better=False)


class SvrgModel(PenalisedModel):
    weights: SvrgWeights
    training: SvrgTraining

    def latest_curvature(self) -> Array:
        import numpy as np

        inflation = self.training.inflation or _LOGISTIC_INFLATION
        return np.abs(self.weights.curvature, dtype=float) / (inflation * C.value_in(self.options))

    def latest_gradient(self) -> Array:
        import numpy as np

        return np.asarray(self.weights.gradient, float) / C.value_in(self.options)


class Logistic(PenalisedLearner[SvrgState], RangeLearner[SvrgState, SvrgChange, LinearModel]):
    state_type = SvrgState
    change_type = SvrgChange
    model_type = SvrgModel
    flags: tuple[Option[Any], ...] = (*SHARED_FLAGS, CLASS_WEIGHT, PAIRS)

    def weights_per_feature(self, totals: Totals) -> int:
        return dense_width(len(totals.labels))

    def memory_per_feature(self, totals: Totals, key_count: int) -> FeatureMemory:
        width = 0 if self._is_sparse(totals, key_count) else dense_width(len(totals.labels))
        remedy = "give --pairs seen" if width > 1 else None
        return FeatureMemory(_TRAINING_BYTES_PER_WEIGHT * width, _MODEL_BYTES_PER_WEIGHT * width, remedy)

    def _is_sparse(self, totals: Totals, key_count: int) -> bool:
        if len(totals.labels) <= 2:
            return False
        if self.option(PAIRS):
            return self.option(PAIRS) == "seen"
        most = max(_MOST_DENSE_WEIGHTS, _MOST_DENSE_WEIGHTS_A_ROW * totals.example_count)
        return key_count * len(totals.labels) > most

    def start(self, schema: Schema, init: LinearModel | None) -> SvrgState:
        counts, loss = self._row_counts(schema), RowLoss.of(self.settings.options, schema)
        is_sparse = self._is_sparse(schema, schema.key_count)
        weights, training = self._starting_point(schema, init, loss, is_sparse)
        nothing = zeros("f", 0)
        state = SvrgState(
            round=training.round,
            feature_count=len(counts),
            weight=nothing,
            anchor=nothing,
            gradient=nothing,
            curvature=nothing,
            counts=counts,
            penalty=[],
            loss=loss,
            l1=self.option(L1),
            l2=self.option(L2),
            curvature_unit=max(self.option(L2), LEAST_CURVATURE_UNIT * min(self.option(C), 1)),
            intercept_row=self.intercept_row(schema),
            shard_count=sum(map(bool, schema.shard_sizes)),
            training=training,
        )
        if is_sparse:
            state = SparseState(**state.field_values(), cells=weights.cells)
        state = state.with_weights(weights)
        return replace(state, penalty=_penalty_of(state))

    def _starting_point(
        self, schema: Schema, init: LinearModel | None, loss: RowLoss, is_sparse: bool
    ) -> tuple[SvrgWeights, SvrgTraining]:
        if init:
            from perceptron.linear.mixing import aligned

            weights = aligned(init.weights, init, schema.keys, schema.labels)
        else:
            weights = self.best_constant(schema)
        memory = self.memory_penalty(schema, init)
        if memory:
            weights = weights.with_cells(memory.cells)
        fingerprint = derive_seed(schema.digest, schema.min_count, loss.costs, loss.bias)
        if is_sparse:
            fingerprint = derive_seed(fingerprint, "sparse")
        if (self.option(L2), self.option(INTERCEPT)) != (1, loss.bias):  # so that older models keep their fingerprints
            fingerprint = derive_seed(fingerprint, self.option(L2), self.option(INTERCEPT))
        if self.option(L1):
            fingerprint = derive_seed(fingerprint, self.option(L1))
        if memory or self.settings.follows_c_path:  # the objective is then another in each run
            fingerprint = _NO_FINGERPRINT
        # A mix of models has the sum of their examples, and a gradient that belongs to none of their objectives.
        elif (
            isinstance(init, SvrgModel)
            and init.training.problem == fingerprint
            and init.examples == schema.example_count
        ):
            return SvrgWeights.from_columns(weights.cells, weights.columns()), init.training
        inflation = curvature_scale_of(schema.entry_count / (schema.example_count or 1))
        training = SvrgTraining(
            round=init.training.round if init else 0,
            problem=fingerprint,
            age=0,
            damping=WARM_DAMPING if init else FIRST_DAMPING,
            objective=None,
            rose=False,
            inflation=inflation * _LOGISTIC_INFLATION if loss.name == "logistic" else inflation,
        )
        unknown = zeros("f", len(weights.cells))
        columns = [weights.weight, weights.weight, unknown, unknown]
        if memory:
            return RememberingWeights.from_columns(weights.cells, [*columns, *memory.columns()]), training
        return SvrgWeights.from_columns(weights.cells, [*columns]), training

    def _row_counts(self, schema: Schema) -> F32:
        return schema.uses() if bias_of(self.settings.options) else schema.counts

    def _momentum(self, training: SvrgTraining) -> float:
        has_momentum = self.settings.mix == "adaptive" and training.age >= ANCHORED_FROM_AGE and not training.rose
        if not has_momentum:
            return 0
        return POISSON_MOMENTUM if self.option(LOSS) == "poisson" else MOMENTUM

    def step(self, state: SvrgState, shard: Shard, job: int) -> SvrgChange:
        change = state.run_epoch(
            shard,
            row_order(shard.example_count, self.seed_for(state, job)),
            anchored=state.training.age >= ANCHORED_FROM_AGE,
            momentum=self._momentum(state.training),
        )
        return replace(change, penalty=fsum(state.penalty))

    def combine(self, changes: list[SvrgChange]) -> SvrgChange:
        places, values = changes[0].add([(change.places, change.values) for change in changes])
        return replace(changes[0], places=places, values=values, loss=sum(change.loss for change in changes))

    def advance(self, state: SvrgState, total: SvrgChange) -> SvrgState:
        uniform = self.settings.mix == "uniform"
        overshoot = OVERSHOOT if state.training.age and not uniform and state.loss.name != "poisson" else 1
        growth = self._growth_of_c(state.training.age + 1)
        mixed = state.mixed(total, self._momentum(state.training), overshoot, uniform, growth)
        objective = total.loss + total.penalty
        if not (isfinite(objective) and are_finite(mixed.weight)):
            raise UserError("the weights overflowed; lower --c, or scale down the features or the row weights")
        training = _after_round(state.training, objective)
        # Momentum has its ups and downs. While the objective is above its lowest, the weights that had that are kept.
        is_above_lowest = objective > (1 + _ROUNDING) * (training.lowest or objective)
        mixed = replace(mixed, best=(state.anchor if state.best is None else state.best) if is_above_lowest else None)
        if growth != 1:  # the next objective is another, and is not to be compared with this
            training = replace(training, objective=None, lowest=None)
            mixed = replace(mixed, loss=mixed.loss.times(growth))
        return replace(mixed, round=state.round + 1, penalty=_penalty_of(mixed), training=training)

    def _growth_of_c(self, round: int) -> float:
        """Returns the factor by which C grows from this round to the next."""
        now, then = (c_path.value_in_round(each, self.rounds_per_c) for each in (round, round + 1))
        return then / now if self.settings.follows_c_path else 1

    def select(self, state: SvrgState, rows: U32) -> SvrgState:
        return replace(
            state.weights_of_rows(rows),
            feature_count=len(rows),
            counts=take_rows(state.counts, rows),
            best=None,
            intercept_row=None if state.intercept_row is None else position_among(rows, state.intercept_row),
        )

    def join(self, states: Sequence[SvrgState]) -> SvrgState:
        starts = zip(starts_of([state.feature_count for state in states]), states, strict=True)
        intercept_rows = (start + state.intercept_row for start, state in starts if state.intercept_row is not None)
        return replace(
            states[0].weights_joined(states),
            intercept_row=next(intercept_rows, None),
            feature_count=sum(state.feature_count for state in states),
            counts=joined([state.counts for state in states]),
            penalty=[term for state in states for term in state.penalty],
        )

    def cut(self, change: SvrgChange, rows: slice) -> SvrgChange:
        part, per_place = change.places_in(rows), len(change.values) // (len(change.places) or 1)
        values = change.values[part.start * per_place : part.stop * per_place]
        return replace(change, places=change.places[part], values=values)

    def renumber(self, change: SvrgChange, new_rows: U32, first: int) -> SvrgChange:
        return change.renumbered(new_rows, first)

    def summary(self, state: SvrgState) -> list[Figure]:
        return [] if self.settings.follows_c_path else [OBJECTIVE_BEFORE.of(state.training.objective or 0.0)]

    def warning(self, state: SvrgState) -> str | None:
        objective, lowest = state.training.objective, state.training.lowest
        if objective and lowest and objective > _UNSTABLE * lowest and state.training.age > _ROUNDS_TO_SETTLE:
            return (
                f"the objective has risen from {lowest:.4g} to {objective:.4g}, so mixing is unstable on this data; "
                "use TYPE=tron or lbfgs, or lower --c"
            )
        if isinstance(state, SparseState) and not self.option(PAIRS):
            return (
                "with so many features and labels, only the pairs that are seen together have weights; "
                "give --pairs all for a weight for every pair, or --pairs seen to have no warning"
            )
        return None

    def export(self, state: SvrgState, schema: Schema, common: ModelFields) -> SvrgModel:
        training = state.training
        if state.best is not None:  # the gradient is not that of these weights
            state, training = replace(state, weight=state.best), replace(training, problem=_NO_FINGERPRINT)
        weights = state.weights()
        weights = SvrgWeights.from_columns(weights.cells, weights.columns()[: len(SvrgWeights.column_names())])
        common["keys"], weights = weights.without_unused_features(schema.keys)
        common["input"] = state.loss.described_in(schema.input)
        return SvrgModel(**common, weights=weights, training=training)


class Regression(Logistic):
    flags = (REGRESSION_LOSS, *SHARED_FLAGS)

    def check(self, spec: InputSpec, init: Model | None) -> None:
        super().check(spec, init)
        if self.option(LOSS) == "logistic":
            raise UserError("the model to continue from predicts classes, and not a number; use TYPE=logistic")


def _penalty_of(state: SvrgState) -> list[float]:
    """Returns the penalty as the fewest terms that sum to it exactly: each is the rounding error of the rest."""
    remainder, terms = state.penalty_kernel().terms(state.weight), []
    while term := fsum(remainder):
        terms.append(term)
        remainder.append(-term)
    return terms


def _after_round(before: SvrgTraining, objective: float) -> SvrgTraining:
    rose, damping = False, before.damping
    if before.objective is not None:
        rose = objective > before.objective * (1 + _ROUNDING)
        damping = 2 * damping if rose else damping + DAMPING_RATE * (LAST_DAMPING - damping)
    return replace(
        before,
        round=before.round + 1,
        age=before.age + 1,
        damping=damping,
        objective=objective,
        rose=rose,
        lowest=objective if before.lowest is None else min(before.lowest, objective),
    )
