"""Where a text is divided into sentences. No entity can cross a division, so a model omits those that spans cross."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable

from perceptron.core.records import Record
from perceptron.data.documents import Span, Tokens
from perceptron.data.kernels.segmenting import LONGEST_SENTENCE, sentence_starts

LINE_BREAK, BLANK_LINE = "\n", "\n\n"
# The tagger does not see a line break within a sentence, so a few slips of the annotators must not join all lines.
_LEAST_SHARE_ACROSS_LINES = 0.01


def divisions(text: str, tokens: Tokens, omitted: Collection[str]) -> list[int]:
    """The first token of each sentence. `omitted` are kinds of division."""
    firsts = sentence_starts(text, *tokens)
    if not omitted:
        return firsts
    kept = firsts[:1]
    for first, end in zip(firsts[1:], [*firsts[2:], len(tokens.starts)], strict=False):
        if _kind_of(text, tokens, first) not in omitted or end - kept[-1] > LONGEST_SENTENCE:
            kept.append(first)
    return kept


def _kind_of(text: str, tokens: Tokens, first: int) -> str:
    """The line breaks before the token, or else the word and the stop that come before it, as in `Yahoo!`."""
    gap = text[tokens.ends[first - 1] : tokens.starts[first]]
    line_breaks = len(f"<{gap}>".splitlines()) - 1
    if line_breaks:
        return BLANK_LINE if line_breaks > 1 else LINE_BREAK
    return text[tokens.starts[max(first - 2, 0)] : tokens.ends[first - 1]]


class Crossings(Record):
    """How many spans there are, and how many cross each kind of division."""

    spans: int
    kinds: list[str]
    counts: list[int]


def crossings_in(texts: Iterable[tuple[str, Tokens, list[Span]]]) -> Crossings:
    total, crossed = 0, Counter[str]()
    for text, tokens, spans in texts:
        firsts = set(sentence_starts(text, *tokens))
        total += len(spans)
        for span in spans:
            crossed.update({_kind_of(text, tokens, at) for at in firsts.intersection(tokens.touched_by(span)[1:])})
    return Crossings(spans=total, kinds=list(crossed), counts=list(crossed.values()))


def kinds_to_omit(surveys: Iterable[Crossings]) -> list[str]:
    total, crossed = 0, Counter[str]()
    for survey in surveys:
        total += survey.spans
        crossed.update(dict(zip(survey.kinds, survey.counts, strict=True)))
    least = dict.fromkeys((LINE_BREAK, BLANK_LINE), _LEAST_SHARE_ACROSS_LINES * total)
    return sorted(kind for kind, count in crossed.items() if count >= least.get(kind, 1))
