"""The inputs of a graph: a table's raw columns, or one matrix."""

from abc import ABC, abstractmethod
from math import nan

import numpy as np
from numpy.typing import NDArray

from perceptron.core.errors import UserError
from perceptron.data.formats.arrays.reader import ArrayReader
from perceptron.data.keys import BIAS_NAME, TRANSITIONS_NAME
from perceptron.data.specs import ArraySpec, TableSpec
from perceptron.export.onnx.graph import DOUBLE, FLOAT, TEXT, Graph
from perceptron.export.onnx.language import Onnx
from perceptron.export.scoring.columns import category_sources
from perceptron.export.scoring.language import Value
from perceptron.export.scoring.spellings import missing_marks
from perceptron.export.scoring.summands import Summands
from perceptron.export.scoring.terms import Terms
from perceptron.learners.dense.columns import column_factors
from perceptron.learners.dense.model import DenseModel
from perceptron.models.model import Model

# For a forest. onnxruntime merges tests for small whole numbers into sets, and sometimes wrongly.
CODE_OF_FIRST_ROW = 1.5
_MATRIX = "input"
_LARGEST_INDEX = 2**31


class Inputs(ABC):
    onnx: Onnx
    offsets: list[Value]
    name: str  # of any input

    @abstractmethod
    def sums(self, summands: Summands) -> Value: ...

    @abstractmethod
    def variables(self) -> Value:
        """Those of a forest. A level is its row in the model plus CODE_OF_FIRST_ROW, or 0 if it is not known."""

    def zeros(self) -> Value:
        """One for each row, where a constant has one for all."""
        graph = self.onnx.graph
        shape = graph.node("Concat", graph.node("Shape", self.name, end=1), graph.integers([1]), axis=0)
        return self.onnx.node("Expand", self.onnx.constant(0.0), shape)


def inputs_of(model: Model) -> Inputs:
    if isinstance(model.input, TableSpec):
        return TableInputs(model, model.input)
    if model.input.format in ("libsvm", "array"):
        return MatrixInput(model)
    raise UserError(f"--onnx is for models of tables or numeric rows, and this one reads {model.input.format}")


class TableInputs(Inputs):
    def __init__(self, model: Model, spec: TableSpec) -> None:
        names, texts = list(dict.fromkeys(spec.sources())), category_sources(spec)
        self.onnx = Onnx(Graph(names), texts, missing_marks(spec))
        for name in names:
            self.name = self.onnx.graph.input(name, TEXT if name in texts else DOUBLE)
        self._terms, self._spec, self._feature_count = Terms(self.onnx, model), spec, len(model.keys)
        self.offsets = self._terms.offsets

    def sums(self, summands: Summands) -> Value:
        return self._terms.sums(summands)

    def variables(self) -> Value:
        onnx, variables = self.onnx, []
        rows = Summands({0: CODE_OF_FIRST_ROW + np.arange(self._feature_count)[:, None]})
        for term, (position,) in enumerate(self._spec.terms):
            column = self._terms.columns[position]
            if column.scaled:
                variables.append(onnx.where(onnx.apply("=", column.key, 0.0), _in_single_precision(column.scaled), nan))
            else:
                variables.append(onnx.total([self.zeros(), *self._terms.parts_of(term, rows)]))
        return onnx.node("Concat", *variables, axis=1, width=len(variables))


class MatrixInput(Inputs):
    """Column j is the feature with the index j, or the cell j of an array's row."""

    def __init__(self, model: Model) -> None:
        self.onnx = onnx = Onnx(Graph([_MATRIX]), set(), [])
        self.offsets, graph, spec = [], onnx.graph, model.input
        if isinstance(spec, ArraySpec):
            assert isinstance(model, DenseModel)
            self.name, reader = graph.input(_MATRIX, DOUBLE, *spec.shape), ArrayReader(spec)
            values = self._taken(graph.node("Flatten", self.name), reader.column_cells)
            values = onnx.where(onnx.node("IsNaN", values), reader.column_means, values)
            self._values = (values - np.asarray(model.origin)) * column_factors(spec, model.keys)
        else:
            self.name, indices = graph.input(_MATRIX, DOUBLE, "columns"), _indices_of(model)
            self._values = onnx.node(
                "Where", graph.constant([indices >= 0]), self._taken(self.name, indices.clip(0)), onnx.constant(0.0),
                width=len(indices),
            )  # fmt: skip
        onnx.faults.append(onnx.sum_across(self._values - self._values))

    def _taken(self, matrix: str, columns: NDArray[np.integer]) -> Value:
        return self.onnx.node("Gather", matrix, self.onnx.graph.integers(columns), axis=1, width=len(columns))

    def sums(self, summands: Summands) -> Value:
        onnx, values, products = self.onnx, self._values, []
        for power, each in summands.by_power.items():
            # A row lacks the features whose value is 0.
            powers = onnx.where(onnx.apply("=", values, 0.0), 0.0, 1.0) if power == 0 else values ** float(power)
            matrix = onnx.node("Cast", onnx.graph.constant(each), to=DOUBLE)
            products.append(onnx.node("MatMul", values if power == 1 else powers, matrix, width=summands.width))
        return onnx.total(products)

    def variables(self) -> Value:
        return _in_single_precision(self._values)


def _in_single_precision(value: Value) -> Value:
    """As a shard holds it. A threshold may lie between the two."""
    assert isinstance(value.language, Onnx)
    return value.language.node("Cast", value.language.node("Cast", value, to=FLOAT), to=DOUBLE, width=value.width)


def _indices_of(model: Model) -> NDArray[np.int64]:
    """[features]. Our own have -1."""
    indices = []
    for name in model.feature_names(range(len(model.keys))):
        if name in (BIAS_NAME, TRANSITIONS_NAME):
            indices.append(-1)
        elif name.isascii() and name.isdecimal() and int(name) < _LARGEST_INDEX:
            indices.append(int(name))
        else:
            raise UserError(f"--onnx needs features that are columns of a matrix, and the model has {name}")
    return np.array(indices, np.int64)
