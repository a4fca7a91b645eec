"""The loss of a row, as the learners of rows choose it. The losses themselves are in `kernels/losses`."""

from __future__ import annotations

from perceptron.core.kernels.buffers import array_of
from perceptron.core.options import OptionValues
from perceptron.core.records import Record, replace
from perceptron.data.schema import Schema
from perceptron.data.specs import SINGLE_DIGITS, InputSpec
from perceptron.learning.class_weights import CLASS_WEIGHT, class_weights
from perceptron.linear.flags import INTERCEPT, LOSS, bias_of, cost_of, variance_power
from perceptron.linear.kernels.losses import (
    BinaryLogisticLoss,
    IndependentLoss,
    Loss,
    MultinomialLoss,
    PoissonLoss,
    SquaredLoss,
    logarithm,
)
from perceptron.linear.kernels.tweedie import PearsonLoss, TweedieLoss

_LEAST_SHARE = 1e-9  # of a label in the best constant, whose logarithm must be finite
_CURVATURE_PER_SHARE, _LEAST_CURVATURE, _MOST_CURVATURE = 8, 0.03, 0.25
_NARROW = 0.1  # labels get an offset if their range is less than this share of their distance from 0
_MOST_DIGITS = 15  # that a double is sure to have


class RowLoss(Record):
    name: str  # the value of --loss
    costs: list[float]  # [labels]: what the loss of a row with each label is multiplied by, besides its own weight
    bias: float  # the value of the constant feature
    mean_target: float  # of a regression
    first_curvature: float  # of two labels: a guess at that of a row in the first round
    label_offset: float = 0.0  # as in the spec
    label_digits: int = SINGLE_DIGITS
    are_independent: bool = False  # whether a row may have any number of the labels
    power: float = 0.0  # of the mean, as which the variance grows. Above 0, a margin is the logarithm of the mean

    @classmethod
    def of(cls, options: OptionValues, schema: Schema) -> RowLoss:
        costs = [cost_of(options) * weight for weight in class_weights(CLASS_WEIGHT.value_in(options), schema)]
        # A free intercept starts at the labels' shares. If one is rare, the loss is much flatter there than at zero.
        rarest = min(_shares(costs, schema), default=1) if INTERCEPT.value_in(options) is None else 1
        if schema.input.several_labels and INTERCEPT.value_in(options) is None:
            rarest = sum(schema.label_weights) / (schema.total_weight * len(schema.labels) or 1)
        offset = _label_offset(options, schema)
        return cls(
            name=LOSS.value_in(options),
            costs=costs,
            first_curvature=min(max(_CURVATURE_PER_SHARE * rarest, _LEAST_CURVATURE), _MOST_CURVATURE),
            bias=bias_of(options),
            mean_target=schema.target_sums.targets / (schema.total_weight or 1),
            label_offset=offset,
            power=variance_power(options),
            are_independent=bool(schema.input.several_labels),
            label_digits=schema.input.label_digits or label_digits(schema, offset),
        )

    def described_in(self, spec: InputSpec) -> InputSpec:
        """The spec for a model that was trained with this loss."""
        if self.name != "squared":
            return spec
        return replace(spec, label_offset=self.label_offset, label_digits=self.label_digits)

    def kernel(self) -> Loss:
        if self.name == "squared":
            return SquaredLoss(self.costs[0], self.label_offset)
        if self.name == "poisson":
            return PoissonLoss(self.costs[0], self.mean_target)
        if self.power:
            return TweedieLoss(self.costs[0], self.power, self.mean_target)
        if self.are_independent:
            return IndependentLoss(len(self.costs), self.costs[0], self.first_curvature)
        costs = array_of("d", self.costs)
        return BinaryLogisticLoss(costs, self.first_curvature) if len(costs) == 2 else MultinomialLoss(costs)

    def kernel_for_errors(self) -> Loss | None:
        """What standard errors come from, if not the loss itself."""
        return PearsonLoss(self.costs[0], self.power) if self.power > 1 else None

    def best_intercepts(self, schema: Schema) -> list[float]:
        """[width]: those of a model that has no other weights."""
        sums = schema.target_sums
        if self.name == "squared":
            return [(sums.targets - sums.bases) / schema.total_weight - self.label_offset]
        if self.power:  # for amounts with offsets, this is only nearly the best
            return [logarithm(max(sums.targets / (sums.exposures or 1), _LEAST_SHARE))]
        if self.are_independent:
            least = _LEAST_SHARE * schema.total_weight
            return [logarithm(max(has, least) / max(schema.total_weight - has, least)) for has in schema.label_weights]
        shares = _shares(self.costs, schema)
        scores = [0.0 if schema.has_base_scores else logarithm(max(share, _LEAST_SHARE)) for share in shares]
        if len(scores) == 2:
            return [scores[1] - scores[0]]
        mean = sum(scores) / len(scores)
        return [score - mean for score in scores]


def _label_offset(options: OptionValues, schema: Schema) -> float:
    """Only a free intercept makes up for an offset. A model that training starts from keeps its own."""
    if schema.starting_width or LOSS.value_in(options) != "squared" or INTERCEPT.value_in(options) is not None:
        return schema.input.label_offset or 0.0
    least, most = schema.target_sums.extremes or (0.0, 0.0)
    nearest = min(max(0.0, least), most)
    return nearest if most - least < _NARROW * abs(nearest) else 0.0


def label_digits(schema: Schema, offset: float) -> int:
    """A score has single precision. The offset and any base score, which are added to it, put digits before those."""
    largest_score = max((abs(extreme - offset) for extreme in schema.target_sums.extremes), default=0)
    mean = abs(schema.target_sums.targets) / (schema.total_weight or 1)
    digits = SINGLE_DIGITS
    while digits < _MOST_DIGITS and mean > largest_score * 10 ** (digits + 1 - SINGLE_DIGITS):
        digits += 1
    return digits


def _shares(costs: list[float], schema: Schema) -> list[float]:
    weights = [cost * weight for cost, weight in zip(costs, schema.label_weights, strict=True)]
    total = sum(weights) or 1
    return [weight / total for weight in weights]
