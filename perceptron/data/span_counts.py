"""What training could not take as it was annotated, and what the user is told of that."""

from __future__ import annotations

from perceptron.core.errors import UserError, counted
from perceptron.core.records import Record

_ENOUGH_TO_JUDGE = 20
_MOST_THAT_CUT = 0.4


class SpanCounts(Record):
    spans: int = 0
    overlapped: int = 0  # those left out for a longer one
    cutting: int = 0  # those that start or end inside a word
    crossing: int = 0  # those within which a sentence ends
    blank: int = 0
    texts_left_out: int = 0

    def __add__(self, other: SpanCounts) -> SpanCounts:
        return SpanCounts(**{name: count + getattr(other, name) for name, count in self.field_values().items()})

    def check(self) -> None:
        if self.spans >= _ENOUGH_TO_JUDGE and self.cutting > _MOST_THAT_CUT * self.spans:
            raise UserError(
                f"{self.cutting:,} of the {self.spans:,} spans start or end inside a word, so their offsets do not fit "
                "the texts; a start counts characters from 0, and an end is the first character after the span"
            )

    def warnings(self) -> list[str]:
        causes = [
            (self.texts_left_out, "text", "left out of training as rejected, ignored or not annotated"),
            (self.overlapped, "span", "left out of training for overlapping another that is at least as long"),
            (self.cutting, "span", "starting or ending inside a word, which training splits but prediction cannot"),
            (self.crossing, "span", "crossing the end of a sentence, which training joins but prediction cannot"),
            (self.blank, "span", "left out for holding no text"),
        ]
        return [f"{counted(count, noun)} {cause}" for count, noun, cause in causes if count]
