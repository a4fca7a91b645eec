"""A text with its tokens, its sentences and the entities that are marked in it. Offsets count code points."""

from bisect import bisect_left, bisect_right
from itertools import pairwise
from typing import NamedTuple, TypeVar

from perceptron.core.records import Record

Item = TypeVar("Item")


class Span(NamedTuple):
    start: int
    end: int
    label: str


class Tokens(NamedTuple):
    """In order, and none overlaps another."""

    starts: list[int]
    ends: list[int]

    def touched_by(self, span: Span) -> range:
        return range(bisect_right(self.ends, span.start), bisect_left(self.starts, span.end))

    def are_cut_by(self, span: Span) -> bool:
        """Whether the span has only a part of some token. Spaces at its edges do not matter."""
        touched = self.touched_by(span)
        return bool(touched) and (self.starts[touched[0]] < span.start or self.ends[touched[-1]] > span.end)

    def cut_at(self, offsets: set[int]) -> "Tokens":
        cuts = [at for at in offsets if (token := bisect_left(self.starts, at)) and at < self.ends[token - 1]]
        return Tokens(sorted(self.starts + cuts), sorted(self.ends + cuts)) if cuts else self


class Document(Record):
    text: str
    tokens: Tokens
    words: list[str]  # [tokens], with their accents composed
    labels: list[str]  # [tokens]; empty for a token that has none
    sentence_starts: list[int]  # the first token of each
    spans: list[Span]  # those that it is scored by, or that are to be held

    def by_sentence(self, items: list[Item]) -> list[list[Item]]:
        """Divides a list of [tokens]."""
        return [items[first:end] for first, end in pairwise([*self.sentence_starts, len(items)])]
