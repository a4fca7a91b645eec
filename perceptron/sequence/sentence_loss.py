"""What the two trainers of CRFs share: which cells have weights, and how class weights enter the loss."""

from __future__ import annotations

from math import log

from perceptron.core.kernels.buffers import array_of
from perceptron.core.options import OptionValues
from perceptron.core.records import U64, Record
from perceptron.data.schema import Schema
from perceptron.data.schemes import LabelOrder
from perceptron.data.shard import Shard
from perceptron.learning.class_weights import CLASS_WEIGHT, class_weights
from perceptron.linear.flags import PAIRS
from perceptron.sequence.kernels.crf_table import CrfTable, seen_cells
from perceptron.sequence.model import order_for_gaps

_LEAST_CLASS_WEIGHT = 1e-9


class SentenceLoss(Record):
    """A class weight multiplies exp(score) of every path that has a token of that class wrong.

    So where a mistake is unlikely, it multiplies the loss. The kernels lower the right label's score instead.
    """

    gold_shifts: list[float]  # [labels]
    has_transitions: bool
    has_feature_b: bool  # as in the schema
    every_label: bool  # whether a feature has weights even for the labels that it is never seen with
    label_order: LabelOrder | None = None  # for tokens without a label

    @classmethod
    def of(cls, options: OptionValues, schema: Schema) -> SentenceLoss:
        weights = class_weights(CLASS_WEIGHT.value_in(options), schema)
        return cls(
            gold_shifts=[-log(max(weight, _LEAST_CLASS_WEIGHT)) for weight in weights],
            has_transitions=schema.input.has_transitions,
            has_feature_b=schema.has_feature_b,
            every_label=PAIRS.value_in(options) == "all",
            label_order=order_for_gaps(options, schema),
        )

    def cells_of(self, shard: Shard) -> U64:
        return seen_cells(
            shard,
            len(self.gold_shifts),
            self.has_transitions,
            self.every_label,
            not self.has_feature_b,
            self._allowed(),
        )

    def table(self, shard: Shard, cells: U64) -> CrfTable:
        return CrfTable(shard, cells, array_of("f", self.gold_shifts), allowed=self._allowed())

    def _allowed(self) -> memoryview | None:
        return self.label_order.allowed() if self.label_order else None
