"""The chunks that labels such as B-PER and I-PER mark, and the orders in which such labels may come."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from perceptron.data.chunk_labels import BEGIN, END, OUTSIDE, ROLE_COUNT, SINGLE, role_and_kind
from perceptron.data.schemes import Scheme

Ids = NDArray[np.integer]


def allowed_transitions(labels: Sequence[str], scheme: Scheme) -> NDArray[np.bool_]:
    """[before, after]: whether one label may follow another. The last index is the edge of the sentence."""
    roles, kinds = map(np.array, zip(*map(role_and_kind, [*labels, "O"]), strict=True))
    shape = ROLE_COUNT, ROLE_COUNT, 2
    by_roles = np.reshape(
        [scheme.allows(before, after, bool(same)) for before, after, same in np.ndindex(shape)], shape
    )
    same_kind = kinds[:, None] == kinds[None, :]
    return by_roles[roles[:, None], roles[None, :], same_kind.astype(np.uint8)]


class Chunks(NamedTuple):
    spans: Ids  # [chunks]: its first and last token, as one number
    first_tokens: Ids  # [chunks]
    kinds: Ids  # [chunks], as positions in `ChunkFinder.kind_names`


class ChunkFinder:
    """Finds chunks by the rules of conlleval, in sequences of labels that are positions in `label_names`."""

    def __init__(self, label_names: Sequence[str]) -> None:
        roles, kinds = zip(*map(role_and_kind, label_names), strict=True)
        kind_names, self._kind_of_label = np.unique(kinds, return_inverse=True)
        self._role_of_label = np.array(roles)
        self.kind_names: list[str] = kind_names.tolist()

    def find(self, labels: Ids, sentence_bounds: Ids) -> Chunks:
        roles, kinds = self._role_of_label[labels], self._kind_of_label[labels]
        is_boundary = np.ones(len(roles) + 1, bool)  # before each token, and after the last
        is_boundary[1:-1] = (
            np.isin(roles[:-1], [OUTSIDE, END, SINGLE])
            | np.isin(roles[1:], [OUTSIDE, BEGIN, SINGLE])
            | (kinds[:-1] != kinds[1:])
        )
        is_boundary[sentence_bounds] = True
        in_chunk = roles != OUTSIDE
        first_tokens = np.flatnonzero(in_chunk & is_boundary[:-1])
        last_tokens = np.flatnonzero(in_chunk & is_boundary[1:])
        return Chunks(first_tokens * len(roles) + last_tokens, first_tokens, kinds[first_tokens])
