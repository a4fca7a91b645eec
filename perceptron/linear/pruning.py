"""A linear model with only the weights that matter to prediction. docs/serving.md gives the rules."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from perceptron.core.kernels.names import take_names
from perceptron.core.kernels.sorted_keys import find_keys
from perceptron.core.records import replace
from perceptron.data.specs import TemplateSpec
from perceptron.linear.model import LinearModel, PenalisedModel

ModelT = TypeVar("ModelT", bound=LinearModel)

_KEPT_EXACTLY = 10_000  # so many take little room
# The share of the sum of squares that the dropped weights may have. These were chosen on held-out data.
_SHARE_IN_PERCEPTRON, _SHARE_IN_CRF = 0.02, 0.003
_LOG_LOSS_GIVEN_UP = 1e-4  # for each row, about
_BITS_ROUNDED_OFF = 16  # of the 24 that single precision has


def pruned(model: ModelT, most_weights: int | None) -> ModelT:
    values = np.array(model.weights.weight)
    if most_weights:
        values[np.argsort(-np.abs(values), kind="stable")[most_weights:]] = 0
    elif (costs := _costs_of_dropping(model)) is not None:
        lesser = np.argsort(costs, kind="stable")[:-_KEPT_EXACTLY]
        values[lesser] = np.where(costs[lesser].cumsum() <= 1, 0, _rounded(values[lesser]))
    kept = np.flatnonzero(values)
    # The columns that only training uses stay as zeros, which take no room once the file is compressed.
    columns = [values[kept], *(np.zeros(len(kept), np.float32) for _ in model.weights.column_names()[1:])]
    weights = model.weights.from_columns(np.asarray(model.weights.cells)[kept], columns)
    keys, weights = weights.without_unused_features(model.keys)
    names, name_ends = take_names(model.names, model.name_ends, find_keys(model.keys, keys))
    return replace(model, keys=keys, names=names, name_ends=name_ends, weights=weights)


def _costs_of_dropping(model: LinearModel) -> NDArray[np.float64] | None:
    """[cells], as shares of what may be given up. None if a small weight may belong to a feature with large values."""
    squares = np.square(model.weights.weight, dtype=float)
    if not 0 < squares.sum() < np.inf:
        return None
    if model.type == "mp":  # its weights are made of their features' values
        return squares / (_SHARE_IN_PERCEPTRON * squares.sum())
    if isinstance(model.input, TemplateSpec):  # whose values are about 1
        return squares / (_SHARE_IN_CRF * squares.sum())
    if isinstance(model, PenalisedModel) and not model.input.quantity:
        curvature = model.whole_curvature()
        return None if curvature is None else squares * curvature / (2 * _LOG_LOSS_GIVEN_UP * max(model.examples, 1))
    return None


def _rounded(values: NDArray[np.float32]) -> NDArray[np.float32]:
    bits = values.view(np.uint32) + np.uint32(1 << _BITS_ROUNDED_OFF - 1)
    return (bits >> _BITS_ROUNDED_OFF << _BITS_ROUNDED_OFF).view(np.float32)
