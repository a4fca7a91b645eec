"""What a record's offsets count. Tools that run in a browser may count UTF-16 units, of which an emoji has two."""

import re
from bisect import bisect_left

from perceptron.data.documents import Span, Tokens
from perceptron.data.formats.spans.exports import Mark, shown
from perceptron.data.io.overrides import CODE_POINTS, UTF16

_OF_TWO_UNITS = re.compile("[\U00010000-\U0010ffff]")
_NOT_COMPARED = re.compile(r"\s|\\[nr]")  # Label Studio escapes the line breaks in a quote twice


def in_code_points(text: str, tokens: Tokens, marks: list[Mark], unit: str | None) -> list[Span]:
    """Without a `unit`, it takes the one that fits the quotes and the tokens. Raises ValueError."""
    as_given = [mark.span for mark in marks]
    if unit or text.isascii() or not _OF_TWO_UNITS.search(text):
        spans = _from_utf16(text, as_given) if unit == UTF16 else as_given
        if fault := _fault_in(text, spans, marks, checks_quotes=not unit):
            raise ValueError(fault)
        return spans
    readings = [as_given, _from_utf16(text, as_given)]
    faults = [_fault_in(text, spans, marks, checks_quotes=True) for spans in readings]
    if faults[0] and faults[1]:
        raise ValueError(faults[0])
    if any(faults) or _trimmed(text, readings[0]) == _trimmed(text, readings[1]):
        return readings[bool(faults[0])]
    starts, ends = set(tokens.starts), set(tokens.ends)
    fits = [sum((span.start in starts) + (span.end in ends) for span in spans) for spans in readings]
    if fits[0] == fits[1]:
        first, second = next((one, other) for one, other in zip(*readings, strict=True) if one != other)
        raise ValueError(
            f"a span is {shown(text[first.start : first.end])} if offsets count code points, and "
            f"{shown(text[second.start : second.end])} if they count UTF-16 units, as doccano's do; "
            f"set DIALECT=offsets={CODE_POINTS} or DIALECT=offsets={UTF16} (--dialect)"
        )
    return readings[fits[1] > fits[0]]


def _from_utf16(text: str, spans: list[Span]) -> list[Span]:
    """An offset between the two units of a character becomes -1."""
    second_units = [found.start() + before + 1 for before, found in enumerate(_OF_TWO_UNITS.finditer(text))]

    def converted(offset: int) -> int:
        before = bisect_left(second_units, offset)
        return -1 if second_units[before : before + 1] == [offset] else offset - before

    return [Span(converted(start), converted(end), label) for start, end, label in spans]


def _fault_in(text: str, spans: list[Span], marks: list[Mark], checks_quotes: bool) -> str | None:
    for (start, end, _), (given, quote) in zip(spans, marks, strict=True):
        if not 0 <= start <= end <= len(text):
            return f"the span from {given.start} to {given.end} does not lie in the text's {len(text)} characters"
        if checks_quotes and quote and _NOT_COMPARED.sub("", quote) != _NOT_COMPARED.sub("", text[start:end]):
            return (
                f"the span from {given.start} to {given.end} should be {shown(quote)}, and is "
                f"{shown(text[start:end])}; DIALECT=offsets={CODE_POINTS} (--dialect) goes by the offsets"
            )
    return None


def _trimmed(text: str, spans: list[Span]) -> list[str]:
    return [text[start:end].strip() for start, end, _ in spans]
