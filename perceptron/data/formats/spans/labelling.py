"""From a text and its spans to sentences of labelled tokens."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from perceptron.core.records import replace
from perceptron.data.documents import Document, Span, Tokens
from perceptron.data.formats.spans.divisions import divisions
from perceptron.data.span_counts import SpanCounts
from perceptron.data.unicode import composed

OUTSIDE, UNKNOWN = "O", ""
# By scheme, the roles of a span's first, inner and last tokens, and of an only one. Training uses BIOES, which does
# a little better on held-out data, and can say where a span ends when nothing is known of the next token.
ROLES = {"BIOES": "BIES", "IOB2": "BIIB"}


class Conventions(NamedTuple):
    """A model's."""

    scheme: str  # one of ROLES
    undivided: Collection[str]  # the kinds of division at which no sentence ends


def document_of(text: str, tokens: Tokens, spans: Iterable[Span], rest: str, conventions: Conventions) -> Document:
    """The spans change neither the tokens nor the sentences, so this is what a score may be taken on."""
    words = [text[start:end] for start, end in zip(*tokens, strict=True)]
    if composed(text) is not text:
        words = list(map(composed, words))
    spans, labels = _distinct(tokens, spans), [rest] * len(words)
    for span in _without_overlaps(tokens, spans):
        touched = tokens.touched_by(span)
        first, inner, last, only = (span.label and f"{role}-{span.label}" for role in ROLES[conventions.scheme])
        labels[touched.start : touched.stop] = [first, *[inner] * (len(touched) - 2), last] if touched[1:] else [only]
    firsts = divisions(text, tokens, conventions.undivided)
    known = [span for span in spans if span.label]
    return Document(text=text, tokens=tokens, words=words, labels=labels, sentence_starts=firsts, spans=known)


def fitted_document(text: str, tokens: Tokens, spans: list[Span], rest: str, conventions: Conventions) -> Document:
    """One that has each span as whole tokens of one sentence. Of spans that overlap, it has only the longest."""
    finest = tokens.cut_at({offset for span in spans for offset in span[:2]})
    spans = _without_overlaps(finest, _distinct(finest, spans))
    document = document_of(
        text, tokens.cut_at({offset for span in spans for offset in span[:2]}), spans, rest, conventions
    )
    firsts = [first for first in document.sentence_starts if not document.labels[first].startswith(("I-", "E-"))]
    return replace(document, sentence_starts=firsts)


def _distinct(tokens: Tokens, spans: Iterable[Span]) -> list[Span]:
    """The spans without the space at their edges, each once. One that is only space is none."""
    trimmed = (
        Span(max(span.start, tokens.starts[touched[0]]), min(span.end, tokens.ends[touched[-1]]), span.label)
        for span in spans
        if span.start < span.end and (touched := tokens.touched_by(span))
    )
    return list(dict.fromkeys(trimmed))


def counts_of(fitted: Document, tokens: Tokens, spans: list[Span], undivided: Collection[str]) -> SpanCounts:
    """What fitting a document to its spans took. `tokens` are those that prediction would have."""
    given = sum(bool(span.label) for span in _distinct(tokens, spans))
    firsts = set(divisions(fitted.text, tokens, undivided))
    return SpanCounts(
        spans=given,
        blank=sum(not fitted.text[start:end].strip() for start, end, _ in spans),
        overlapped=given - len(fitted.spans),
        cutting=sum(map(tokens.are_cut_by, fitted.spans)),
        crossing=sum(not firsts.isdisjoint(tokens.touched_by(span)[1:]) for span in fitted.spans),
    )


def _without_overlaps(tokens: Tokens, spans: list[Span]) -> list[Span]:
    """The longest wins, and then the one that is listed first."""
    is_taken, kept = bytearray(len(tokens.starts)), []
    for span in sorted(spans, key=lambda span: (not span.label, span.start - span.end)):
        touched = tokens.touched_by(span)
        if is_taken.find(1, touched.start, touched.stop) < 0:
            is_taken[touched.start : touched.stop] = b"\1" * len(touched)
            kept.append(span)
    return sorted(kept)
