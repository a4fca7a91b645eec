"""Linear models of rows by mixing: `logistic` and `regression`. `kernels/svrg.pyx` explains the epoch."""

from collections.abc import Sequence
from math import isfinite
from typing import Any

from perceptron.core.errors import UserError
from perceptron.core.kernels.buffers import are_finite, zeros
from perceptron.core.kernels.hashing import derive_seed
from perceptron.core.kernels.sorted_keys import take_rows
from perceptron.core.options import Option
from perceptron.core.records import F32, F64, U32, replace
from perceptron.data.schema import Schema, Totals
from perceptron.data.shard import Shard
from perceptron.data.specs import InputSpec
from perceptron.evaluation.metrics import Figure, Metric
from perceptron.learners.logistic import pace
from perceptron.learners.logistic.block import block_keys, places_in_block, stride_for
from perceptron.learners.logistic.kernels.svrg import curvature_scale_of, row_order
from perceptron.learners.logistic.learning_penalty import with_new_strengths, with_sums_of_fit
from perceptron.learners.logistic.model import LOGISTIC_INFLATION, SvrgModel, SvrgTraining, SvrgWeights
from perceptron.learners.logistic.state import RememberingWeights, RoundSums, SparseState, SvrgChange, SvrgState
from perceptron.learning.class_weights import CLASS_WEIGHT
from perceptron.learning.learner import FeatureMemory
from perceptron.learning.ranges import RangeLearner
from perceptron.linear.evidence import Evidence
from perceptron.linear.first_strengths import learned_strengths
from perceptron.linear.flags import (
    INTERCEPT,
    L1,
    L2,
    LOSS,
    PAIRS,
    POWER,
    REGRESSION_LOSS,
    C,
    bias_of,
    cost_of,
    learns_penalty,
)
from perceptron.linear.losses import RowLoss
from perceptron.linear.model import LinearModel
from perceptron.linear.penalised import SHARED_FLAGS, PenalisedLearner
from perceptron.models.model import Model, ModelFields
from perceptron.optimize.kernels.vectors import between, sum_of

_MOST_ROUNDS_TO_LEARN = 30  # the penalty, by default. They end when the weights and the strengths have settled
_ROUNDING = 1e-7  # scores are in single precision, so a rise of the objective by less than this share may be a fall
_NO_FINGERPRINT = 0  # for a model whose gradient cannot be used again
_TRAINING_BYTES_PER_WEIGHT = 16 + 32 + 12  # in the state, in the epoch's table, and in its change
_MODEL_BYTES_PER_WEIGHT = 8 + 16  # its cell and its columns
# By default, a model is sparse if a weight for every feature and label would exceed both of these.
_MOST_DENSE_WEIGHTS = 2**24
_MOST_DENSE_WEIGHTS_A_ROW = 100

OBJECTIVE_BEFORE = Metric(name="objective_before", title="objective before", higher_is_better=False)


class Logistic(PenalisedLearner[SvrgState], RangeLearner[SvrgState, SvrgChange, LinearModel]):
    state_type: type[SvrgState] = SvrgState
    change_type: type[SvrgChange] = SvrgChange
    model_type: type[LinearModel] = SvrgModel
    flags: tuple[Option[Any], ...] = (*SHARED_FLAGS, CLASS_WEIGHT, PAIRS)

    def most_rounds(self, given: int | None) -> int:
        return given or _MOST_ROUNDS_TO_LEARN if learns_penalty(self.settings.options) else super().most_rounds(given)

    def weights_per_feature(self, totals: Totals) -> int:
        return totals.score_count

    def memory_per_feature(self, totals: Totals, key_count: int) -> FeatureMemory:
        width = 0 if self._is_sparse(totals, key_count) else totals.score_count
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
        first = self.first_strengths(schema, init)
        weights, training = self._starting_point(schema, init, loss, is_sparse, first.of_features)
        block = [] if is_sparse or self.option(L1) or self.settings.mix == "uniform" else block_keys(schema)
        nothing = zeros("f", 0)
        state = SvrgState(
            round=training.round,
            feature_count=len(counts),
            weight=nothing,
            anchor=nothing,
            gradient=nothing,
            curvature=nothing,
            counts=counts,
            strengths=first.of_features,
            fields=first.fields,
            search=first.search and first.search.going_on_from(training.last_steps),
            places=places_in_block(block, schema) if block else None,
            block_size=len(block),
            cost=cost_of(self.settings.options),
            loss=loss,
            l1=self.option(L1),
            l2=self.option(L2),
            row_length=schema.entry_count / (schema.example_count or 1),
            row_count=schema.example_count,
            shard_count=sum(map(bool, schema.shard_sizes)),
            training=training,
        )
        if is_sparse:
            state = SparseState(**state.field_values(), cells=weights.cells)
        return state.with_weights(weights)

    def _starting_point(
        self, schema: Schema, init: LinearModel | None, loss: RowLoss, is_sparse: bool, strengths: F32
    ) -> tuple[SvrgWeights, SvrgTraining]:
        if init:
            from perceptron.linear.mixing import aligned

            weights = aligned(init.weights, init, schema.keys, schema.labels)
        else:
            weights = self.best_constant(schema)
        memory = self.memory_penalty(schema, init, strengths)
        if memory:
            weights = weights.with_cells(memory.cells)
        flags = [self.settings.options[flag.name] for flag in (C, L1, L2, INTERCEPT)]
        fingerprint = derive_seed(schema.digest, schema.min_count, loss.costs, is_sparse, flags)
        if memory:  # the objective is then another in each run
            fingerprint = _NO_FINGERPRINT
        # A mix of models has the sum of their examples, and a gradient that belongs to none of their objectives.
        elif (
            isinstance(init, SvrgModel)
            and init.training.problem == fingerprint
            and init.examples == schema.example_count
        ):
            return _exchanged(SvrgWeights.from_columns(weights.cells, weights.columns()), init.training), init.training
        inflation = curvature_scale_of(schema.entry_count / (schema.example_count or 1))
        training = SvrgTraining(
            round=init.training.round if init else 0,
            problem=fingerprint,
            age=0,
            damping=pace.WARM_DAMPING if init else pace.FIRST_DAMPING,
            objective=None,
            rose=False,
            inflation=inflation * LOGISTIC_INFLATION if loss.name == "logistic" else inflation,
        )
        unknown = zeros("f", len(weights.cells))
        columns = [weights.weight, weights.weight, unknown, unknown]
        if memory:
            return RememberingWeights.from_columns(weights.cells, [*columns, *memory.columns()]), training
        return SvrgWeights.from_columns(weights.cells, [*columns]), training

    def _row_counts(self, schema: Schema) -> F32:
        return schema.uses() if bias_of(self.settings.options) else schema.counts

    def _pace(self, state: SvrgState) -> pace.Pace:
        is_lone_pass = state.shard_count == 1 and not state.training.age  # as a script that mixes by hand makes
        if state.places is None or is_lone_pass:
            return pace.pace_without_block(state.training, bool(state.loss.power), self.settings.mix)
        return pace.pace_with_block(state.training, state.loss.name, state.row_length, state.row_count)

    def step(self, state: SvrgState, shard: Shard, job: int) -> SvrgChange:
        change = state.run_epoch(shard, row_order(shard.example_count, self.seed_for(state, job)), self._pace(state))
        shares = state.shares_of(shard)
        anchor_penalty, penalty, slope = state.penalty().along(state.anchor, state.weight, state.gradient, shares)
        change = replace(change, sums=replace(change.sums, anchor_penalty=anchor_penalty, penalty=penalty, slope=slope))
        if state.steps_block:
            own = state.kernel_round(self._pace(state)).own_view(change.places, change.values)
            equations = state.block().equations(
                shard,
                state.loss.kernel(),
                state.loss.bias,
                stride_for(state.row_count, state.kernel_width),
                *own,
                shares,
            )
            change = replace(change, equations=equations)
        return with_sums_of_fit(change, state, shard, shares)

    def combine(self, changes: list[SvrgChange]) -> SvrgChange:
        first, *rest = changes
        places, values = first.add([(change.places, change.values) for change in changes])
        return replace(
            first,
            places=places,
            values=values,
            sums=sum((change.sums for change in rest), first.sums),
            equations=_sum_of([change.equations for change in changes]),
            field_sums=_sum_of([change.field_sums for change in changes]),
            sample_sums=_sum_of([change.sample_sums for change in changes]),
        )

    def advance(self, state: SvrgState, total: SvrgChange) -> SvrgState:
        """The round's weights are accepted, and become the anchor, only if their objective is no higher than its."""
        training, sums = state.training, total.sums
        objective = sums.loss + sums.penalty
        at_anchor = _objective_at_anchor(state, sums)
        if training.age and not objective <= at_anchor * (1 + _ROUNDING):
            kept = pace.share_kept(training, sums.slope, objective - at_anchor)
            state = replace(
                state,
                weight=between(state.anchor, state.weight, kept),
                training=pace.after_rejection(training, at_anchor, kept),
            )
        else:
            lowest = min(objective, at_anchor)
            accepted = pace.after_acceptance(training, lowest - sums.penalty, lowest, at_anchor)
            state = with_new_strengths(
                replace(state.mixed(total, self._pace(state)), training=accepted), total, training
            )
            if not (isfinite(objective) and are_finite(state.weight)):
                raise UserError("the weights overflowed; lower --c, or scale down the features or the row weights")
        return replace(state, round=state.round + 1)

    def select(self, state: SvrgState, rows: U32) -> SvrgState:
        return state.of_rows(rows)

    def join(self, states: Sequence[SvrgState]) -> SvrgState:
        return states[0].joined(states)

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
        weights = state.weights()
        weights = SvrgWeights.from_columns(weights.cells, weights.columns()[: len(SvrgWeights.column_names())])
        evidence = Evidence(strength=take_rows(state.strengths, weights.addresses().rows)) if state.search else None
        common["keys"], weights = _exchanged(weights, state.training).without_unused_features(schema.keys)
        common["input"] = state.loss.described_in(schema.input)
        strengths = learned_strengths(state.search, schema) if state.search else None
        return SvrgModel(**common, weights=weights, training=state.training, evidence=evidence, strengths=strengths)


class Regression(Logistic):
    flags = (REGRESSION_LOSS, POWER, *SHARED_FLAGS)

    def check(self, spec: InputSpec, init: Model | None) -> None:
        super().check(spec, init)
        if self.option(LOSS) == "logistic":
            raise UserError("the model to continue from predicts classes, and not a number; use TYPE=logistic")


def _objective_at_anchor(state: SvrgState, sums: RoundSums) -> float:
    """By this round's penalty. A round that has no anchor stands for one itself."""
    training = state.training
    if training.loss is None or training.objective is None:
        return sums.loss + sums.penalty
    return training.loss + sums.anchor_penalty if state.search else training.objective


def _exchanged(weights: SvrgWeights, training: SvrgTraining) -> SvrgWeights:
    """Turns a state's weights into a model's, or a model's back."""
    return replace(weights, weight=weights.anchor, anchor=weights.weight) if training.predicts_with_anchor else weights


def _sum_of(parts: list[F64 | None]) -> F64 | None:
    return None if parts[0] is None else sum_of(parts)
