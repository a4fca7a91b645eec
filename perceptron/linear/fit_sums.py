"""What `kernels/fit.pyx` adds up, as `strengths.py` reads it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from perceptron.core.kernels.buffers import array_of, zeros
from perceptron.core.records import F64
from perceptron.linear.kernels.fit import FIELD_SUMS_WIDTH, ROW_SUMS_WIDTH
from perceptron.linear.kernels.sketch import eigenvalues, trace
from perceptron.linear.overlap import SketchPlan


class RowSums(NamedTuple):
    """The kernel's struct says what they are. Sentences have only the first three."""

    squared_slopes: float
    bend: float
    spare_bend: float
    curvature: float
    sketch: F64 = zeros("d", 0)

    @classmethod
    def unpacked(cls, packed: Sequence[float]) -> RowSums:
        squared_slopes, bend, spare_bend, *rest = packed[:ROW_SUMS_WIDTH]
        return cls(
            squared_slopes, bend, spare_bend, rest[0] if rest else bend, array_of("d", list(packed[ROW_SUMS_WIDTH:]))
        )

    def varying_share(self) -> float:
        """The share of the dense features' squares that is left when their means are taken away."""
        whole = trace(self.sketch) if len(self.sketch) else 0
        return sum(eigenvalues(self.sketch)) / whole if whole else 1


class FieldSums(NamedTuple):
    """The kernel's struct says what they are."""

    size: float
    effective: float
    decided: float
    effect: float
    dense_effective: float
    sketched_effective: float
    sketched_count: float
    # The part of `effect` that is the same in every row, if each row has just one of the field's features.
    constant_effect: float

    @classmethod
    def each_unpacked(cls, packed: F64, field_count: int) -> list[FieldSums]:
        width = len(packed) // field_count
        return [cls._unpacked(packed[first : first + width]) for first in range(0, len(packed), width)]

    @classmethod
    def _unpacked(cls, packed: F64) -> FieldSums:
        columns = zip(packed[FIELD_SUMS_WIDTH::2], packed[FIELD_SUMS_WIDTH + 1 :: 2], strict=True)
        constant = sum(moment**2 / curvature for moment, curvature in columns if curvature)
        return cls._make([*packed[:FIELD_SUMS_WIDTH], constant])

    def kept_with(self, share: float) -> float:
        """The share of its effective weights that is left if the dense features keep this share of theirs."""
        return max(1 - (1 - share) * self.dense_effective / self.effective, share) if self.effective else 1

    def with_dense_weights_times(self, share: float) -> FieldSums:
        kept = self.kept_with(share)
        return self._replace(effective=kept * self.effective, decided=kept * self.decided)


def dense_share(fields: list[FieldSums], rows: RowSums, plan: SketchPlan) -> float:
    """The effective weights that dense features have together, as a share of those that they have one by one."""
    one_by_one = sum(each.sketched_effective for each in fields)
    if not (one_by_one and len(rows.sketch)):
        return 1
    together = plan.effective_weights(eigenvalues(rows.sketch), sum(each.sketched_count for each in fields))
    return together / one_by_one if 0 < together < one_by_one else 1


def with_dense_share(fields: list[FieldSums], rows: RowSums, share: float) -> tuple[list[FieldSums], RowSums]:
    """Fewer effective weights also leave more of each row's bend."""
    if not (effective := sum(each.effective for each in fields)):
        return fields, rows
    fields = [each.with_dense_weights_times(share) for each in fields]
    kept = sum(each.effective for each in fields) / effective
    return fields, rows._replace(spare_bend=rows.spare_bend + (1 - kept) * (rows.bend - rows.spare_bend))
