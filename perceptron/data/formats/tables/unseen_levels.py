"""Noticing the values of a category that the model never saw, and so count for nothing."""

from __future__ import annotations

import threading
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from perceptron.core.errors import counted
from perceptron.core.kernels.buffers import array_of
from perceptron.core.kernels.hashing import permutation
from perceptron.core.kernels.names import split_names
from perceptron.core.kernels.sorted_keys import MISSING, find_keys
from perceptron.core.records import U64, replace
from perceptron.data.formats.tables.kernels.tables import encode
from perceptron.data.kernels.builder import Builder
from perceptron.data.keys import first_name_with, key_of
from perceptron.data.schema import Vocabulary
from perceptron.data.shard import Shard
from perceptron.data.specs import EXPANDING, LEVELS, TableSpec

if TYPE_CHECKING:
    from perceptron.data.formats.tables.kernels.cells import Cells
    from perceptron.data.formats.tables.rows import TableRows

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
    """For files, `count` samples each block and `warnings` sums up. Several threads may use it at once."""

    def __init__(self, spec: TableSpec, model: Vocabulary, truths: dict[int, str]) -> None:
        assert spec.scaling is not None
        categories = {column for column, scaling in enumerate(spec.scaling) if scaling is None}
        unwatched = set(spec.used_as(*EXPANDING, LEVELS))  # any text has new words, and a quantity new values
        alone = {term[0] for term in spec.terms if len(term) == 1}
        # Many pairs of levels are new in any data, so a cross is watched only for a column that has no term of its own.
        watched = [term for term in spec.terms if categories.intersection(term) - (alone if len(term) > 1 else set())]
        watched = [term for term in watched if unwatched.isdisjoint(term)]
        self._spec = replace(spec, terms=watched)
        self._model = model
        self._truths = truths
        self._lock = threading.Lock()
        # For each term, about how many more rows have had an unknown level than a known one. Missing cells are neither.
        self._excess = [0.0] * len(watched)
        self._first_unknown: dict[int, _Example] = {}
        self._lasting_warnings: dict[int, str] = {}

    def count(self, rows: TableRows, cells: Cells) -> None:
        term_count = len(self._spec.terms)
        if not term_count:
            return
        wanted = max(_FEWEST_ROWS_LOOKED_AT, min(_ROWS_LOOKED_AT, _CELLS_LOOKED_AT // term_count))
        chosen = sorted(permutation(rows.count, 0)[:wanted])
        sample = self._encoded(cells, chosen)
        name_of = _names_by_id(sample)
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
        file, line, feature = self._first_unknown[term]
        return f"{file}:{line}: most {self._description(term, feature)}"

    def warnings_of(self, shard: Shard, cells: Cells) -> list[str]:
        """A warning for each term that has any unknown level in these cells, of which the shard was made.

        A term's warning never changes, so it is the same however a program divides its rows among calls.
        """
        import numpy as np

        term_count = len(self._spec.terms)
        if not term_count or MISSING not in find_keys(self._model.keys, shard.keys):
            return []
        watched = self._encoded(cells, with_names=False)
        is_unknown = np.zeros(watched.feature_count, bool)
        is_unknown[np.asarray(watched.ids)] = np.asarray(find_keys(self._model.keys, watched.keys)) == MISSING
        is_unknown[[watched.ids[at] for at in find_keys(watched.keys, self._keys_of_missing) if at != MISSING]] = False
        unknown = is_unknown[np.asarray(watched.features)].reshape(-1, term_count)
        terms = np.flatnonzero(unknown.any(axis=0)).tolist()
        for term in terms:
            if term not in self._lasting_warnings:
                row = self._encoded(cells, rows=[int(unknown[:, term].argmax())])
                feature = _names_by_id(row)[row.features[term]]
                self._lasting_warnings[term] = f"some {self._description(term, feature)}"
        return [self._lasting_warnings[term] for term in terms]

    @cached_property
    def _keys_of_missing(self) -> U64:
        return array_of("Q", sorted(key_of(f"{column}=NA") for column in self._spec.columns))

    def _encoded(self, cells: Cells, rows: list[int] | None = None, with_names: bool = True) -> Shard:
        """A shard in which each row has one feature for each watched term."""
        builder = Builder(training=with_names, sequences=False, supervised=False, renames_bias=False)
        chosen = None if rows is None else array_of("I", rows)
        encode(self._spec, builder, cells, labelled=False, weighted=False, rows=chosen, truths=self._truths)
        return builder.finish()

    def _description(self, term: int, feature: str) -> str:
        columns = [self._spec.columns[column] for column in self._spec.terms[term]]
        description = f"values of {':'.join(columns)} are unknown to the model, such as {feature[:100]}"
        known = first_name_with(f"{columns[0]}=", self._model)
        return f"{description}, where it knows {known[:100]}" if known else description


def _names_by_id(shard: Shard) -> dict[int, str]:
    return dict(zip(shard.ids, split_names(shard.names, shard.name_ends), strict=True))
