"""What a linear model keeps of its data beside each weight, so that training can go on without forgetting."""

from collections.abc import Callable, Sequence
from typing import Self

from perceptron.core.errors import require
from perceptron.core.kernels.buffers import are_finite, joined
from perceptron.core.records import F32, ArrayGroup, replace

# For a model that only counts its features: about how much each use adds to the curvature of the loss at a weight.
CURVATURE_PER_USE = 0.05


class Evidence(ArrayGroup):
    """Each array is [cells], as the model's weights are."""

    # These are of the data that the model was last trained on.
    uses: F32 | None = None  # how often it had the cell's feature, in a model that has no curvatures
    gradient: F32 | None = None  # of its loss, in an exact model under --l1
    strength: F32 | None = None  # of the penalty, if that was learned
    # The `Memory` of the data before that, if there was any.
    earlier_weight: F32 | None = None
    earlier_slope: F32 | None = None
    earlier_curvature: F32 | None = None

    def columns(self) -> dict[str, F32]:
        return {name: column for name, column in self.field_values().items() if column is not None}

    def mapped(self, change: Callable[[F32], F32]) -> Self:
        return replace(self, **{name: change(column) for name, column in self.columns().items()})

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(**{name: joined([getattr(part, name) for part in parts]) for name in parts[0].columns()})

    def check(self, cell_count: int) -> None:
        for column in self.columns().values():
            require(len(column) == cell_count and are_finite(column), "its evidence does not fit its weights")
        earlier = self.earlier_weight, self.earlier_slope, self.earlier_curvature
        require(len({column is None for column in earlier}) == 1, "its memory of earlier data is not whole")
