"""Labels that mark chunks, such as B-PER and I-PER. A label has a role, B here, and a kind, PER."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.integer]

_OUTSIDE, _BEGIN, _INSIDE, _END, _SINGLE = range(5)
_ROLES = {"B": _BEGIN, "I": _INSIDE, "M": _INSIDE, "E": _END, "L": _END, "S": _SINGLE, "U": _SINGLE}
_CHUNK_LABEL = re.compile(r"(?P<role>[BIMELSU])(?:-(?P<kind>.*))?")


def _role_and_kind(label: str) -> tuple[int, str]:
    if found := _CHUNK_LABEL.fullmatch(label):
        return _ROLES[found["role"]], found["kind"] or "_"
    return _OUTSIDE if label == "O" else _INSIDE, label


def are_chunk_labels(labels: Sequence[str]) -> bool:
    """Most have a role and a kind, or else all are bare roles, with B among them. O does not count."""
    matches = [_CHUNK_LABEL.fullmatch(label) for label in labels if label != "O"]
    with_kind = sum(bool(found and found["kind"]) for found in matches)
    return 2 * with_kind > len(matches) or (all(matches) and "B" in labels)


def allowed_transitions(labels: Sequence[str]) -> NDArray[np.bool_]:
    """[before, after]: whether one label may follow another. The last index is the edge of the sentence."""
    roles, kinds = map(np.array, zip(*map(_role_and_kind, [*labels, "O"]), strict=True))
    leaves_open = np.isin(roles, [_BEGIN, _INSIDE])[:, None]
    continues = np.isin(roles, [_INSIDE, _END])[None, :]
    same_kind = kinds[:, None] == kinds[None, :]
    allowed = ~continues | (leaves_open & same_kind)
    if np.isin(roles, [_END, _SINGLE]).any():  # in BIOES, a chunk that is open must go on or end
        allowed &= continues | ~leaves_open
    return allowed


class Chunks(NamedTuple):
    spans: Ids  # [chunks]: its first and last token, as one number
    kinds: Ids  # [chunks], as positions in `ChunkFinder.kind_names`


class ChunkFinder:
    """Finds chunks by the rules of conlleval, in sequences of labels that are positions in `label_names`."""

    def __init__(self, label_names: Sequence[str]) -> None:
        roles, kinds = zip(*map(_role_and_kind, label_names), strict=True)
        kind_names, self._kind_of_label = np.unique(kinds, return_inverse=True)
        self._role_of_label = np.array(roles)
        self.kind_names: list[str] = kind_names.tolist()

    def find(self, labels: Ids, sentence_bounds: Ids) -> Chunks:
        roles, kinds = self._role_of_label[labels], self._kind_of_label[labels]
        is_boundary = np.ones(len(roles) + 1, bool)  # before each token, and after the last
        is_boundary[1:-1] = (
            np.isin(roles[:-1], [_OUTSIDE, _END, _SINGLE])
            | np.isin(roles[1:], [_OUTSIDE, _BEGIN, _SINGLE])
            | (kinds[:-1] != kinds[1:])
        )
        is_boundary[sentence_bounds] = True
        in_chunk = roles != _OUTSIDE
        first_tokens = np.flatnonzero(in_chunk & is_boundary[:-1])
        last_tokens = np.flatnonzero(in_chunk & is_boundary[1:])
        return Chunks(first_tokens * len(roles) + last_tokens, kinds[first_tokens])
