"""A model with only what prediction needs. docs/serving.md gives the rules.

No weight is dropped unasked: a small one may be all that decides its rows, and only data could show that it is not.
"""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from perceptron.core.errors import UserError
from perceptron.core.kernels.buffers import zeros
from perceptron.core.kernels.names import take_names
from perceptron.core.kernels.sorted_keys import find_keys
from perceptron.core.records import Array, replace
from perceptron.data.specs import TemplateSpec
from perceptron.learners.logistic.factors.model import FactorModel
from perceptron.learners.perceptron.hashed.model import HashedModel
from perceptron.linear.model import LinearModel, PenalisedModel
from perceptron.linear.weights import Weights
from perceptron.models.model import Model
from perceptron.prediction.predictor import largest_first

SomeWeights = TypeVar("SomeWeights", bound=Weights)
_KEPT_EXACTLY = 10_000  # so many take little room
_BITS_ROUNDED_OFF = 16  # of the 24 that single precision has


def compact(model: Model, most_weights: int | None) -> Model:
    if isinstance(model, LinearModel) and model.is_linear:
        model = _pruned(model, most_weights).as_part_of_mix()
    elif isinstance(model, HashedModel):
        model = _with_fewer_cells(model, most_weights)
    elif most_weights:
        raise UserError(f"--compact --top is for linear models, and this is a {model.type} model")
    elif isinstance(model, FactorModel):
        model = replace(
            model, weights=_only(model.weights, model.weights.weight), factor_curvature=zeros("f", len(model.factors))
        ).as_part_of_mix()
    return replace(model, is_compact=True)


def _pruned(model: LinearModel, most_weights: int | None) -> LinearModel:
    values = np.array(model.weights.weight)
    if most_weights:
        values[np.argsort(-np.abs(values), kind="stable")[most_weights:]] = 0
    elif (importance := _importance(model)) is not None:
        lesser = np.argsort(importance, kind="stable")[:-_KEPT_EXACTLY]
        values[lesser] = _rounded(values[lesser])
    kept = np.flatnonzero(values)
    weights = _only(replace(model.weights, cells=np.asarray(model.weights.cells)[kept].data), values[kept])
    keys, weights = weights.without_unused_features(model.keys)
    names, name_ends = take_names(model.names, model.name_ends, find_keys(model.keys, keys))
    return replace(model, keys=keys, names=names, name_ends=name_ends, weights=weights)


def _with_fewer_cells(model: HashedModel, most_weights: int | None) -> HashedModel:
    values = np.array(model.weight)
    order = largest_first(values, most_weights)
    values[order[_KEPT_EXACTLY:]] = _rounded(values[order[_KEPT_EXACTLY:]])
    kept = np.sort(order)
    return replace(model, cells=np.asarray(model.cells)[kept].data, weight=values[kept].data, history=None)


def _only(weights: SomeWeights, values: Array) -> SomeWeights:
    """The columns that only training uses stay as zeros, which take no room once the file is compressed."""
    return weights.from_columns(weights.cells, [values, *(zeros("f", len(values)) for _ in weights.column_names()[1:])])


def _importance(model: LinearModel) -> NDArray[np.float64] | None:
    """[cells]. None if a small weight may belong to a feature with large values."""
    squares = np.square(model.weights.weight, dtype=float)
    if not 0 < squares.sum() < np.inf:
        return None
    # A perceptron's weights are made of their features' values, and the values of templates are about 1.
    if model.type == "mp" or isinstance(model.input, TemplateSpec):
        return squares
    if isinstance(model, PenalisedModel) and not model.input.quantity:
        curvature = model.whole_curvature()
        return None if curvature is None else squares * curvature
    return None


def _rounded(values: NDArray[np.float32]) -> NDArray[np.float32]:
    bits = values.view(np.uint32) + np.uint32(1 << _BITS_ROUNDED_OFF - 1)
    return (bits >> _BITS_ROUNDED_OFF << _BITS_ROUNDED_OFF).view(np.float32)
