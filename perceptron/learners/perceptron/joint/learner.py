"""The joint tagger's training: a structured perceptron for the tags, and another that chooses edits given the tags."""

from __future__ import annotations

from typing import TYPE_CHECKING

from perceptron.core.kernels.buffers import array_of
from perceptron.core.kernels.sorted_keys import take_rows
from perceptron.core.records import U32, replace
from perceptron.data.schema import Schema, Totals
from perceptron.data.shard import Shard
from perceptron.data.specs import ConlluSpec
from perceptron.learners.perceptron.hashed.kernels.table import HashedTable, entry_keys
from perceptron.learners.perceptron.hashed.learner import HashedLearner, HashedState
from perceptron.learners.perceptron.joint.kernels.lemmas import EditChooser
from perceptron.learners.perceptron.joint.kernels.tagging import TagLattice
from perceptron.learners.perceptron.joint.model import JointModel, all_parts
from perceptron.learners.perceptron.joint.tags import shared_inventory, words_of
from perceptron.models.model import ModelFields

if TYPE_CHECKING:
    from perceptron.prediction.predictor import ModelPredictor


# By how much the right tag must win, and the right edit, for each of the word's features. Chosen on development data.
_MARGIN, _EDIT_MARGIN = 12.0, 4.0


class JointTagger(HashedLearner[JointModel]):
    model_type = JointModel
    continues = ("joint",)
    needs = replace(HashedLearner.needs, treebank="columns")

    def outputs_of(self, totals: Totals) -> list[str]:
        assert isinstance(totals.input, ConlluSpec)
        return all_parts(totals.labels, totals.input.learned or [])

    def run_epoch(self, state: HashedState, table: HashedTable, shard: Shard, order: U32) -> int:
        inventory = shared_inventory(tuple(state.labels), tuple(state.spec.learned or []), tuple(state.outputs))
        tags, edits = (take_rows(array_of("I", of_labels), shard.labels) for of_labels in inventory.gold(shard))
        keys, has_margin, updates = entry_keys(shard), self.settings.mix == "adaptive", 0
        if inventory.edits:
            chooser = EditChooser(table, shard, keys, inventory, words_of(shard), tags)
            updates = chooser.train(order, edits, _EDIT_MARGIN * has_margin)
        if inventory.columns:
            lattice = TagLattice(table, shard, keys, inventory, state.spec.has_transitions)
            updates = lattice.train(order, tags, _MARGIN * has_margin)
        return updates

    def export(self, state: HashedState, schema: Schema, common: ModelFields) -> JointModel:
        return JointModel(**self.model_fields(state, schema, common))

    @staticmethod
    def predictor(model: JointModel) -> ModelPredictor:
        from perceptron.learners.perceptron.joint.predictor import JointPredictor

        return JointPredictor(model)
