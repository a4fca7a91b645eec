"""The loss of a row, as the learners of rows choose it. The losses themselves are in `kernels/losses`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from perceptron.core.kernels.buffers import array_of
from perceptron.learning.class_weights import CLASS_WEIGHT, class_weights
from perceptron.linear.flags import C
from perceptron.linear.kernels.losses import BinaryLogisticLoss, Loss, MultinomialLoss

if TYPE_CHECKING:
    from perceptron.core.options import OptionValues
    from perceptron.data.schema import Schema


def label_costs(options: OptionValues, schema: Schema) -> list[float]:
    """[labels]: what the loss of a row with each label is multiplied by, besides the row's own weight."""
    return [C.value_in(options) * weight for weight in class_weights(CLASS_WEIGHT.value_in(options), schema)]


def logistic_loss(costs: list[float]) -> Loss:
    return (BinaryLogisticLoss if len(costs) == 2 else MultinomialLoss)(array_of("d", costs))
