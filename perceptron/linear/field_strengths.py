"""What a model keeps and shows of the penalty that it has learned. `strengths.py` learns it."""

from __future__ import annotations

from math import inf
from typing import NamedTuple, Self

from perceptron.core.errors import require
from perceptron.core.records import Record
from perceptron.data.specs import is_text

_LEAST_STRENGTH, _MOST_STRENGTH = 1e-30, 1e35  # for single precision


class LearnedField(NamedTuple):
    name: str
    strength: float
    effective_weights: float
    effect: float  # the root mean square of what the field adds to a score, less its mean if the field is a category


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


def within_range(strength: float) -> float:
    return min(max(strength, _LEAST_STRENGTH), _MOST_STRENGTH)


def _geometric_mean(numbers: list[float]) -> float:
    from perceptron.linear.kernels.losses import exponential, logarithm

    first = numbers[0]
    return within_range(first * exponential(sum(logarithm(each / first) for each in numbers) / len(numbers)))
