"""L2-regularised logistic regression, binary and multinomial, by mixing. `kernels/svrg.pyx` explains the epoch."""

from __future__ import annotations

from collections.abc import Sequence
from math import fsum, isfinite
from typing import TYPE_CHECKING

from perceptron.core.errors import UserError
from perceptron.core.kernels.buffers import are_finite, joined, zeros
from perceptron.core.kernels.hashing import derive_seed
from perceptron.core.kernels.sorted_keys import take_rows
from perceptron.core.records import F32, U32, replace
from perceptron.data.keys import BIAS_NAME, position_of
from perceptron.evaluation.metrics import Figure, Metric
from perceptron.learning.class_weights import CLASS_WEIGHT
from perceptron.learning.learner import FeatureMemory
from perceptron.linear.flags import BIAS, PAIRS, C
from perceptron.linear.kernels.svrg import penalty_terms, row_order
from perceptron.linear.losses import label_costs, logistic_loss
from perceptron.linear.model import LogisticModel
from perceptron.linear.ranges import RangeLearner
from perceptron.linear.svrg_state import SparseState, SvrgChange, SvrgState, SvrgTraining, SvrgWeights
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
# By default, a model is sparse if a weight for every feature and label would exceed both of these.
_MOST_DENSE_WEIGHTS = 2**24
_MOST_DENSE_WEIGHTS_A_ROW = 100

OBJECTIVE_BEFORE = Metric(name="objective_before", title="objective before", higher_is_better=False)


class SvrgModel(LogisticModel):
    weights: SvrgWeights
    training: SvrgTraining


class Logistic(RangeLearner[SvrgState, SvrgChange, LogisticModel]):
    state_type = SvrgState
    change_type = SvrgChange
    model_type = SvrgModel
    flags = (C, BIAS, CLASS_WEIGHT, PAIRS)
    takes_base_scores = True
    continues = ("logistic", "tron", "lbfgs")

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

    def start(self, schema: Schema, init: LogisticModel | None) -> SvrgState:
        counts, costs = self._row_counts(schema), label_costs(self.settings.options, schema)
        is_sparse = self._is_sparse(schema, schema.key_count)
        problem = derive_seed(schema.digest, schema.min_count, costs, float(self.option(BIAS)))
        if is_sparse:
            problem = derive_seed(problem, "sparse")
        weights, training = _starting_point(schema, init, problem)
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
            costs=costs,
            shard_count=sum(map(bool, schema.shard_sizes)),
            training=training,
        )
        if is_sparse:
            state = SparseState(**state.field_values(), cells=weights.cells)
        state = state.with_weights(weights)
        return replace(state, penalty=_penalty_of(state.weight))

    def _row_counts(self, schema: Schema) -> F32:
        """The schema's counts, with that of the bias, which no row lists."""
        counts = zeros("f", len(schema.counts))
        counts[:] = schema.counts
        bias_row = position_of(BIAS_NAME, schema.keys)
        if bias_row is not None:  # one range has it
            counts[bias_row] = schema.example_count if self.option(BIAS) else 0
        return counts

    def _momentum(self, training: SvrgTraining) -> float:
        has_momentum = self.settings.mix == "adaptive" and training.age >= ANCHORED_FROM_AGE and not training.rose
        return MOMENTUM if has_momentum else 0

    def step(self, state: SvrgState, shard: Shard, job: int) -> SvrgChange:
        change = state.run_epoch(
            shard,
            row_order(shard.example_count, self.seed_for(state, job)),
            logistic_loss(state.costs),
            self.option(BIAS),
            anchored=state.training.age >= ANCHORED_FROM_AGE,
            momentum=self._momentum(state.training),
        )
        return replace(change, penalty=fsum(state.penalty))

    def combine(self, changes: list[SvrgChange]) -> SvrgChange:
        places, values = changes[0].add([(change.places, change.values) for change in changes])
        return replace(changes[0], places=places, values=values, loss=sum(change.loss for change in changes))

    def advance(self, state: SvrgState, total: SvrgChange) -> SvrgState:
        uniform = self.settings.mix == "uniform"
        overshoot = OVERSHOOT if state.training.age and not uniform else 1
        mixed = state.mixed(total, self._momentum(state.training), overshoot, uniform)
        objective = total.loss + total.penalty
        if not (isfinite(objective) and are_finite(mixed.weight)):
            raise UserError("the weights overflowed; lower --c, or scale down the features or the row weights")
        training = _after_round(state.training, objective)
        return replace(mixed, round=state.round + 1, penalty=_penalty_of(mixed.weight), training=training)

    def select(self, state: SvrgState, rows: U32) -> SvrgState:
        return replace(state.weights_of_rows(rows), feature_count=len(rows), counts=take_rows(state.counts, rows))

    def join(self, states: Sequence[SvrgState]) -> SvrgState:
        return replace(
            states[0].weights_joined(states),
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
        return [OBJECTIVE_BEFORE.of(state.training.objective or 0.0)]

    def warning(self, state: SvrgState) -> str | None:
        if isinstance(state, SparseState) and not self.option(PAIRS):
            return (
                "with so many features and labels, only the pairs that are seen together have weights; "
                "give --pairs all for a weight for every pair, or --pairs seen to have no warning"
            )
        return None

    def export(self, state: SvrgState, schema: Schema, common: ModelFields) -> SvrgModel:
        common["keys"], weights = state.weights().without_unused_features(schema.keys)
        if not self.option(PAIRS):  # so that the file is the same as from a release without the flag
            common["options"] = {name: value for name, value in common["options"].items() if name != PAIRS.name}
        return SvrgModel(**common, weights=weights, training=state.training)


def _starting_point(schema: Schema, init: LogisticModel | None, problem: int) -> tuple[SvrgWeights, SvrgTraining]:
    weights = Weights.empty()
    if init:
        from perceptron.linear.mixing import aligned

        weights = aligned(init.weights, init, schema.keys, schema.labels)
    # A mix of models has the sum of their examples, and a gradient that belongs to none of their problems.
    if isinstance(init, SvrgModel) and init.training.problem == problem and init.examples == schema.example_count:
        return SvrgWeights.from_columns(weights.cells, weights.columns()), init.training
    unknown = zeros("f", len(weights.cells))
    training = SvrgTraining(
        round=init.training.round if init else 0,
        problem=problem,
        age=0,
        damping=WARM_DAMPING if init else FIRST_DAMPING,
        objective=None,
        rose=False,
    )
    return SvrgWeights.from_columns(weights.cells, [weights.weight, weights.weight, unknown, unknown]), training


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
