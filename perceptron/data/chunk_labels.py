"""Labels that mark chunks, such as B-PER and I-PER. A label has a role, B here, and a kind, PER."""

import re
from collections.abc import Collection

from perceptron.core.errors import listing

# A stray label is one that is not written as a chunk's at all, such as NOUN.
ROLE_COUNT = 6
OUTSIDE, BEGIN, INSIDE, END, SINGLE, STRAY = range(ROLE_COUNT)
_ROLES = {"B": BEGIN, "I": INSIDE, "M": INSIDE, "E": END, "L": END, "S": SINGLE, "U": SINGLE, "W": SINGLE}
_OUTSIDE_LABELS = ("O", "o", "0")
MARKS_OF_NO_LABEL = ("?", "_")
_NO_KIND = "_"
_SPELLINGS = (
    r"(?P<role>[BIMELSUW])(?P<kind>)-?",
    r"(?i)(?P<role>[BIMELSUW])[-_](?P<kind>.+)",
    r"(?P<kind>.+)[-_](?P<role>[BIES])",
)


def role_and_kind(label: str) -> tuple[int, str]:
    for spelling in _SPELLINGS:
        if found := re.fullmatch(spelling, label, re.ASCII):
            return _ROLES[found["role"].upper()], found["kind"] or _NO_KIND
    return OUTSIDE if label in _OUTSIDE_LABELS else STRAY, label


def chunk_kinds(labels: Collection[str]) -> set[str]:
    """Such as PER and LOC. There are none unless most of the labels mark chunks; O does not count."""
    parsed = [role_and_kind(label) for label in labels if label not in _OUTSIDE_LABELS]
    kinds = [kind for role, kind in parsed if role != STRAY]
    most_have_kinds = 2 * (len(kinds) - kinds.count(_NO_KIND)) > len(parsed)
    are_bare_roles = len(kinds) == len(parsed) and ("B" in labels or ("I" in labels and "E" in labels))
    return set(kinds) if most_have_kinds or are_bare_roles else set()


def are_chunk_labels(labels: Collection[str]) -> bool:
    return bool(chunk_kinds(labels))


def stray_label_warnings(labels: Collection[str], file: str) -> list[str]:
    strays = [label for label in labels if role_and_kind(label)[0] == STRAY]
    if not strays or not are_chunk_labels(labels):
        return []
    marks = [label for label in strays if label in MARKS_OF_NO_LABEL]
    return [
        f"{file}: most labels mark chunks, but not {listing(strays)}, so each run of such a label is scored as a "
        "chunk; write O for a token outside any chunk"
        + "".join(f"; if {mark} means not annotated, set DIALECT=unlabelled={mark} (--dialect)" for mark in marks)
    ]
