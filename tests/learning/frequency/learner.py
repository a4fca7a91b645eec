from __future__ import annotations

from typing import TYPE_CHECKING

from perceptron.core.errors import require
from perceptron.core.kernels.buffers import array_of, zeros
from perceptron.core.options import Option, real
from perceptron.core.records import F64, Record, replace
from perceptron.evaluation.metrics import Figure, percentage
from perceptron.learning.learner import ShardLearner, State
from perceptron.models.model import Model

if TYPE_CHECKING:
    from perceptron.data.schema import Schema
    from perceptron.data.shard import Shard
    from perceptron.models.model import ModelFields
    from perceptron.prediction.predictor import ModelPredictor

SMOOTHING = Option("smoothing", 0.0, real(0), "added to the weight of every label")
COMMONEST = percentage("commonest", "commonest label", higher_is_better=False)


class FrequencyState(State):
    shares: list[float]  # [labels]


class FrequencyChange(Record):
    weights: list[float]  # [labels]: the sum over the rows that have each


class FrequencyModel(Model):
    shares: F64  # [labels]

    def check(self) -> None:
        super().check()
        require(len(self.shares) == len(self.labels), "its shares and its labels differ in number")


class Frequency(ShardLearner[FrequencyState, FrequencyChange, FrequencyModel]):
    state_type = FrequencyState
    change_type = FrequencyChange
    model_type = FrequencyModel
    flags = (SMOOTHING,)

    def round_limit(self, requested: int) -> int:
        return 1

    def start(self, schema: Schema, init: FrequencyModel | None) -> FrequencyState:
        return FrequencyState(round=0, shares=[0.0] * len(schema.labels))

    def step(self, state: FrequencyState, shard: Shard, job: int) -> FrequencyChange:
        assert shard.index
        weights = [0.0] * len(state.shares)
        for label, weight in zip(shard.index.label_map, shard.label_weights, strict=True):
            weights[label] += weight
        return FrequencyChange(weights=weights)

    def combine(self, changes: list[FrequencyChange]) -> FrequencyChange:
        by_label = zip(*(change.weights for change in changes), strict=True)
        return FrequencyChange(weights=[sum(parts) for parts in by_label])

    def advance(self, state: FrequencyState, total: FrequencyChange) -> FrequencyState:
        smoothed = [weight + self.option(SMOOTHING) for weight in total.weights]
        return replace(state, round=state.round + 1, shares=[weight / sum(smoothed) for weight in smoothed])

    @staticmethod
    def predictor(model: FrequencyModel) -> ModelPredictor:
        from .predictor import FrequencyPredictor

        return FrequencyPredictor(model)

    def summary(self, state: FrequencyState) -> list[Figure]:
        return [COMMONEST.of(max(state.shares))]

    def export(self, state: FrequencyState, schema: Schema, common: ModelFields) -> FrequencyModel:
        common["keys"] = zeros("Q", 0)  # it uses no feature
        return FrequencyModel(**common, shares=array_of("d", state.shares))
