"""A random forest as a model holds it.

A variable is a term of a table's formula or, for sparse rows, a feature. `kernels/variables.pyx` says more.
"""

from perceptron.core.errors import require
from perceptron.core.kernels.buffers import are_finite
from perceptron.core.records import F32, U8, U32, U64, ArrayGroup
from perceptron.data.specs import EXPANDING, LARGEST_VALUE, NUMBER, TableSpec
from perceptron.learners.forest.kernels.trees import Trees
from perceptron.models.model import Model


class TreeArrays(ArrayGroup):
    """Trees one after another, each in preorder. `kernels/trees.pyx` describes them in full."""

    has_prefix = False

    kinds: U8  # [nodes]
    variables: U32  # [splits]
    thresholds: F32  # [splits on numbers]
    level_counts: U32  # [splits on levels]
    levels: U32  # [the sum of level_counts]
    leaf_sizes: U32  # [leaves]
    leaf_labels: U32  # [the sum of leaf_sizes]
    leaf_shares: F32  # [the same]


class ForestModel(Model):
    trees: TreeArrays
    column_keys: U64  # [variables] for a table: the key of a numeric column, or 0 for a category. Otherwise empty
    impurity_importance: F32  # [variables]
    permutation_importance: F32  # [variables]
    out_of_bag_error: float | None  # None if every tree drew every row
    label_scale: float | None = None  # of numbers: a prediction is the label offset, plus this times the mean of leaves

    @property
    def variable_count(self) -> int:
        return len(self.column_keys) or len(self.keys)

    def linked_trees(self) -> Trees:
        """Ready to be walked. Raises ValueError if the arrays do not describe trees."""
        return Trees(self.variable_count, len(self.labels), self.trees)

    def check(self) -> None:
        super().check()
        term_count = 0
        if isinstance(self.input, TableSpec):
            require(
                not (self.input.crosses() or self.input.used_as(*EXPANDING)), "its formula does not suit its learner"
            )
            term_count = len(self.input.terms)
        require(len(self.column_keys) == term_count, "its variables do not fit its formula")
        require(self.labels and len(self.trees.kinds), "it has no labels, or no trees")
        for importance in self.impurity_importance, self.permutation_importance:
            require(len(importance) == self.variable_count, "its importances and its variables differ in number")
            require(are_finite(importance), "an importance is not a finite number")
        require(are_finite(self.trees.leaf_shares), "a leaf's share is not a finite number")
        is_of_numbers = self.input.quantity == NUMBER and 0 < (self.label_scale or 0) <= 4 * LARGEST_VALUE
        is_of_classes = self.label_scale is None and self.input.quantity is None
        require(is_of_numbers or is_of_classes, "its labels do not suit its leaves")
        self.linked_trees()
