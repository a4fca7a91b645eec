"""A reduction is one use of a round's pass over the rows: k-means, fuzzy k-means, PCA, or drawing a sample."""

from abc import ABC, abstractmethod

import numpy as np

from perceptron.learners.dense.devices import Device
from perceptron.learners.dense.flags import K
from perceptron.learners.dense.state import DenseChange, DenseState
from perceptron.learners.dense.tiles import Rows, Tile
from perceptron.learning.learner import LearnerSettings


class Accumulator(ABC):
    """A reduction's work on one shard."""

    @abstractmethod
    def add(self, tile: Tile) -> None: ...

    @abstractmethod
    def finish(self, change: DenseChange) -> DenseChange:
        """The change with this reduction's fields filled in."""


class Reduction(ABC):
    name: str

    def __init__(self, settings: LearnerSettings, width: int) -> None:
        self.settings = settings
        self.width = width  # the number of columns
        self.k = K.value_in(settings.options)

    @abstractmethod
    def begin(self, state: DenseState, rows: Rows, device: Device) -> Accumulator: ...

    @abstractmethod
    def combine(self, changes: list[DenseChange], total: DenseChange) -> DenseChange:
        """The total with this reduction's fields filled in from the changes."""

    @abstractmethod
    def advance(self, state: DenseState, total: DenseChange) -> DenseState:
        """The state with this reduction's results. It adds to `figures`, and to `due` whatever is still needed."""

    def as_rows(self, values: memoryview | np.ndarray) -> np.ndarray:
        return np.asarray(values).reshape(-1, self.width)


def lowest(values: np.ndarray, count: int) -> np.ndarray:
    """The positions of the `count` lowest, lowest first. Ties go to the earlier position."""
    bound = np.partition(values, count)[count] if count < len(values) else np.inf
    positions = np.flatnonzero(values <= bound)
    return positions[np.argsort(values[positions], kind="stable")[:count]]
