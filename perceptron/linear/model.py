"""Models that are a weight for each feature and label."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

from perceptron.core.errors import UserError, require
from perceptron.core.kernels.buffers import are_finite, joined
from perceptron.core.records import F32, Record, replace
from perceptron.data.key_ranges import KeyRange, joined_names, sliced_names
from perceptron.learning.model import Model
from perceptron.linear.weights import Weights

if TYPE_CHECKING:
    from perceptron.learning.predictor import Predictor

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

    def check(self) -> None:
        super().check()
        require(self.labels or not self.examples, "it has no labels")
        self.weights.check(len(self.keys), len(self.labels), allow_pairs=self.input.has_sequences)
        self.training.check()

    def warning(self) -> str | None:
        if all(map(are_finite, self.weights.columns())):
            return None
        return "its weights overflowed in training, so its predictions mean nothing; train it again on smaller values"


class LogisticModel(LinearModel):
    """The base of the models of `logistic`, `tron` and `lbfgs`, each of which can continue from the others."""

    @property
    def has_binary_form(self) -> bool:
        return not self.input.has_sequences

    def predictor(self) -> Predictor:
        from perceptron.linear.predictor import LogisticPredictor

        return LogisticPredictor(self)

    def with_prior(self, prior: Model, prior_path: str) -> Model:
        from perceptron.linear.mixing import start_with_prior

        if not isinstance(prior, LogisticModel):
            raise UserError(f"{prior_path}: --prior needs a logistic or tron model, not {prior.type}")
        return start_with_prior(self, prior, prior_path)


class WeightsWithPrior(Weights):
    prior: F32  # [cells]


class StartWithPrior(LogisticModel):
    """A model to start from, with the features, labels and weights of a --prior added. No file holds one."""

    weights: WeightsWithPrior
