"""The averaged perceptron: structured on sequences, and multiclass on rows, which are sentences of one token."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from perceptron.core.errors import UserError
from perceptron.core.kernels.buffers import array_of, zeros
from perceptron.core.kernels.hashing import derive_seed, permutation
from perceptron.core.kernels.sorted_keys import add_tables
from perceptron.core.records import F32, U32, U64, Record, replace
from perceptron.data.chunk_labels import are_chunk_labels
from perceptron.data.schemes import SCHEMES
from perceptron.evaluation.metrics import Figure, percentage
from perceptron.learning.class_weights import CLASS_WEIGHT, class_weights
from perceptron.linear.flags import BIAS
from perceptron.linear.kernels.table import WeightTable
from perceptron.linear.ranges import RangeLearner, RangeState
from perceptron.linear.weights import cells_between, renumbered_cells
from perceptron.sequence.kernels.perceptron import CHANGE_WIDTH, Epoch, mix
from perceptron.sequence.model import BIO, Averaging, PerceptronModel, PerceptronWeights

if TYPE_CHECKING:
    from perceptron.data.schema import Schema, Totals
    from perceptron.data.shard import Shard
    from perceptron.learning.model import ModelFields

# The constants of adaptive mixing, which were chosen on held-out data. docs/perceptron.md gives the reason for each.
MARGIN = 2.0  # by how many updates' worth the right label must win
MOMENTUM = 0.5
POWER = 3  # the t-th round of an average has the weight t ** POWER in it

UPDATED = percentage("updated", "updated", higher_is_better=False)
_OVERFLOW = "the weights overflowed; scale down the features, the row weights or the class weights"


class PerceptronState(RangeState):
    weights: PerceptronWeights
    averaging: Averaging
    class_weights: list[float]  # [labels]
    bias: float
    has_transitions: bool
    has_feature_b: bool  # as in the schema
    share_updated: float = 0.0  # of the examples, in the last round


class PerceptronChange(Record):
    cells: U64  # [cells that moved], ascending
    values: F32  # [those cells, CHANGE_WIDTH], as `kernels/perceptron.pyx` describes them
    examples: int
    updates: int  # how many examples needed one
    shards: int  # how many had examples


class AveragedPerceptron(RangeLearner[PerceptronState, PerceptronChange, PerceptronModel]):
    state_type = PerceptronState
    change_type = PerceptronChange
    model_type = PerceptronModel
    flags = (BIAS, CLASS_WEIGHT, BIO)
    takes_sequences = True
    continues = ("mp",)
    takes_base_scores = True

    def check_data(self, totals: Totals) -> list[str]:
        warnings = super().check_data(totals)
        if not self.option(BIO) or not totals.labels:
            return warnings
        if not (totals.input.has_sequences and are_chunk_labels(totals.labels)):
            raise UserError("--bio needs sequences with labels such as B-PER and I-PER")
        if totals.scheme_fault and not totals.input.schemes:
            raise UserError(f"{totals.scheme_fault}; --bio needs labels that follow one of {', '.join(SCHEMES)}")
        return [*warnings, f"{totals.scheme_fault}; --bio never predicts that"] if totals.scheme_fault else warnings

    def start(self, schema: Schema, init: PerceptronModel | None) -> PerceptronState:
        bias = 0.0 if schema.input.has_sequences else self.option(BIAS)  # templates bring their own
        problem = derive_seed(schema.digest, schema.min_count, self.settings.mix, bias, self.option(CLASS_WEIGHT))
        weights, averaging = _starting_point(schema, init, problem)
        return PerceptronState(
            round=averaging.round,
            feature_count=len(schema.keys),
            weights=weights,
            averaging=averaging,
            class_weights=class_weights(self.option(CLASS_WEIGHT), schema),
            bias=bias,
            has_transitions=schema.input.has_transitions,
            has_feature_b=schema.has_feature_b,
        )

    def step(self, state: PerceptronState, shard: Shard, job: int) -> PerceptronChange:
        table = WeightTable(shard, state.weights.cells, state.weights.current, len(state.class_weights), state.bias)
        ignores_feature_b = shard.bounds is not None and not state.has_feature_b
        epoch = Epoch(table, array_of("f", state.class_weights), state.has_transitions, ignores_feature_b)
        order = permutation(shard.record_count, self.seed_for(state, job))
        try:
            cells, values, updates = epoch.run(order, MARGIN if self.settings.mix == "adaptive" else 0)
        except OverflowError:
            raise UserError(_OVERFLOW) from None
        examples = shard.example_count
        return PerceptronChange(
            cells=cells, values=values, examples=examples, updates=updates, shards=int(examples > 0)
        )

    def combine(self, changes: list[PerceptronChange]) -> PerceptronChange:
        cells, values = add_tables([(change.cells, change.values) for change in changes], CHANGE_WIDTH)
        return PerceptronChange(
            cells=cells,
            values=values,
            examples=sum(change.examples for change in changes),
            updates=sum(change.updates for change in changes),
            shards=sum(change.shards for change in changes),
        )

    def advance(self, state: PerceptronState, total: PerceptronChange) -> PerceptronState:
        this_round = state.round + 1
        if self.settings.mix == "uniform":
            divisor, momentum, weight_in_average = total.shards, 0.0, 1
        else:
            divisor = 0  # which leaves it to the kernel, cell by cell
            momentum = MOMENTUM * (1 - 1 / total.shards)
            weight_in_average = (this_round - state.averaging.averaged_from) ** POWER
        averaged = state.averaging.averaged + weight_in_average
        old = state.weights
        try:
            cells, weight, current, velocity = mix(
                old.cells, old.weight, old.current, old.velocity,
                total.cells, total.values, divisor, momentum, weight_in_average / averaged,
            )  # fmt: skip
        except OverflowError:
            raise UserError(_OVERFLOW) from None
        return replace(
            state,
            round=this_round,
            weights=PerceptronWeights(cells=cells, weight=weight, current=current, velocity=velocity),
            averaging=replace(state.averaging, round=this_round, averaged=averaged),
            share_updated=total.updates / total.examples,
        )

    def select(self, state: PerceptronState, rows: U32) -> PerceptronState:
        return replace(state, feature_count=len(rows), weights=state.weights.of_rows(rows))

    def join(self, states: Sequence[PerceptronState]) -> PerceptronState:
        feature_counts = [state.feature_count for state in states]
        weights = PerceptronWeights.joined([state.weights for state in states], feature_counts)
        return replace(states[0], feature_count=sum(feature_counts), weights=weights)

    def cut(self, change: PerceptronChange, rows: slice) -> PerceptronChange:
        part = cells_between(change.cells, rows)
        values = change.values[part.start * CHANGE_WIDTH : part.stop * CHANGE_WIDTH]
        return replace(change, cells=change.cells[part], values=values)

    def renumber(self, change: PerceptronChange, new_rows: U32, first: int) -> PerceptronChange:
        return replace(change, cells=renumbered_cells(change.cells, new_rows, first))

    def summary(self, state: PerceptronState) -> list[Figure]:
        return [UPDATED.of(state.share_updated)]

    def export(self, state: PerceptronState, schema: Schema, common: ModelFields) -> PerceptronModel:
        common["keys"], weights = state.weights.without_unused_features(schema.keys)
        common["options"] = common["options"] | {BIAS.name: state.bias}
        return PerceptronModel(**common, weights=weights, training=state.averaging)


def _starting_point(schema: Schema, init: PerceptronModel | None, problem: int) -> tuple[PerceptronWeights, Averaging]:
    if init is None:
        return PerceptronWeights.empty(), Averaging(round=0, averaged=0, problems=[problem])
    from perceptron.linear.mixing import aligned

    weights = aligned(init.weights, init, schema.keys, schema.labels)
    if problem in init.training.problems or not schema.example_count:
        return weights, init.training
    # The old rounds would outweigh the new ones, so a new average begins, from the weights that predict.
    weights = replace(weights, current=weights.weight, velocity=zeros("f", len(weights.cells)))
    rounds_so_far = init.training.round
    return weights, Averaging(round=rounds_so_far, averaged=0, averaged_from=rounds_so_far, problems=[problem])
