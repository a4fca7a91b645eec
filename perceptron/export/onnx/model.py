"""A model as a file of ONNX, with one output."""

import json
from typing import NamedTuple

import numpy as np

from perceptron.export.onnx.forests import votes_of
from perceptron.export.onnx.graph import DOUBLE, INTEGER, TEXT
from perceptron.export.onnx.inputs import Inputs, inputs_of
from perceptron.export.scoring.language import Value
from perceptron.export.scoring.scores import number_of, probability_of, scores_of
from perceptron.export.scoring.summands import Summands
from perceptron.learners.dense.columns import column_factors
from perceptron.learners.dense.flags import FUZZIFIER
from perceptron.learners.dense.model import DenseModel
from perceptron.learners.forest.model import ForestModel
from perceptron.linear.model import LinearModel, PenalisedModel
from perceptron.models.model import Model

_LEAST_SQUARE = 1e-300


class Result(NamedTuple):
    kind: str  # probabilities, coordinates or number; or label or cluster, which is that with the highest value
    value: Value


def onnx_file(model: Model) -> bytes:
    inputs = inputs_of(model)
    if isinstance(model, LinearModel):
        kind, value = _of_linear(model, inputs)
    elif isinstance(model, ForestModel):
        kind, value = _of_forest(model, inputs)
    else:
        assert isinstance(model, DenseModel)
        kind, value = _of_dense(model, inputs)
    onnx, graph = inputs.onnx, inputs.onnx.graph
    faults = onnx.total([inputs.zeros(), *onnx.faults])
    value, element, shape = value + faults, DOUBLE, [value.width]
    if kind in ("label", "cluster"):
        value = onnx.node("Where", onnx.node("IsNaN", faults), graph.integers(-1), onnx.node("ArgMax", value, axis=1))
        element = INTEGER
    if kind == "label":
        value, element = onnx.node("Gather", graph.constant([*model.labels, ""], object), value), TEXT
    if kind not in ("probabilities", "coordinates"):
        value, shape = onnx.node("Reshape", value, graph.integers([-1])), []
    metadata = {"labels": json.dumps(model.labels)} if model.labels and not model.input.quantity else {}
    return graph.finished(kind if kind == "probabilities" else "prediction", value.code, element, shape, metadata)


def _of_linear(model: LinearModel, inputs: Inputs) -> Result:
    onnx, scores = inputs.onnx, scores_of(model, inputs.sums, inputs.offsets)
    if model.input.quantity:
        return Result("number", number_of(model, scores))
    if model.input.several_labels:
        return Result("probabilities", probability_of(scores))
    if len(model.labels) == 2:
        scores = scores * [0.0, 1.0]
    if isinstance(model, PenalisedModel):
        return Result("probabilities", onnx.node("Softmax", scores, axis=1, width=scores.width))
    return Result("label", scores)


def _of_forest(model: ForestModel, inputs: Inputs) -> Result:
    onnx, votes = inputs.onnx, votes_of(model, inputs)
    if model.label_scale:
        return Result(
            "number", votes * (model.label_scale / model.linked_trees().count) + (model.input.label_offset or 0)
        )
    votes = onnx.where(onnx.apply(">", onnx.sum_across(votes), 0.0), votes, 1.0)
    return Result("probabilities", votes / onnx.sum_across(votes))


def _of_dense(model: DenseModel, inputs: Inputs) -> Result:
    """The features' values are about the origin already."""
    onnx, origin, factors = inputs.onnx, np.asarray(model.origin), column_factors(model.input, model.keys)
    part = next(iter(model.parts()))
    if part == "pca" and model.pca:
        components = np.reshape(model.pca.components, (-1, len(origin))).T
        return Result(
            "coordinates", inputs.sums(Summands({1: components})) - ((model.pca.mean - origin) * factors) @ components
        )
    centres = (np.reshape(getattr(model, part).centres, (-1, len(origin))) - origin) * factors
    by_power = {1: -2 * centres.T} | ({2: np.ones_like(centres.T)} if part == "fuzzy" else {})
    squares = inputs.sums(Summands(by_power)) + np.square(centres).sum(axis=1)  # of distances, or those less a constant
    if part == "kmeans":
        return Result("cluster", squares * -1.0)
    squares = onnx.where(onnx.apply("<", squares, _LEAST_SQUARE), _LEAST_SQUARE, squares)
    log_shares = onnx.apply("log", squares) / (1 - FUZZIFIER.value_in(model.options))
    return Result("probabilities", onnx.node("Softmax", log_shares, axis=1, width=squares.width))
