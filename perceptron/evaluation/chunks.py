"""The chunks that labels such as B-PER and I-PER mark, and the orders in which such labels may come."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from perceptron.data.chunk_labels import BEGIN, END, OUTSIDE, SINGLE, role_and_kind

Ids = NDArray[np.integer]


class Chunks(NamedTuple):
    spans: Ids  # [chunks]: its first and last token, as one number
    first_tokens: Ids  # [chunks]
    last_tokens: Ids  # [chunks]
    kinds: Ids  # [chunks], as positions in `ChunkFinder.kind_names`


class ChunkFinder:
    """Finds chunks by the rules of conlleval, in sequences of labels that are positions in `label_names`."""

    def __init__(self, label_names: Sequence[str]) -> None:
        roles, kinds = zip(*map(role_and_kind, label_names), strict=True)
        kind_names, self._kind_of_label = np.unique(kinds, return_inverse=True)
        self._role_of_label = np.array(roles)
        self._ends = np.isin(roles, [OUTSIDE, END, SINGLE])
        self._begins = np.isin(roles, [OUTSIDE, BEGIN, SINGLE])
        self.kind_names: list[str] = kind_names.tolist()

    def divides(self, before: Ids, after: Ids) -> NDArray[np.bool_]:
        """Whether tokens with these labels are in no one chunk."""
        return self._ends[before] | self._begins[after] | (self._kind_of_label[before] != self._kind_of_label[after])

    def find(self, labels: Ids, sentence_bounds: Ids) -> Chunks:
        is_boundary = np.ones(len(labels) + 1, bool)  # before each token, and after the last
        is_boundary[1:-1] = self.divides(labels[:-1], labels[1:])
        is_boundary[sentence_bounds] = True
        in_chunk = self._role_of_label[labels] != OUTSIDE
        firsts, lasts = np.flatnonzero(in_chunk & is_boundary[:-1]), np.flatnonzero(in_chunk & is_boundary[1:])
        return Chunks(firsts * len(labels) + lasts, firsts, lasts, self._kind_of_label[labels[firsts]])
