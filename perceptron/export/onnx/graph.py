"""A graph of ONNX, node by node."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from perceptron.core import extras
from perceptron.core.errors import UserError

DOUBLE, FLOAT, INTEGER, TEXT = TensorProto.DOUBLE, TensorProto.FLOAT, TensorProto.INT64, TensorProto.STRING
_MACHINE_LEARNING = "ai.onnx.ml"
# The first that have operators on strings. Runtimes refuse a file whose own version is newer than they are.
_OPERATOR_SETS, _FILE_VERSION = {"": 20, _MACHINE_LEARNING: 4}, 9
_MOST_BYTES = 2**31 - 2**20


class Graph:
    """A tensor is known by its name."""

    def __init__(self, input_names: Sequence[str]) -> None:
        self._prefix = "_"  # of our own tensors
        while any(name.startswith(self._prefix) for name in input_names):
            self._prefix += "_"
        self._inputs: list[Any] = []
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._known: dict[Any, str] = {}

    def input(self, name: str, element: int, *shape_of_row: int | str) -> str:
        self._inputs.append(helper.make_tensor_value_info(name, element, ["rows", *shape_of_row]))
        return name

    def _new_name(self) -> str:
        return f"{self._prefix}{len(self._nodes) + len(self._constants)}"

    def constant(self, values: Any, dtype: Any = None) -> str:
        array = np.asarray(values, dtype)
        identity = (array.dtype.str, array.shape, *array.flat) if array.size < 4 else object()
        if identity not in self._known:
            self._known[identity] = self._new_name()
            self._constants.append(numpy_helper.from_array(array, self._known[identity]))
        return self._known[identity]

    def integers(self, values: Any) -> str:
        return self.constant(values, np.int64)

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        """Adds a standard operator, unless the graph has the same already."""
        identity = operator, inputs, repr(attributes)
        if identity not in self._known:
            self._known[identity] = self._add(operator, inputs, "", attributes)
        return self._known[identity]

    def _add(self, operator: str, inputs: Sequence[str], domain: str, attributes: dict[str, Any]) -> str:
        name = self._new_name()
        outputs = [name, f"{name} counts"] if operator == "StringSplit" else [name]
        self._nodes.append(helper.make_node(operator, inputs, outputs, domain=domain, **attributes))
        return name

    def machine_learning_node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        stored = {
            name: numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
            for name, value in attributes.items()
        }
        return self._add(operator, inputs, _MACHINE_LEARNING, stored)

    def looked_up(self, tensor: str, keys: NDArray[Any], codes: NDArray[Any]) -> str:
        """The code of each of the tensor's elements, by a hash table. It is 0 for one that is not among the keys."""
        return self.machine_learning_node(
            "LabelEncoder", tensor, keys_tensor=keys, values_tensor=codes, default_tensor=np.zeros(1, codes.dtype)
        )

    def finished(
        self, name: str, tensor: str, element: int, shape_of_row: list[int], metadata: dict[str, str]
    ) -> bytes:
        if any(each.name == name for each in self._inputs):
            raise UserError(f"--onnx cannot export the column {name}, since the output has that name")
        self._nodes.append(helper.make_node("Identity", [tensor], [name]))
        nodes, constants = self._needed_for(name)
        if sum(each.ByteSize() for each in nodes + constants) > _MOST_BYTES:
            raise UserError("the model is too large for ONNX, whose files hold 2 GB")
        output = helper.make_tensor_value_info(name, element, ["rows", *shape_of_row])
        model = helper.make_model(
            helper.make_graph(nodes, "perceptron", self._inputs, [output], constants),
            opset_imports=[helper.make_opsetid(*each) for each in _OPERATOR_SETS.items()],
            ir_version=_FILE_VERSION,
            producer_name="perceptron",
            producer_version=extras.VERSION,
        )
        helper.set_model_props(model, metadata)
        return model.SerializeToString()

    def _needed_for(self, output: str) -> tuple[list[Any], list[Any]]:
        needed = {output}
        for node in reversed(self._nodes):
            if node.output[0] in needed:
                needed.update(node.input)
        nodes = [node for node in self._nodes if node.output[0] in needed]
        return nodes, [constant for constant in self._constants if constant.name in needed]
