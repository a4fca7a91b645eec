"""A first-order conditional random field, by an epoch of AdaGrad on each shard, and mixing."""

from __future__ import annotations

from collections.abc import Sequence
from math import isfinite
from typing import TYPE_CHECKING, Any

from perceptron.core.errors import UserError
from perceptron.core.kernels.buffers import are_finite, joined
from perceptron.core.kernels.hashing import derive_seed, permutation
from perceptron.core.kernels.sorted_keys import find_keys, take_rows
from perceptron.core.records import U32, Array, replace
from perceptron.data.schema import Schema, Totals
from perceptron.data.shard import Shard
from perceptron.data.specs import InputSpec
from perceptron.evaluation.metrics import Figure, Metric
from perceptron.learners.crf.learning_penalty import sums_of_fit, with_new_strengths
from perceptron.learners.crf.state import CrfModel, CrfMoves, CrfState, CrfWeights
from perceptron.learning.class_weights import CLASS_WEIGHT
from perceptron.learning.learner import FeatureMemory
from perceptron.linear.evidence import Evidence
from perceptron.linear.first_strengths import learned_strengths
from perceptron.linear.flags import BIAS, L2, PAIRS, REMEMBER, C, cost_of
from perceptron.linear.model import LinearModel
from perceptron.linear.weights import rows_of
from perceptron.models.model import Model, ModelFields
from perceptron.optimize.kernels.vectors import sum_of
from perceptron.sequence.averaging import AveragedLearner, Mixing, Moves, starting_point
from perceptron.sequence.kernels.crf import CHANGE_WIDTH, Epoch, mix
from perceptron.sequence.long_records import in_pieces
from perceptron.sequence.model import BIO
from perceptron.sequence.sentence_loss import SentenceLoss

if TYPE_CHECKING:
    from perceptron.prediction.predictor import ModelPredictor

# These were chosen on held-out data. A step is RATE * gradient / sqrt(LEAST_SQUARES + the sum of squared gradients).
RATE = 0.3
LEAST_SQUARES = 0.2
SQUARES_KEPT = 0.3  # from one round to the next, so that the large gradients of the first rounds are forgotten
_BYTES_PER_WEIGHT = 24 + 28 + 24  # in the state, in the epoch's table, and in its change

LOSS = Metric(name="loss", title="loss", higher_is_better=False, pattern="{:.4f}")


class Crf(AveragedLearner[CrfState]):
    state_type = CrfState
    model_type = CrfModel
    change_type = CrfMoves
    change_width = CHANGE_WIDTH
    momentum = 0.4
    uses_to_settle = 300
    flags = (C, L2, CLASS_WEIGHT, PAIRS, BIO, REMEMBER)
    continues = ("crf", "lbfgs")

    def check(self, spec: InputSpec, init: Model | None) -> None:
        if not spec.has_sequences:
            raise UserError(f"the crf learner takes sequences, and {spec.format} has rows; use logistic")
        super().check(spec, init)

    def weights_per_feature(self, totals: Totals) -> int:
        return len(totals.labels) if self.option(PAIRS) == "all" else 2

    def memory_per_feature(self, totals: Totals, key_count: int) -> FeatureMemory:
        width = len(totals.labels) if self.option(PAIRS) == "all" else 0
        return FeatureMemory(_BYTES_PER_WEIGHT * width, 24 * width, "give --pairs seen" if width else None)

    def start(self, schema: Schema, init: LinearModel | None) -> CrfState:
        options = self.option(C), self.option(L2), self.option(CLASS_WEIGHT)
        fingerprint = derive_seed(schema.digest, schema.min_count, self.settings.mix, options)
        weights, averaging = starting_point(CrfWeights, schema, init, fingerprint)
        counts, token_count, memory = schema.counts, schema.example_count, self.memory(schema, init)
        if memory:  # the old data takes its share of the penalty
            from perceptron.sequence.holding import all_uses

            counts, token_count = all_uses(memory, schema), token_count + round(schema.history.earlier_examples)
        strengths, fields, search = self.first_strengths(schema, init)
        return CrfState(
            strengths=strengths,
            fields=fields,
            uses=schema.uses() if search else None,
            search=search,
            round=averaging.round,
            feature_count=len(schema.keys),
            weights=weights,
            averaging=averaging,
            hold=self.hold(schema, memory, strengths),
            counts=counts,
            token_count=token_count,
            sentence_loss=SentenceLoss.of(self.settings.options, schema),
        )

    def step(self, state: CrfState, shard: Shard, job: int) -> Moves:
        weights, loss = state.weights, state.sentence_loss
        if not state.has_all_cells:
            weights = weights.with_cells(loss.cells_of(shard))
        penalty = self.option(L2) / cost_of(self.settings.options)
        shard = in_pieces(shard, self.seed_for(state, job))
        table = loss.table(shard, weights.cells)
        of_transitions = state.search.strengths[-1] if state.search else 1
        transition_decay = penalty * of_transitions / state.token_count
        epoch = Epoch(
            table,
            weights.current,
            weights.squares,
            state.counts,
            state.strengths,
            penalty,
            transition_decay,
            RATE,
            LEAST_SQUARES,
        )
        cells, values, total_loss = epoch.run(permutation(shard.record_count, self.seed_for(state, job)), weights.cells)
        examples = shard.example_count
        return CrfMoves(
            cells=cells,
            values=values,
            examples=examples,
            errors=total_loss,
            shards=int(examples > 0),
            penalty_sums=sums_of_fit(state, shard, penalty),
        )

    def combine(self, changes: list[Moves]) -> CrfMoves:
        parts = [each.penalty_sums for each in changes if isinstance(each, CrfMoves) and each.penalty_sums is not None]
        return CrfMoves(**super().combine(changes).field_values(), penalty_sums=sum_of(parts) if parts else None)

    def advance(self, state: CrfState, total: Moves) -> CrfState:
        old = state.weights if state.has_all_cells else state.weights.with_cells(total.cells)
        state = replace(self.mixed(state, old, total), has_all_cells=True, mean_loss=total.errors / total.examples)
        return with_new_strengths(state, total.penalty_sums) if isinstance(total, CrfMoves) else state

    def apply(self, old: CrfWeights, total: Moves, mixing: Mixing) -> CrfWeights:
        columns = mix(
            old.weight, old.current, old.velocity, old.squares, find_keys(old.cells, total.cells), total.values,
            mixing.divisor, mixing.momentum, mixing.round_share, SQUARES_KEPT,
        )  # fmt: skip
        if not (isfinite(total.errors) and all(map(are_finite, columns))):
            raise UserError("the weights overflowed; scale down the features or the sentences' weights")
        return CrfWeights.from_columns(old.cells, columns)

    def moves_between(self, before: CrfWeights, after: CrfWeights, round_share: float) -> list[Array]:
        import numpy as np

        moved = np.subtract(after.current, before.current)
        return [moved, (after.squares - SQUARES_KEPT * np.asarray(before.squares)).clip(0), abs(moved), moved**2]

    def unused_by_steps(self, state: CrfState) -> list[str]:
        return ["velocity"] if state.search else super().unused_by_steps(state)  # it learns the penalty at the average

    def select(self, state: CrfState, rows: U32) -> CrfState:
        taken: dict[str, Any] = {name: take_rows(each, rows) for name, each in state.of_features().items()}
        return replace(super().select(state, rows), **taken)

    def join(self, states: Sequence[CrfState]) -> CrfState:
        whole: dict[str, Any] = {
            name: joined([getattr(each, name) for each in states]) for name in states[0].of_features()
        }
        return replace(super().join(states), **whole)

    @staticmethod
    def predictor(model: LinearModel) -> ModelPredictor:
        from perceptron.sequence.tagger import CrfTagger

        return CrfTagger(model)

    def summary(self, state: CrfState) -> list[Figure]:
        return [LOSS.of(state.mean_loss)]

    def export(self, state: CrfState, schema: Schema, common: ModelFields) -> CrfModel:
        common["keys"], weights = state.weights.without_unused_features(schema.keys)
        common["options"] = common["options"] | {BIAS.name: 0.0}  # templates bring their own
        model = CrfModel(**common, weights=weights, training=state.averaging)
        if not state.search:
            return model
        evidence = Evidence(strength=take_rows(state.strengths, rows_of(state.weights.cells)))
        return replace(model, evidence=evidence, strengths=learned_strengths(state.search, schema))
