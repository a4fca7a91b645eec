"""The parser's training: a structured perceptron on the oracle's actions."""

from __future__ import annotations

from typing import TYPE_CHECKING

from perceptron.core.kernels.buffers import array_of
from perceptron.core.kernels.sorted_keys import take_rows
from perceptron.core.records import U32, replace
from perceptron.data.schema import Schema, Totals
from perceptron.data.shard import Shard
from perceptron.learners.perceptron.hashed.kernels.table import HashedTable, entry_keys
from perceptron.learners.perceptron.hashed.learner import HashedLearner, HashedState
from perceptron.learners.perceptron.parser.features import encoded, features_for
from perceptron.learners.perceptron.parser.model import BEAM, ParserModel, beam_for
from perceptron.models.model import ModelFields

if TYPE_CHECKING:
    from perceptron.prediction.predictor import ModelPredictor


# By how many updates' worth the oracle's path must win, and the right label. Chosen on development data.
_MARGIN, _LABEL_MARGIN = 4.0, 4.0


class Parser(HashedLearner[ParserModel]):
    model_type = ParserModel
    flags = (BEAM,)
    continues = ("parser",)
    needs = replace(HashedLearner.needs, treebank="tree")

    def outputs_of(self, totals: Totals) -> list[str]:
        return totals.labels

    def start(self, schema: Schema, init: ParserModel | None) -> HashedState:
        state = super().start(schema, init)
        return replace(state, features=init.features if init else features_for(state.spec))

    def run_epoch(self, state: HashedState, table: HashedTable, shard: Shard, order: U32) -> int:
        assert shard.heads is not None
        features = encoded(state.features, state.spec)
        beam = beam_for(shard, entry_keys(shard), table, features, state.spec, state.outputs, self.option(BEAM))
        places = array_of("I", [state.outputs.index(label) for label in shard.label_names])
        margins = (_MARGIN, _LABEL_MARGIN) if self.settings.mix == "adaptive" else (0, 0)
        return beam.train(order, shard.heads, take_rows(places, shard.labels), *margins)

    def export(self, state: HashedState, schema: Schema, common: ModelFields) -> ParserModel:
        return ParserModel(**self.model_fields(state, schema, common), features=state.features)

    @staticmethod
    def predictor(model: ParserModel) -> ModelPredictor:
        from perceptron.learners.perceptron.parser.predictor import ParserPredictor

        return ParserPredictor(model)
