"""Models that are a weight for each feature and label."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

from perceptron.core.errors import UserError, require
from perceptron.core.kernels.buffers import are_finite, joined, zeros
from perceptron.core.records import F32, Record, replace
from perceptron.data.key_ranges import KeyRange, joined_names, sliced_names
from perceptron.learning.model import Model
from perceptron.linear.flags import needs_of
from perceptron.linear.weights import Weights

if TYPE_CHECKING:
    from perceptron.learning.predictor import ModelPredictor

_MOST_ROUNDS = 2**31


class Training(Record):
    """What a learner needs, besides the weights, to go on from a model."""

    round: int  # how many rounds the model has had

    def check(self) -> None:
        require(0 <= self.round < _MOST_ROUNDS, "its number of rounds is out of range")

    def mixed_with(self, others: Sequence[Self]) -> Self:
        """For the mix of this model, which is the one that has come furthest, with some others."""
        return self


class LinearModel(Model):
    weights: Weights
    training: Training

    @property
    def has_binary_form(self) -> bool:
        """Whether, of two labels, only the second has weights."""
        return False

    def in_range(self, key_range: KeyRange) -> Self:
        """A model of only the features there."""
        part = key_range.within(self.keys)
        names, name_ends = sliced_names(self, part)
        weights = self.weights.of_slice(part)
        return replace(self, keys=self.keys[part], names=names, name_ends=name_ends, weights=weights)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The whole of a model that was made in consecutive ranges of keys."""
        keys = [part.keys for part in parts]
        names, name_ends = joined_names(parts)
        weights = parts[0].weights.joined([part.weights for part in parts], list(map(len, keys)))
        return replace(parts[0], keys=joined(keys), names=names, name_ends=name_ends, weights=weights)

    def for_prediction(self, most_weights: int | None) -> Self:
        from perceptron.linear.pruning import pruned

        return replace(pruned(self, most_weights).as_part_of_mix(), is_compact=True)

    def as_part_of_mix(self) -> Self:
        """Without what holds only for its own weights and data."""
        return replace(self, data_digest=None)

    def check(self) -> None:
        super().check()
        require(self.labels or not self.examples, "it has no labels")
        self.weights.check(len(self.keys), len(self.labels), allow_pairs=self.input.has_sequences)
        self.training.check()

    def warning(self) -> str | None:
        if all(map(are_finite, self.weights.columns())):
            return None
        return "its weights overflowed in training, so its predictions mean nothing; train it again on smaller values"


class CurvedWeights(Weights):
    curvature: F32 = zeros("f", 0)  # [cells]: the second derivative of the loss of all the rows that it remembers


class MemoryWeights(Weights):
    """The penalty that stands for older data. `weight` is its centre."""

    stiffness: F32  # [cells]


class PenalisedModel(LinearModel):
    """The base of the models of `PenalisedLearner`, each of which can continue from the others."""

    @property
    def has_binary_form(self) -> bool:
        return not self.input.has_sequences

    @property
    def knows_curvature(self) -> bool:
        return False

    def curved_weights(self) -> CurvedWeights:
        """Only if it `knows_curvature`."""
        raise NotImplementedError

    def check(self) -> None:
        super().check()
        require(needs_of(self.options).quantity == self.input.quantity, "its labels do not suit its loss")

    def predictor(self) -> ModelPredictor:
        from perceptron.linear.predictor import LogisticPredictor, RegressionPredictor

        return RegressionPredictor(self) if self.input.quantity else LogisticPredictor(self)

    def with_prior(self, prior: Model, prior_path: str) -> Model:
        from perceptron.linear.mixing import start_with_prior

        if not isinstance(prior, PenalisedModel):
            raise UserError(f"{prior_path}: --prior needs a model such as tron can make, not {prior.type}")
        return start_with_prior(self, prior, prior_path)


class WeightsWithPrior(Weights):
    prior: F32  # [cells]


class StartWithPrior(PenalisedModel):
    """A model to start from, with the features, labels and weights of a --prior added. No file holds one."""

    weights: WeightsWithPrior
