"""Noticing that most values of a category are ones that the model never saw, and so count for nothing."""

from __future__ import annotations

import threading
from bisect import bisect_left
from typing import TYPE_CHECKING, NamedTuple

from perceptron.core.errors import counted
from perceptron.core.kernels.buffers import array_of
from perceptron.core.kernels.hashing import permutation
from perceptron.core.kernels.names import split_names
from perceptron.core.kernels.sorted_keys import MISSING, find_keys
from perceptron.core.records import replace
from perceptron.data.kernels.builder import Builder
from perceptron.data.kernels.tables import encode
from perceptron.data.shard import NamedFeatures

if TYPE_CHECKING:
    from perceptron.data.formats.table_rows import TableRows
    from perceptron.data.kernels.cells import Cells
    from perceptron.data.schema import Vocabulary
    from perceptron.data.specs import TableSpec

# Of each block.
_ROWS_LOOKED_AT = 200
_CELLS_LOOKED_AT = 2000
_FEWEST_ROWS_LOOKED_AT = 20
_MOST_WARNINGS = 3


class _Example(NamedTuple):
    file: str
    line: int
    feature: str


class UnseenLevels:
    """It counts in a sample of each block's rows. Several threads may count at once."""

    def __init__(self, spec: TableSpec, model: Vocabulary) -> None:
        assert spec.scaling is not None
        categories = {column for column, scaling in enumerate(spec.scaling) if scaling is None}
        texts = set(spec.used_as("text"))  # any text has new words
        alone = {term[0] for term in spec.terms if len(term) == 1}
        # Many pairs of levels are new in any data, so a cross is watched only for a column that has no term of its own.
        watched = [term for term in spec.terms if categories.intersection(term) - (alone if len(term) > 1 else set())]
        watched = [term for term in watched if texts.isdisjoint(term)]
        self._spec = replace(spec, terms=watched)
        self._model = model
        self._lock = threading.Lock()
        # For each term, about how many more rows have had an unknown level than a known one. Missing cells are neither.
        self._excess = [0.0] * len(watched)
        self._first_unknown: dict[int, _Example] = {}

    def count(self, rows: TableRows, cells: Cells, labelled: bool, weighted: bool) -> None:
        term_count = len(self._spec.terms)
        if not term_count:
            return
        wanted = max(_FEWEST_ROWS_LOOKED_AT, min(_ROWS_LOOKED_AT, _CELLS_LOOKED_AT // term_count))
        chosen = sorted(permutation(rows.count, 0)[:wanted])
        builder = Builder(training=True, sequences=False, supervised=False, renames_bias=False)
        encode(self._spec, builder, cells, labelled, weighted, rows=array_of("I", chosen))
        sample = builder.finish()
        name_of = dict(zip(sample.ids, split_names(sample.names, sample.name_ends), strict=True))
        votes = {
            feature: 0 if name_of[feature].endswith("=NA") else 1 if row == MISSING else -1
            for feature, row in zip(sample.ids, find_keys(self._model.keys, sample.keys), strict=True)
        }
        with self._lock:
            for term in range(term_count):
                features = sample.features[term::term_count]  # each row has one for each term
                of_rows = [votes[feature] for feature in features]
                self._excess[term] += sum(of_rows) * rows.count / len(chosen)
                if 1 in of_rows:
                    first = of_rows.index(1)
                    example = _Example(*rows.place_of(chosen[first]), name_of[features[first]])
                    self._first_unknown[term] = min(example, self._first_unknown.get(term, example))

    def warnings(self) -> list[str]:
        terms = [term for term, excess in enumerate(self._excess) if excess > 0]
        warnings = [self._warning(term) for term in terms[:_MOST_WARNINGS]]
        if len(terms) > _MOST_WARNINGS:
            warnings[-1] += f"; so it is with {counted(len(terms) - _MOST_WARNINGS, 'more column')}"
        return warnings

    def _warning(self, term: int) -> str:
        columns = [self._spec.columns[column] for column in self._spec.terms[term]]
        file, line, feature = self._first_unknown[term]
        warning = f"{file}:{line}: most values of {':'.join(columns)} are unknown to the model, such as {feature[:100]}"
        known = _first_name_with(f"{columns[0]}=", self._model)
        return f"{warning}, where it knows {known[:100]}" if known else warning


def _first_name_with(prefix: str, model: Vocabulary) -> str | None:
    if not isinstance(model, NamedFeatures):
        return None
    names, start = bytes(model.names), -1
    while (start := names.find(prefix.encode(), start + 1)) >= 0:
        feature = bisect_left(model.name_ends, start + 1)
        if start == (model.name_ends[feature - 1] if feature else 0):
            return names[start : model.name_ends[feature]].decode()
    return None
