"""Fields: the groups of features that share a strength of the penalty. `InputSpec.field_names` says what they are."""

from perceptron.core.kernels.buffers import array_of
from perceptron.core.kernels.sorted_keys import take_rows
from perceptron.core.records import F64, U32, ArrayGroup


class FieldSizes(ArrayGroup):
    """How large the values of each field's features are. Values of 0 are left out."""

    entries: F64  # [fields]: how many values there are
    exponents: F64  # [fields]: the sum of their logarithms to base 2, each to within a tenth


class FieldTally:
    """Adds up the fields of several shards, in order of first sight."""

    def __init__(self) -> None:
        self._entries: dict[str, float] = {}
        self._exponents: dict[str, float] = {}

    def add(self, names: list[str], sizes: FieldSizes | None) -> None:
        if sizes is None:
            return
        for name, entries, exponents in zip(names, sizes.entries, sizes.exponents, strict=True):
            self._entries[name] = self._entries.get(name, 0) + entries
            self._exponents[name] = self._exponents.get(name, 0) + exponents

    def names(self) -> list[str]:
        return list(self._entries)

    def sizes(self) -> FieldSizes:
        entries, exponents = list(self._entries.values()), list(self._exponents.values())
        return FieldSizes(entries=array_of("d", entries), exponents=array_of("d", exponents))


def renumbered_fields(fields: U32, own_names: list[str], positions: dict[str, int]) -> U32:
    """Turns a shard's numbers for its features' fields into those of all the data."""
    return take_rows(array_of("I", [positions.get(name, 0) for name in own_names]), fields)
