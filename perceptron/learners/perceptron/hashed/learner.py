"""A perceptron whose weights lie in a hashed table. It is mixed as `mp` is."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any, TypeVar

from perceptron.core.errors import UserError, listing
from perceptron.core.kernels.buffers import zeros
from perceptron.core.kernels.hashing import permutation
from perceptron.core.records import U32, replace
from perceptron.data.formats.treebank.contractions import learned_contractions
from perceptron.data.schema import Schema, Totals
from perceptron.data.shard import Shard
from perceptron.data.specs import ConlluSpec
from perceptron.evaluation.metrics import Figure
from perceptron.learners.perceptron.hashed.kernels.table import WIDEST_ROW, HashedTable
from perceptron.learners.perceptron.hashed.model import HashedModel
from perceptron.learners.perceptron.kernels.perceptron import CHANGE_WIDTH
from perceptron.learners.perceptron.mixing import MOMENTUM, UPDATED, mixed_weights, rate_for
from perceptron.learning.learner import ShardLearner, State
from perceptron.models.model import ModelFields
from perceptron.sequence.averaging import Moves, mixing_of, sum_of_moves
from perceptron.sequence.model import Averaging, PerceptronWeights

# A table grows with the data. Even a small one has room, since training on keeps its size.
_CELLS_A_WORD = 128
_FEWEST_BITS, _MOST_BITS = 22, 26

ModelT = TypeVar("ModelT", bound=HashedModel)


class HashedState(State):
    bits: int
    weights: PerceptronWeights  # whose cells are positions in the table
    averaging: Averaging
    spec: ConlluSpec
    labels: list[str]
    outputs: list[str]
    features: list[str] = []  # of a parser
    rate: float
    share_updated: float = 0.0  # of the words, in the last round


class HashedLearner(ShardLearner[HashedState, Moves, ModelT]):
    state_type = HashedState
    change_type = Moves
    takes_sequences = True
    needs_alike_shards = True

    @abstractmethod
    def outputs_of(self, totals: Totals) -> list[str]:
        """What each weight of a row is for."""

    @abstractmethod
    def run_epoch(self, state: HashedState, table: HashedTable, shard: Shard, order: U32) -> int:
        """Moves the table's weights. Returns how many words needed an update."""

    def check_data(self, totals: Totals) -> list[str]:
        if len(outputs := self.outputs_of(totals)) > WIDEST_ROW:
            raise UserError(
                f"the columns to learn have {len(outputs):,} different values ({listing(outputs, 3)}), "
                f"and may have {WIDEST_ROW:,}; is each a set of labels?"
            )
        return super().check_data(totals)

    def start(self, schema: Schema, init: ModelT | None) -> HashedState:
        assert isinstance(schema.input, ConlluSpec)
        bits = min(max((_CELLS_A_WORD * schema.example_count).bit_length(), _FEWEST_BITS), _MOST_BITS)
        weights, round = PerceptronWeights.empty(), init.round if init else 0
        if init:
            weights = PerceptronWeights.from_columns(
                init.wide_cells(), [init.weight, init.weight, zeros("f", len(init.cells))]
            )
        return HashedState(
            round=round,
            bits=init.bits if init else bits,
            weights=weights,
            averaging=Averaging(round=round, averaged=0, averaged_from=round, problems=[]),
            spec=replace(schema.input, lexicons=None, lexicon=None, contractions=None),
            labels=schema.labels,
            outputs=list(dict.fromkeys([*(init.outputs if init else []), *self.outputs_of(schema)])),
            rate=rate_for(schema.shard_sizes, self.settings.mix),
        )

    def step(self, state: HashedState, shard: Shard, job: int) -> Moves:
        if not shard.example_count:
            return Moves(cells=zeros("Q", 0), values=zeros("f", 0), examples=0, errors=0, shards=0)
        table = HashedTable(state.bits, state.weights.cells, state.weights.current, state.rate)
        updates = self.run_epoch(state, table, shard, permutation(shard.record_count, self.seed_for(state, job)))
        cells, values = table.moves()
        return Moves(cells=cells, values=values, examples=shard.example_count, errors=updates, shards=1)

    def combine(self, changes: list[Moves]) -> Moves:
        return sum_of_moves(changes, CHANGE_WIDTH)

    def advance(self, state: HashedState, total: Moves) -> HashedState:
        mixing = mixing_of(state.averaging, total, self.settings.mix, MOMENTUM, extrapolates=True)
        return replace(
            state,
            round=mixing.averaging.round,
            weights=mixed_weights(state.weights, total, mixing),
            averaging=mixing.averaging,
            share_updated=total.errors / total.examples,
        )

    def summary(self, state: HashedState) -> list[Figure]:
        return [UPDATED.of(state.share_updated)]

    def model_fields(self, state: HashedState, schema: Schema, common: ModelFields) -> dict[str, Any]:
        import numpy as np

        assert isinstance(schema.input, ConlluSpec)
        own = {
            "input": replace(schema.input, contractions=learned_contractions(schema) or None),
            "bits": state.bits,
            "cells": np.asarray(state.weights.cells).astype(np.uint32).data,
            "weight": state.weights.weight,
        }
        return {**common, **own, "outputs": state.outputs, "round": state.round, "history": schema.history}
