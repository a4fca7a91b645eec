"""`--c auto`: learning how strong the penalty is on each field, from the weights that the last strengths led to.

The penalty says how large the weights are expected to be. MacKay's (1992) estimate of a field's strength is

    dispersion * (the sum of firmness / (firmness + strength)) / (the sum of the squared weights)

A weight's firmness is how sharply the loss rises when it moves, and the first sum is the field's effective number of
weights. Three corrections make that hold on text and on wide data:

- A row whose own rare features make up for any change holds the other weights less firmly. The discount says how much.
- The dispersion compares the rows' errors with those that the model expects. In a regression it is the noise.
- Dense features that say much the same have fewer effective weights than they would apart; see `overlap.py`.
"""

from __future__ import annotations

from math import inf, sqrt

from perceptron.core.kernels.buffers import array_of
from perceptron.core.records import F32, F64, Record, replace
from perceptron.linear.field_strengths import within_range
from perceptron.linear.fit_sums import FieldSums, RowSums, dense_share, with_dense_share
from perceptron.linear.kernels.losses import exponential, logarithm
from perceptron.linear.overlap import SketchPlan

# The strengths are learned anew after a round that lowers the objective by less than this share.
NEARLY_SETTLED = 0.02
# A field is taken to have this many more weights, of the size that all the fields' have. That steadies a small field.
_POOLED_WEIGHTS = 1.0
# The estimate moves too little where the penalty decides most weights, so its step is lengthened by up to this factor.
_MOST_ACCELERATION = 3.0
# These are logarithms of factors: of one step, of all the steps together, and of a step that calls for another.
_LONGEST_STEP, _FARTHEST, _TELLING_FALL = logarithm(5), logarithm(1e10), logarithm(1.25)
_MOST_GROWTH, _SHORT_STEP = 1.5, 0.05  # a step is at most the last times the first, plus the second
# Labels that are all predicted well must not do away with the penalty. So their dispersion is taken as if there were
# also this much curvature whose errors are just as expected, which is that of a few rows.
_USUAL_BEND = 1.0
_LITTLE_OVERLAP = 0.8  # a `dense_share`
_MOSTLY_MEANS, _LEAST_VARYING_SHARE = 0.3, 1e-6  # a smaller share than the second is lost in rounding


class StrengthSearch(Record):
    """The strengths so far. Each list is [fields]."""

    strengths: list[float]
    effective_weights: list[float]
    effects: list[float]
    last_steps: list[float]  # the logarithm of the factor by which each last changed
    are_used: list[bool]  # whether it has any weights
    are_categories: list[bool]  # whether each row has just one of its features, with the value 1
    usual: list[float]  # what they would be if only the sizes of the features' values were known
    # Where the model remembers older data: the strengths that it came with, and the new data's share of the say.
    inherited: list[float] | None = None
    says: list[float] | None = None
    inherited_effects: list[float] | None = None
    pooled_weights: float = _POOLED_WEIGHTS
    sketch_plan: SketchPlan
    row_weight: float = 1.0  # their mean, if that is less than 1
    has_overlap: bool | None = None  # whether dense features have been found to overlap much; None until an update
    weights_lag: bool = False  # whether most effective weights are such, and have yet to follow the last steps
    stake: float = 0.0  # about how much the last steps have changed the loss on new data

    def as_array(self) -> F32:
        return array_of("f", self.strengths)

    @property
    def is_far_too_strong(self) -> bool:
        """Whether the last step lowered them about as far as a step may."""
        return self._have_fallen(0.9 * _LONGEST_STEP)

    def is_settled(self, small_stake: float) -> bool:
        """Under a penalty that leaves little of the weights, the stake is small however much is still to be learned."""
        return self.stake <= small_stake and not self._have_fallen(_TELLING_FALL)

    def _have_fallen(self, least: float) -> bool:
        """Whether the last step lowered the strengths of most effective weights by more than this."""
        pairs = zip(self.effective_weights, self.last_steps, strict=True)
        return sum(size for size, step in pairs if step < -least) > sum(self.effective_weights) / 2

    def going_on_from(self, last_steps: list[float] | None) -> StrengthSearch:
        """Takes those of a model that had the same data."""
        return replace(self, last_steps=last_steps) if last_steps and len(last_steps) == len(self.strengths) else self

    def updated(self, field_sums: F64, rows: RowSums, loss: str, only_weaker: bool = False) -> StrengthSearch:
        """Takes what `Fit` has added up. With `only_weaker`, only the strengths that were falling go on."""
        fields = FieldSums.each_unpacked(field_sums, len(self.strengths))
        share = dense_share(fields, rows, self.sketch_plan)
        sums, rows = with_dense_share(fields, rows, share)
        steps = list(map(_steadied, self._steps(sums, self._dispersion(loss, rows), loss), self.last_steps))
        if self.strengths == self.usual:
            steps = self._allowing_for_means(steps, fields, rows.varying_share())
        if only_weaker:
            steps = [min(step, 0.0) if last < 0 else 0.0 for step, last in zip(steps, self.last_steps, strict=True)]
        steps = [step if is_used else 0.0 for step, is_used in zip(steps, self.are_used, strict=True)]
        if self.inherited and self.says:
            parts = zip(steps, self.strengths, self.inherited, self.says, strict=True)
            steps = [say * step + (1 - say) * logarithm(old / now) for step, now, old, say in parts]
        strengths = [
            within_range(now * exponential(_clipped(step, _FARTHEST, logarithm(now / usual))))
            for step, now, usual in zip(steps, self.strengths, self.usual, strict=True)
        ]
        has_overlap = self.has_overlap or share < _LITTLE_OVERLAP
        return replace(
            self,
            strengths=strengths,
            effective_weights=[field.effective for field in sums],
            effects=self._effects(sums, rows.curvature or 1),
            last_steps=steps,
            stake=sum(map(_stake, steps, self.strengths, strengths, sums)),
            has_overlap=has_overlap,
            weights_lag=has_overlap and sum(each.dense_effective - each.effective / 2 for each in fields) > 0,
        )

    def _effects(self, fields: list[FieldSums], curvature: float) -> list[float]:
        squares = [
            max(field.effect - is_category * field.constant_effect, 0) / curvature
            for field, is_category in zip(fields, self.are_categories, strict=True)
        ]
        if self.inherited_effects and self.says:
            parts = zip(squares, self.inherited_effects, self.says, strict=True)
            squares = [say * square + (1 - say) * old**2 for square, old, say in parts]
        return list(map(sqrt, squares))

    def _allowing_for_means(self, steps: list[float], fields: list[FieldSums], varying_share: float) -> list[float]:
        """The usual strengths go by the sizes of the values. That is far too strong if those are mostly their means."""
        if varying_share > _MOSTLY_MEANS:
            return steps
        share = max(varying_share, _LEAST_VARYING_SHARE)
        return [
            step if is_category or not field.dense_effective else min(step, logarithm(field.kept_with(share)))
            for step, field, is_category in zip(steps, fields, self.are_categories, strict=True)
        ]

    def _dispersion(self, loss: str, rows: RowSums) -> float:
        usual_bend = _USUAL_BEND * self.row_weight if loss == "logistic" else 0
        squared_slopes = rows.squared_slopes + usual_bend * self.row_weight
        return squared_slopes / (rows.spare_bend + usual_bend) if rows.spare_bend else 0

    def _steps(self, sums: list[FieldSums], dispersion: float, loss: str) -> list[float]:
        """Returns the logarithm of the factor for each strength: a step for all, and one for how the field differs."""
        effective, decided = sum(field.effective for field in sums), sum(field.decided for field in sums)
        usual_size = sum(usual * field.size for usual, field in zip(self.usual, sums, strict=True))
        if not (0 < dispersion < inf and 0 < usual_size < inf and decided):
            # Nothing has been learned. If there are errors, the L1 penalty may be what holds every weight at 0.
            return [-_LONGEST_STEP if dispersion and not effective else 0.0] * len(sums)
        pooled = self.pooled_weights
        excesses = [
            now * (field.size + pooled * usual_size / effective / usual) / dispersion / (field.effective + pooled)
            for now, usual, field in zip(self.strengths, self.usual, sums, strict=True)
        ]
        common = sum(now * field.size for now, field in zip(self.strengths, sums, strict=True)) / dispersion / effective
        common_step = -logarithm(common) * min(effective / decided, _MOST_ACCELERATION)
        accelerations = (min((each.effective + pooled) / (each.decided + pooled), _MOST_ACCELERATION) for each in sums)
        steps = (
            common_step - each * logarithm(excess / common)
            for excess, each in zip(excesses, accelerations, strict=True)
        )
        # The usual strengths are for errors of the expected size. Large counts err far more, so a step may be longer.
        usual_factor = 1 if loss == "squared" else max(dispersion, 1)
        shortfalls = (
            min(max(usual_factor * usual / now, 1), usual_factor)
            for usual, now in zip(self.usual, self.strengths, strict=True)
        )
        return [
            min(max(step, -_LONGEST_STEP), _LONGEST_STEP + logarithm(shortfall))
            for step, shortfall in zip(steps, shortfalls, strict=True)
        ]


def _stake(step: float, before: float, after: float, field: FieldSums) -> float:
    """A step that is longer than usual counts from where a usual one would have begun."""
    return step**2 * max(before, after / exponential(_LONGEST_STEP)) * field.size / 2


def _steadied(step: float, last: float) -> float:
    """So that the strengths cannot swing for ever, steps shrink quickly when they turn back, and grow only slowly."""
    if not last:
        return step
    return _clipped(step, abs(last) / 2 if step * last < 0 else _MOST_GROWTH * abs(last) + _SHORT_STEP)


def _clipped(step: float, most: float, start: float = 0) -> float:
    """Shortens a step from `start`, so that it ends within `most` of 0, or else no further from it."""
    return min(max(step, min(-most - start, 0)), max(most - start, 0))
