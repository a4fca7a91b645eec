"""Models that are a weight for each feature and label."""

from collections.abc import Sequence
from typing import Self

from perceptron.core.errors import require
from perceptron.core.kernels.buffers import are_finite, joined, zeros
from perceptron.core.records import F32, Array, Record, replace
from perceptron.data.key_ranges import KeyRange, joined_names, sliced_names
from perceptron.learning.ranges import RangeModel
from perceptron.linear.evidence import CURVATURE_PER_USE, Evidence
from perceptron.linear.field_strengths import FieldStrengths
from perceptron.linear.flags import needs_of
from perceptron.linear.weights import Weights, cells_between

_MOST_ROUNDS = 2**31


class Training(Record):
    """What a learner needs, besides the weights, to go on from a model."""

    round: int  # how many rounds the model has had

    def check(self) -> None:
        require(0 <= self.round < _MOST_ROUNDS, "its number of rounds is out of range")

    def mixed_with(self, others: Sequence[Self]) -> Self:
        """For the mix of this model, which is the one that has come furthest, with some others."""
        return self


class LinearModel(RangeModel):
    weights: Weights
    training: Training
    evidence: Evidence | None = None
    strengths: FieldStrengths | None = None  # if the penalty was learned

    def cell_strengths(self) -> Array:
        """[cells]: what its L1 and L2 penalties were multiplied by, but for a free intercept."""
        import numpy as np

        learned = self.evidence.strength if self.evidence else None
        return np.ones(len(self.weights.cells)) if learned is None else np.abs(learned, dtype=float)

    @property
    def is_linear(self) -> bool:
        """Whether its weights are all that it predicts with."""
        return True

    @property
    def counts_uses(self) -> bool:
        """Whether it keeps how often each feature was used, for want of curvatures."""
        return True

    def latest_curvature(self) -> Array | None:
        """[cells]: the second derivative of the loss of the latest data, without C. Older releases may have none."""
        import numpy as np

        uses = self.evidence.uses if self.evidence else None
        return None if uses is None else CURVATURE_PER_USE * np.asarray(uses, float)

    def whole_curvature(self) -> Array | None:
        """[cells]: the curvature of all the data that it remembers. A mix holds the mean of its parts'."""
        if (latest := self.latest_curvature()) is None:
            return None
        earlier = self.evidence.earlier_curvature if self.evidence else None
        return latest * (len(self.history.latest_digests) if self.history else 1) + (0 if earlier is None else earlier)

    def latest_gradient(self) -> Array | None:
        """[cells]: the first derivative likewise, if the model keeps it."""
        return None

    @property
    def has_binary_form(self) -> bool:
        """Whether, of two labels, only the second has weights."""
        return False

    @staticmethod
    def divided_fields() -> tuple[str, ...]:
        return "keys", "names", "name_ends", "weights", "evidence"

    def placed_after(self, feature_count: int, name_bytes: int) -> Self:
        name_ends = joined([self.name_ends], [name_bytes])
        return replace(self, name_ends=name_ends, weights=self.weights.placed_after(feature_count))

    def in_range(self, key_range: KeyRange) -> Self:
        part = key_range.within(self.keys)
        names, name_ends = sliced_names(self, part)
        weights, cells = self.weights.of_slice(part), cells_between(self.weights.cells, part)
        evidence = self.evidence and self.evidence.mapped(lambda column: column[cells])
        return replace(self, keys=self.keys[part], names=names, name_ends=name_ends, weights=weights, evidence=evidence)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        keys = [part.keys for part in parts]
        names, name_ends = joined_names(parts)
        weights = parts[0].weights.joined([part.weights for part in parts], list(map(len, keys)))
        whole = replace(parts[0], keys=joined(keys), names=names, name_ends=name_ends, weights=weights)
        evidence = [part.evidence for part in parts if part.evidence]
        return replace(whole, evidence=Evidence.joined(evidence)) if evidence else whole

    def as_part_of_mix(self) -> Self:
        """Drops what holds only for the model's own weights and data."""
        return replace(self, history=None, data_digest=None, evidence=None)

    def check(self) -> None:
        super().check()
        require(self.labels or not self.examples, "it has no labels")
        self.weights.check(len(self.keys), len(self.labels), allow_pairs=self.input.has_sequences)
        self.training.check()
        if self.strengths:
            self.strengths.check()
        if self.evidence:
            self.evidence.check(len(self.weights.cells))

    @property
    def has_overflowed(self) -> bool:
        return not all(map(are_finite, self.weights.columns()))

    def warning(self) -> str | None:
        if not self.has_overflowed:
            return None
        return "its weights overflowed in training, so its predictions mean nothing; train it again on smaller values"


class CurvedWeights(Weights):
    curvature: F32 = zeros("f", 0)  # [cells]: the second derivative of the loss of the latest data


class MemoryPenalty(Weights):
    """The penalty that stands for older data. `weight` is its centre."""

    stiffness: F32  # [cells]


class PenalisedModel(LinearModel):
    """The base of the models of `PenalisedLearner`, each of which can continue from the others."""

    @property
    def has_binary_form(self) -> bool:
        return not (self.input.has_sequences or self.input.several_labels)

    @property
    def counts_uses(self) -> bool:
        return False

    def check(self) -> None:
        super().check()
        require(needs_of(self.options).quantity == self.input.quantity, "its labels do not suit its loss")
