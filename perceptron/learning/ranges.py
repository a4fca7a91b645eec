"""Learners whose work divides by ranges of keys as well as by shards, so that no job handles a whole large model.

A range of the schema is itself a `Schema`, and the state for its features is itself a state. So `start`, `combine`,
`advance` and `export` work on one range as they do on the whole, and `step` works on a state of just its shard's
features. The methods here move weights between those two ways of dividing them:

    the state of each range --select--> a part for each shard --join--> the state of a shard
                                                                               | step
    the change of a range <--renumber, combine-- a part for each range <--cut--+

However the keys are divided, the result must have the same bytes.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Self, TypeVar

from perceptron.core.records import U32, Record
from perceptron.data.key_ranges import KeyRange
from perceptron.learning.learner import ShardLearner, State
from perceptron.models.model import Model


class RangeState(State):
    """In every range, the fields that `summary` and `warning` use must be the same."""

    feature_count: int  # how many rows its weights have

    def fixed_arrays(self) -> list[str]:
        """Names the arrays of [features] that no round changes. `select` and `join` must let them be None."""
        return []


class RangeModel(Model):
    @staticmethod
    @abstractmethod
    def divided_fields() -> tuple[str, ...]:
        """Names the fields whose arrays have something for each feature. All other fields are alike in every range."""

    @abstractmethod
    def placed_after(self, feature_count: int, name_bytes: int) -> Self:
        """Renumbers a range's model, so that its arrays can follow those of earlier ranges with so many features."""

    @abstractmethod
    def in_range(self, key_range: KeyRange) -> Self:
        """Returns a model of only the features there."""

    @classmethod
    @abstractmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Returns the whole of a model that was made in consecutive ranges of keys."""


StateT = TypeVar("StateT", bound=RangeState)
ChangeT = TypeVar("ChangeT", bound=Record)
ModelT = TypeVar("ModelT", bound=RangeModel)


class RangeLearner(ShardLearner[StateT, ChangeT, ModelT]):
    @abstractmethod
    def select(self, state: StateT, rows: U32) -> StateT:
        """What a step needs of the state for these features, whose rows are numbered anew. Some may be MISSING."""

    @abstractmethod
    def join(self, states: Sequence[StateT]) -> StateT:
        """The states of consecutive ranges as one."""

    @abstractmethod
    def cut(self, change: ChangeT, rows: slice) -> ChangeT:
        """The part of a change that concerns these rows, which keep their numbers."""

    @abstractmethod
    def renumber(self, change: ChangeT, new_rows: U32, first: int) -> ChangeT:
        """`new_rows` has the new number of each row from `first` on."""


AnyRangeLearner = RangeLearner[RangeState, Record, RangeModel]
