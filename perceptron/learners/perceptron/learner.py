"""The averaged perceptron: structured on sequences, and multiclass on rows, which are sentences of one token."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from perceptron.core.errors import UserError
from perceptron.core.kernels.buffers import array_of
from perceptron.core.kernels.hashing import derive_seed, permutation
from perceptron.core.options import optional, real
from perceptron.core.records import Array, replace
from perceptron.data.schema import Schema
from perceptron.data.schemes import LabelOrder
from perceptron.data.shard import Shard
from perceptron.data.specs import TREE, InputSpec, TableSpec
from perceptron.evaluation.metrics import Figure
from perceptron.learners.perceptron.kernels.perceptron import CHANGE_WIDTH, Epoch
from perceptron.learners.perceptron.mixing import MARGIN, MOMENTUM, OVERFLOW, UPDATED, mixed_weights, rate_for
from perceptron.learners.perceptron.model import PerceptronModel
from perceptron.learning.class_weights import CLASS_WEIGHT, class_weights
from perceptron.learning.learner import LearnerSettings, new_learner
from perceptron.linear.flags import CROSS, REMEMBER, needs_of
from perceptron.linear.kernels.table import WeightTable
from perceptron.linear.model import LinearModel
from perceptron.models.model import ModelFields
from perceptron.sequence.averaging import AveragedLearner, AveragedState, Mixing, Moves, starting_point
from perceptron.sequence.long_records import in_pieces
from perceptron.sequence.model import BIO, Averaging, PerceptronWeights, order_for_gaps

if TYPE_CHECKING:
    from perceptron.prediction.predictor import ModelPredictor

BIAS = optional("bias", real(0), "the value of a constant feature; by default 1 for rows, and 0 (none) for sentences")
_ROUNDING = 2**-21  # a few times the relative error of a weight


class PerceptronState(AveragedState):
    rates: list[float]  # [labels]: the size of an update, by the right label
    bias: float
    has_transitions: bool
    has_feature_b: bool  # as in the schema
    label_order: LabelOrder | None = None  # for tokens without a label
    share_updated: float = 0.0  # of the examples, in the last round


class AveragedPerceptron(AveragedLearner[PerceptronState]):
    state_type = PerceptronState
    model_type = PerceptronModel
    change_width = CHANGE_WIDTH
    momentum = MOMENTUM
    extrapolates = True
    uses_to_settle = 1000
    flags = (BIAS, CLASS_WEIGHT, BIO, CROSS, REMEMBER)
    continues = ("mp",)
    takes_base_scores = True

    def __init__(self, settings: LearnerSettings) -> None:
        super().__init__(settings)
        self.needs = replace(needs_of(settings.options), edits_lemmas=True)

    def for_input(self, spec: InputSpec) -> Any:
        """Several columns of CoNLL-U, or its lemmas, take the joint tagger."""
        if not spec.is_treebank or spec.field_values().get("learned") == TREE:
            return super().for_input(spec)
        if self.chosen_flags:
            raise UserError(
                f"--{min(self.chosen_flags).replace('_', '-')} does not apply to a joint tagger; leave it out"
            )
        return new_learner("joint", {}, self.settings.seed, self.settings.mix)

    def start(self, schema: Schema, init: LinearModel | None) -> PerceptronState:
        if (bias := self.option(BIAS)) is None:
            bias = 0.0 if schema.input.has_sequences else 1.0  # templates bring their own
        fingerprint = derive_seed(schema.digest, schema.min_count, self.settings.mix, bias, self.option(CLASS_WEIGHT))
        weights, averaging = starting_point(PerceptronWeights, schema, init, fingerprint)
        averaging = replace(averaging, scales_values=_scales_values(schema, init) or None)
        rate = rate_for(schema.shard_sizes, self.settings.mix)
        memory = self.memory(schema, init)
        return PerceptronState(
            round=averaging.round,
            feature_count=len(schema.keys),
            weights=weights,
            averaging=averaging,
            hold=self.hold(schema, memory, self.first_strengths(schema, init).of_features) if memory else None,
            rates=[rate * weight for weight in class_weights(self.option(CLASS_WEIGHT), schema)],
            bias=bias,
            has_transitions=schema.input.has_transitions,
            has_feature_b=schema.has_feature_b,
            label_order=order_for_gaps(self.settings.options, schema),
        )

    def step(self, state: PerceptronState, shard: Shard, job: int) -> Moves:
        shard = in_pieces(shard, self.seed_for(state, job))
        table = WeightTable(shard, state.weights.cells, state.weights.current, len(state.rates), state.bias)
        ignores_feature_b = shard.bounds is not None and not state.has_feature_b
        scales_values = bool(state.averaging.scales_values)
        rates, allowed = array_of("f", state.rates), state.label_order.allowed() if state.label_order else None
        epoch = Epoch(table, rates, state.has_transitions, ignores_feature_b, scales_values, allowed)
        order = permutation(shard.record_count, self.seed_for(state, job))
        try:
            cells, values, updates = epoch.run(order, MARGIN if self.settings.mix == "adaptive" else 0)
        except OverflowError:
            raise UserError(OVERFLOW) from None
        examples = shard.example_count
        return Moves(cells=cells, values=values, examples=examples, errors=updates, shards=int(examples > 0))

    def advance(self, state: PerceptronState, total: Moves) -> PerceptronState:
        return replace(self.mixed(state, state.weights, total), share_updated=total.errors / total.examples)

    def apply(self, old: PerceptronWeights, total: Moves, mixing: Mixing) -> PerceptronWeights:
        return mixed_weights(old, total, mixing)

    def moves_between(self, before: PerceptronWeights, after: PerceptronWeights, round_share: float) -> list[Array]:
        import numpy as np

        final, old_average = np.subtract(after.current, before.current), np.asarray(before.weight, float)
        mean = old_average + (after.weight - old_average) / round_share - before.current
        rounding = _ROUNDING * (abs(old_average) + np.abs(before.current)) / round_share
        return [final, np.where(abs(mean) > rounding, mean, 0), np.ones(len(final))]

    @staticmethod
    def predictor(model: LinearModel) -> ModelPredictor:
        from perceptron.learners.perceptron.predictors import PerceptronClassifier, PerceptronTagger

        return PerceptronTagger(model) if model.input.has_sequences else PerceptronClassifier(model)

    def summary(self, state: PerceptronState) -> list[Figure]:
        return [UPDATED.of(state.share_updated)]

    def export(self, state: PerceptronState, schema: Schema, common: ModelFields) -> PerceptronModel:
        common["keys"], weights = state.weights.without_unused_features(schema.keys)
        common["options"] = common["options"] | {BIAS.name: state.bias}
        return PerceptronModel(**common, weights=weights, training=state.averaging)


def _scales_values(schema: Schema, init: LinearModel | None) -> bool:
    """Weights that were learned without scaling are too large for scaled steps to move."""
    if init and isinstance(init.training, Averaging):
        return bool(init.training.scales_values)
    return not isinstance(schema.input, TableSpec)  # whose numbers are standardised already
