"""A forest as a TreeEnsembleRegressor. learners/forest/kernels/trees.pyx describes our own arrays."""

from collections import defaultdict
from itertools import islice
from typing import Any

import numpy as np

from perceptron.export.onnx.graph import DOUBLE
from perceptron.export.onnx.inputs import CODE_OF_FIRST_ROW, Inputs
from perceptron.export.scoring.language import Value
from perceptron.learners.forest.model import ForestModel, TreeArrays

_LEAF, _MISSING_LEFT, _LEVELS = 0, 1, 3


def votes_of(model: ForestModel, inputs: Inputs) -> Value:
    """For each label, the sum of its shares in the leaves that a row ends in."""
    onnx, width = inputs.onnx, len(model.labels)
    attributes = _Ensemble(model.trees).attributes()
    votes = onnx.graph.machine_learning_node(
        "TreeEnsembleRegressor", inputs.variables().code, n_targets=width, **attributes
    )
    return onnx.node("Cast", votes, to=DOUBLE, width=width)


class _Ensemble:
    """The operator's lists of nodes and of leaves' shares. A split on levels is a chain with a node for each level."""

    def __init__(self, trees: TreeArrays) -> None:
        self._lists: dict[str, list[Any]] = defaultdict(list)
        self._tree, self._root = -1, 0  # the number of the current tree, and where it starts among all nodes
        variables, thresholds, level_counts, levels, leaf_sizes = map(
            iter, (trees.variables, trees.thresholds, trees.level_counts, trees.levels, trees.leaf_sizes)
        )
        shares = zip(trees.leaf_labels, trees.leaf_shares, strict=True)
        awaiting_right: list[int] = []
        previous = _LEAF
        for kind in trees.kinds:
            if previous == _LEAF and awaiting_right:
                self._lists["nodes_falsenodeids"][awaiting_right.pop()] = self._count - self._root
            elif previous == _LEAF:
                self._tree, self._root = self._tree + 1, self._count
            if kind == _LEAF:
                for label, share in list(islice(shares, next(leaf_sizes))) or [(0, 0.0)]:
                    node = self._count - self._root
                    self._append("target", treeids=self._tree, nodeids=node, ids=label, weights_as_tensor=share)
                self._add_node("LEAF")
            elif kind == _LEVELS:
                variable, own = (
                    next(variables),
                    [level + CODE_OF_FIRST_ROW for level in islice(levels, next(level_counts))] or [-1],
                )
                for done, level in enumerate(own):
                    self._add_node("BRANCH_EQ", variable, level, steps_to_left=len(own) - done)
            else:
                self._add_node("BRANCH_LEQ", next(variables), next(thresholds), takes_missing=kind == _MISSING_LEFT)
            if kind != _LEAF:
                awaiting_right.append(self._count - 1)
            previous = kind

    @property
    def _count(self) -> int:
        return len(self._lists["nodes_modes"])

    def _add_node(
        self, mode: str, variable: int = 0, value: float = 0, steps_to_left: int = 1, takes_missing: bool = False
    ) -> None:
        node, is_split = self._count - self._root, mode != "LEAF"
        self._append(
            "nodes",
            treeids=self._tree,
            nodeids=node,
            modes=mode,
            featureids=variable,
            values_as_tensor=value,
            truenodeids=(node + steps_to_left) * is_split,
            falsenodeids=(node + 1) * is_split,
            missing_value_tracks_true=int(takes_missing),
        )

    def _append(self, prefix: str, **values: Any) -> None:
        for name, value in values.items():
            self._lists[f"{prefix}_{name}"].append(value)

    def attributes(self) -> dict[str, Any]:
        return {name: np.array(each, float) if name.endswith("tensor") else each for name, each in self._lists.items()}
