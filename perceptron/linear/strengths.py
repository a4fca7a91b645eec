"""`--c auto`: learning how strong the penalty is on each field, from the weights that the last strengths led to.

The penalty says how large the weights are expected to be. MacKay's (1992) estimate of a field's strength is

    dispersion * (the sum of firmness / (firmness + strength)) / (the sum of the squared weights)

A weight's firmness is how sharply the loss rises when it moves, and the first sum is the field's effective number of
weights. Two corrections make that hold where the model can fit each row almost exactly, as with text:

- A row whose own rare features make up for any change holds the other weights less firmly. The discount says how much.
- The dispersion compares the rows' errors with those that the model expects. In a regression it is the noise.
"""

from __future__ import annotations

from math import inf, sqrt
from typing import NamedTuple, Self

from perceptron.core.errors import require
from perceptron.core.kernels.buffers import array_of
from perceptron.core.records import F32, F64, Record, replace
from perceptron.data.specs import is_text
from perceptron.linear.kernels.fit import FIELD_SUMS_WIDTH
from perceptron.linear.kernels.losses import exponential, logarithm

# The strengths are learned anew after a round that lowers the objective by less than this share.
NEARLY_SETTLED = 0.02
# A field is taken to have this many more weights, of the size that all the fields' have. That steadies a small field.
_POOLED_WEIGHTS = 1.0
# The estimate moves too little where the penalty decides most weights, so its step is lengthened by up to this factor.
_MOST_ACCELERATION = 3.0
# These two are logarithms of factors: of one step, and of all the steps together.
_LONGEST_STEP, _FARTHEST = logarithm(5), logarithm(1e8)
_MOST_GROWTH, _SHORT_STEP = 1.5, 0.05  # a step is at most the last times the first, plus the second
# Labels that are all predicted well must not do away with the penalty. So their dispersion is taken as if there were
# also this much curvature whose errors are just as expected, which is that of a few rows.
_USUAL_BEND = 1.0
_LEAST_STRENGTH, _MOST_STRENGTH = 1e-30, 1e35  # for single precision


class LearnedField(NamedTuple):
    name: str
    strength: float
    effective_weights: float
    effect: float  # the root of the mean square of what the field adds to a score


class FieldStrengths(Record):
    """What a model has learned of its penalty. Each list is [fields]."""

    fields: list[str]
    strengths: list[float]
    effective_weights: list[float]
    effects: list[float]

    def check(self) -> None:
        require(len(set(map(len, self.field_values().values()))) == 1, "its strengths are not whole")
        require(all(map(is_text, self.fields)), "the name of a field is not text")
        require(all(_LEAST_STRENGTH <= each <= _MOST_STRENGTH for each in self.strengths), "a strength is out of range")
        require(
            all(0 <= each < inf for each in self.effective_weights + self.effects), "a field's size is out of range"
        )

    @classmethod
    def of(cls, learned: list[LearnedField]) -> Self:
        return cls(
            fields=[each.name for each in learned],
            strengths=[each.strength for each in learned],
            effective_weights=[each.effective_weights for each in learned],
            effects=[each.effect for each in learned],
        )

    def each(self) -> list[LearnedField]:
        return list(map(LearnedField, self.fields, self.strengths, self.effective_weights, self.effects))

    def by_field(self) -> dict[str, float]:
        return dict(zip(self.fields, self.strengths, strict=True))

    def as_table(self) -> list[list[str]]:
        """The headings, and then the fields from the largest effect down."""
        rows = [
            [field.name, f"{field.effect:.4g}", f"{field.strength:.4g}", f"{field.effective_weights:.1f}"]
            for field in sorted(self.each(), key=lambda field: -field.effect)
        ]
        return [["field", "effect", "strength", "effective weights"], *rows]

    def with_absent_fields_of(self, older: Self) -> Self:
        own = set(self.fields)
        return self.of(self.each() + [field for field in older.each() if field.name not in own])

    @classmethod
    def mixed(cls, parts: list[Self]) -> Self:
        """Has the geometric mean of each field's strengths, and the mean of the rest."""
        found: dict[str, list[LearnedField]] = {}
        for field in (field for part in parts for field in part.each()):
            found.setdefault(field.name, []).append(field)
        return cls(
            fields=list(found),
            strengths=[_geometric_mean([field.strength for field in same]) for same in found.values()],
            effective_weights=[sum(field.effective_weights for field in same) / len(same) for same in found.values()],
            effects=[sum(field.effect for field in same) / len(same) for same in found.values()],
        )


class _FieldSums(NamedTuple):
    """See `kernels/fit.pyx`."""

    size: float
    effective: float
    decided: float
    effect: float


class StrengthSearch(Record):
    """The strengths so far. Each list is [fields]."""

    strengths: list[float]
    effective_weights: list[float]
    effects: list[float]
    last_steps: list[float]  # the logarithm of the factor by which each last changed
    are_used: list[bool]  # whether it has any weights
    usual: list[float]  # what they would be if only the sizes of the features' values were known
    # Where the model remembers older data: the strengths that it came with, and the new data's share of the say.
    inherited: list[float] | None = None
    says: list[float] | None = None
    pooled_weights: float = _POOLED_WEIGHTS
    row_weight: float = 1.0  # their mean, if that is less than 1
    stake: float = 0.0  # about how much the last steps have changed the loss on new data

    def as_array(self) -> F32:
        return array_of("f", self.strengths)

    @property
    def is_far_too_strong(self) -> bool:
        """Whether the last step lowered most effective weights' strengths about as far as a step may."""
        pairs = zip(self.effective_weights, self.last_steps, strict=True)
        return sum(size for size, step in pairs if step < -0.9 * _LONGEST_STEP) > sum(self.effective_weights) / 2

    def going_on_from(self, last_steps: list[float] | None) -> StrengthSearch:
        """Takes those of a model that had the same data."""
        return replace(self, last_steps=last_steps) if last_steps and len(last_steps) == len(self.strengths) else self

    def dispersion(self, loss: str, squared_slopes: float, spare_bend: float) -> float:
        """The sums are those of `Fit.row_sums`."""
        usual_bend = _USUAL_BEND * self.row_weight if loss == "logistic" else 0
        return (squared_slopes + usual_bend * self.row_weight) / (spare_bend + usual_bend) if spare_bend else 0

    def updated(
        self, packed_sums: F64, dispersion: float, total_curvature: float, only_weaker: bool = False
    ) -> StrengthSearch:
        """`packed_sums` is from `Fit.field_sums`. With `only_weaker`, only the strengths that were falling go on."""
        sums = list(map(_FieldSums, *(packed_sums[part::FIELD_SUMS_WIDTH] for part in range(FIELD_SUMS_WIDTH))))
        steps = list(map(_steadied, self._steps(sums, dispersion), self.last_steps))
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
        stake = sum(step**2 * now * each.size for step, now, each in zip(steps, self.strengths, sums, strict=True)) / 2
        return replace(
            self,
            strengths=strengths,
            effective_weights=[field.effective for field in sums],
            effects=[sqrt(field.effect / total_curvature) for field in sums],
            last_steps=steps,
            stake=stake,
        )

    def _steps(self, sums: list[_FieldSums], dispersion: float) -> list[float]:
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
        return [
            _clipped(common_step - acceleration * logarithm(excess / common), _LONGEST_STEP)
            for excess, acceleration in zip(excesses, accelerations, strict=True)
        ]


def within_range(strength: float) -> float:
    return min(max(strength, _LEAST_STRENGTH), _MOST_STRENGTH)


def _steadied(step: float, last: float) -> float:
    """So that the strengths cannot swing for ever, steps shrink quickly when they turn back, and grow only slowly."""
    if not last:
        return step
    return _clipped(step, abs(last) / 2 if step * last < 0 else _MOST_GROWTH * abs(last) + _SHORT_STEP)


def _clipped(step: float, most: float, start: float = 0) -> float:
    """Shortens a step from `start`, so that it ends within `most` of 0, or else no further from it."""
    return min(max(step, min(-most - start, 0)), max(most - start, 0))


def _geometric_mean(numbers: list[float]) -> float:
    first = numbers[0]
    return within_range(first * exponential(sum(logarithm(each / first) for each in numbers) / len(numbers)))
