"""The schemes by which labels mark chunks, and which of them some gold labels follow."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from perceptron.core.records import Record
from perceptron.data.chunk_labels import BEGIN, END, INSIDE, OUTSIDE, ROLE_COUNT, SINGLE, STRAY, role_and_kind

# Real corpora have a few slips of the annotator's. Labels follow a scheme if one token of so many in chunks breaks it.
_TOKENS_A_SLIP = 1000


class Scheme(NamedTuple):
    roles: tuple[int, ...]
    must_follow: tuple[int, ...] = ()  # the roles that come only after a B or an I of their kind
    must_precede: tuple[int, ...] = ()  # those that come only before an I or an E of their kind

    def allows(self, before: int, after: int, same_kind: bool) -> bool:
        """Whether labels with these roles may be neighbours. The edge of a sentence counts as OUTSIDE."""
        if after not in (*self.roles, OUTSIDE, STRAY):
            return False
        if after in self.must_follow and not (same_kind and before in (BEGIN, INSIDE)):
            return False
        return before not in self.must_precede or (same_kind and after in (INSIDE, END))


# In order of preference, for labels that follow several. BILOU and BMES are BIOES with other letters.
SCHEMES = {
    "IOB2": Scheme((BEGIN, INSIDE), must_follow=(INSIDE,)),
    "IOB1": Scheme((BEGIN, INSIDE), must_follow=(BEGIN,)),
    "BIOES": Scheme((BEGIN, INSIDE, END, SINGLE), must_follow=(INSIDE, END), must_precede=(BEGIN, INSIDE)),
    "IOE2": Scheme((INSIDE, END), must_precede=(INSIDE,)),
    "IOE1": Scheme((INSIDE, END), must_precede=(END,)),
}


class LabelStep(Record):
    """All the neighbouring gold labels that have these roles."""

    before: int
    after: int
    same_kind: bool
    count: int
    # The first of them.
    file: str
    line: int
    text: str  # such as "I-LOC follows O"


class SchemeFinding(NamedTuple):
    schemes: list[str]  # those that the labels follow, but for a few slips
    fault: str | None  # where they first break the scheme that fits best


def find_schemes(steps: list[LabelStep]) -> SchemeFinding:
    breaking = {
        name: [step for step in steps if not scheme.allows(step.before, step.after, step.same_kind)]
        for name, scheme in SCHEMES.items()
    }
    slips = {name: sum(step.count for step in breaking[name]) for name in SCHEMES}
    nearest = min(SCHEMES, key=slips.__getitem__)
    if not slips[nearest]:
        return SchemeFinding([name for name in SCHEMES if not slips[name]], None)
    first = min(breaking[nearest], key=lambda step: (step.file, step.line))
    fault = f"{first.file}:{first.line}: {first.text}, which {nearest} forbids"
    if slips[nearest] > 1:
        fault += f", and it is broken in {slips[nearest] - 1:,} more places"
    in_chunks = sum(step.count for step in steps if step.after not in (OUTSIDE, STRAY))
    return SchemeFinding([nearest] if slips[nearest] * _TOKENS_A_SLIP <= in_chunks else [], fault)


def common_schemes(lists: list[list[str] | None]) -> list[str] | None:
    """Returns the schemes that several sets of labels all follow. None is for a set that says nothing."""
    known = [schemes for schemes in lists if schemes is not None]
    return [name for name in SCHEMES if all(name in schemes for schemes in known)] if known else None


class LabelOrder(Record):
    """The orders in which a model's labels may come."""

    scheme: str
    labels: list[str]

    @classmethod
    def of(cls, schemes: list[str] | None, labels: list[str]) -> "LabelOrder":
        """The labels choose among the model's `schemes`, and must tell alone if it keeps none."""
        suggested = _suggested_by(labels)
        return cls(scheme=suggested if not schemes or suggested in schemes else schemes[0], labels=labels)

    def allowed(self) -> memoryview:
        """[before, after]: whether one label may follow another. The last index is the edge of the sentence."""
        allows, parts = SCHEMES[self.scheme].allows, [role_and_kind(label) for label in [*self.labels, "O"]]
        places_of_kind = defaultdict(list)
        for place, (_, kind) in enumerate(parts):
            places_of_kind[kind].append(place)
        to_other_kinds = [bytes(allows(before, after, False) for after, _ in parts) for before in range(ROLE_COUNT)]
        table = bytearray().join(to_other_kinds[role] for role, _ in parts)
        for before, (role, kind) in enumerate(parts):
            for after in places_of_kind[kind]:
                table[before * len(parts) + after] = allows(role, parts[after][0], True)
        return memoryview(table).cast("B", (len(parts), len(parts)))


def _suggested_by(labels: Collection[str]) -> str:
    parsed = set(map(role_and_kind, labels))
    roles = {role for role, _ in parsed}
    if SINGLE in roles or {BEGIN, END} <= roles:
        return "BIOES"
    if END in roles:
        return "IOE1"
    some_kind_never_begins = any(role == INSIDE and (BEGIN, kind) not in parsed for role, kind in parsed)
    return "IOB1" if some_kind_never_begins else "IOB2"
