"""The format `spans`, and plain texts that are to be given spans."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from perceptron.core.errors import BadRecord, UserError, listing
from perceptron.core.kernels.buffers import array_of
from perceptron.core.records import replace
from perceptron.data.building import finished_shard, new_builder
from perceptron.data.chunk_labels import are_chunk_labels
from perceptron.data.description import COLUMNS, LABEL, LEXICON, TEMPLATE, Description, LearnerNeeds
from perceptron.data.documents import Document, Span, Tokens
from perceptron.data.formats.json_records import LINES, JsonObject, first_records, objects_in
from perceptron.data.formats.reader import Surveyor
from perceptron.data.formats.spans import exports
from perceptron.data.formats.spans.divisions import Crossings, crossings_in, kinds_to_omit
from perceptron.data.formats.spans.labelling import (
    OUTSIDE,
    ROLES,
    UNKNOWN,
    Conventions,
    counts_of,
    document_of,
    fitted_document,
)
from perceptron.data.formats.spans.offsets import in_code_points
from perceptron.data.formats.spans.recognising import refuse_brat
from perceptron.data.formats.tokens.json_reader import JsonReader
from perceptron.data.formats.tokens.reader import column_names, spelling_in, with_templates
from perceptron.data.formats.tokens.tokenising import tokeniser_for
from perceptron.data.io.blocks import Block
from perceptron.data.io.dialects import JsonDialect
from perceptron.data.kernels.builder import Builder
from perceptron.data.schema import Vocabulary
from perceptron.data.schemes import LabelOrder
from perceptron.data.shard import Shard
from perceptron.data.span_counts import SpanCounts
from perceptron.data.specs import TOKENISERS, InputSpec, SpansSpec, TemplateSpec, is_text

if TYPE_CHECKING:
    from perceptron.data.io.sources import Source


class SpansReader(JsonReader[SpansSpec], Surveyor[SpansSpec, Block[JsonDialect], Crossings]):
    options = (TEMPLATE, LABEL, COLUMNS, LEXICON)
    overridable = ("offsets",)
    survey_type = Crossings

    def __init__(self, spec: SpansSpec, model: Vocabulary | None = None) -> None:
        super().__init__(spec, model)
        self._tokenise = tokeniser_for(spec, model)
        scheme = LabelOrder.of(spec.schemes, model.labels).scheme if model and not spec.tokeniser else "BIOES"
        self._conventions = Conventions(scheme, frozenset(spec.undivided or ()))

    @classmethod
    def new_spec(cls, source: Source, description: Description, needs: LearnerNeeds) -> SpansSpec:
        refuse_brat(source)
        records = [record for _, record in first_records(source)]
        texts = {key: text for key, text in exports.texts_of(records[0]).items() if is_text(key)}
        named = {name for record in records for name in exports.annotated_fields(record)}
        ranks = {key: (key in named, key == "text", key in exports.TEXT_KEYS, len(texts[key])) for key in texts}
        text = max(ranks, key=ranks.__getitem__, default="text")
        keys = {key for record in records for key in exports.span_keys(record) if is_text(key)}
        label = keys.pop() if len(keys) == 1 else None
        spec = SpansSpec(
            format="spans", supervised=needs.supervised, template=[], text=text, label=label, tokeniser=TOKENISERS[-1]
        )
        return with_templates(_with_keys(spec, description, records), description)

    def continued_spec(self, source: Source, description: Description) -> SpansSpec:
        refuse_brat(source)
        spec = super().continued_spec(source, description)
        return _with_keys(spec, description, [record for _, record in first_records(source)])

    def with_columns(self, columns: str) -> SpansSpec:
        text, *label = _key_names(columns)
        return replace(self.spec, text=text, label=label[0] if label else self.spec.label)

    def summary(self) -> str:
        return f"spans, {self.spec.label} in {self.spec.text}" if self.spec.label else f"spans in {self.spec.text}"

    def dialect(self, source: Source, need_labels: bool) -> JsonDialect:
        refuse_brat(source)
        if need_labels and self.model and not self.spec.tokeniser:
            _check_labels_suit_spans(self._conventions.scheme, self.model.labels)
        dialect = super().dialect(source, need_labels)
        if dialect.layout == LINES and not "".join(source.head()).lstrip().startswith("{") and not source.is_empty():
            remedy = "" if need_labels else "; for a text on each line, give --format text --spans"
            raise UserError(f"{source.name}: expected texts as objects of JSON{remedy}")
        return dialect

    def survey(self, blocks: Iterable[Block[JsonDialect]]) -> Crossings:
        texts = (each for block in blocks for each in self._annotated_texts(block))
        return crossings_in((text, tokens, spans) for _, text, tokens, spans, _ in texts if spans)

    def completed_spec(self, surveys: Iterable[Crossings]) -> SpansSpec:
        return replace(self.spec, undivided=kinds_to_omit(surveys))

    def parse(self, block: Block[JsonDialect], builder: Builder) -> None:
        self._add_for_training(block, builder)

    def prepare(self, blocks: Iterable[Block[JsonDialect]], training: bool = True) -> Shard:
        if not training:
            (block,) = blocks
            return self.shard_of_documents(self.documents(block), list(block.starts))
        builder, counts = new_builder(self.spec, training), SpanCounts()
        for block in blocks:
            counts += self._add_for_training(block, builder)
            builder.locate(block.place_at)
        return replace(finished_shard(builder), span_counts=counts)

    def records(self, block: Block[JsonDialect]) -> list[bytes]:
        """Each as an object of JSON."""
        return [bytes(block.text[start:end]) for start, end in zip(block.starts, block.ends, strict=True)]

    def words(self, block: Block[JsonDialect]) -> list[str]:
        return [word for document in self.documents(block) for word in document.words]

    def document_of_text(self, text: str) -> Document:
        return document_of(text, self._tokenise(text), [], UNKNOWN, self._conventions)

    def shard_of_documents(self, documents: list[Document], positions: list[int] | None = None) -> Shard:
        """For prediction. `positions` are those of their records in a block."""
        builder = new_builder(self.spec, training=False)
        self._add(builder, documents, positions or [0] * len(documents))
        return replace(finished_shard(builder), documents=documents)

    def documents(self, block: Block[JsonDialect]) -> list[Document]:
        """For prediction: one for each record. Unless its spans are to be held, they do not change its tokens."""
        documents = []
        for _, text, tokens, spans, is_whole in self._annotated_texts(block):
            if self.holds_labels:
                documents.append(fitted_document(text, tokens, spans or [], UNKNOWN, self._conventions))
            elif spans is None or not is_whole:
                documents.append(document_of(text, tokens, [], UNKNOWN, self._conventions))
            else:
                documents.append(document_of(text, tokens, spans, OUTSIDE, self._conventions))
        return documents

    def _add_for_training(self, block: Block[JsonDialect], builder: Builder) -> SpanCounts:
        documents, positions, counts = [], [], SpanCounts()
        for position, text, tokens, spans, is_whole in self._annotated_texts(block):
            if spans is None:
                counts += SpanCounts(texts_left_out=1)
                continue
            document = fitted_document(text, tokens, spans, OUTSIDE if is_whole else UNKNOWN, self._conventions)
            counts += counts_of(document, tokens, spans, self._conventions.undivided)
            documents.append(document)
            positions.append(position)
        try:
            self._add(builder, documents, positions)
        except BadRecord as bad:
            raise block.error(bad.offset, str(bad)) from None
        return counts

    def _add(self, builder: Builder, documents: list[Document], positions: list[int]) -> None:
        sentences = [words for each in documents for words in each.by_sentence(each.words)]
        labels = [labels for each in documents for labels in each.by_sentence(each.labels)]
        places = [at for each, at in zip(documents, positions, strict=True) for _ in each.sentence_starts]
        self.token_features.add(builder, sentences, labels, places)

    def _annotated_texts(self, block: Block[JsonDialect]) -> Iterator[tuple[int, str, Tokens, list[Span] | None, bool]]:
        """Each record's offset, text, tokens and spans, and whether those are all that it has."""
        self.check_text(block)
        for position, record in objects_in(block):
            text = None
            try:
                text = exports.text_of(record, self.spec.text)
                tokens = self._tokenise(text).cut_at(exports.token_edges(record, text))
                annotation = exports.annotation_of(record, self.spec.label) if block.dialect.labelled else None
                spans = annotation and in_code_points(text, tokens, annotation.marks, block.dialect.offsets)
            except ValueError as error:  # a whole array may be one line, so the text shows which record it is
                is_line_enough = text is None or block.dialect.layout == LINES
                raise block.error(
                    position, f"{'' if is_line_enough else f'in {exports.shown(text)}: '}{error}"
                ) from None
            yield position, text, tokens, spans, bool(annotation and annotation.is_whole)


class TextsReader(SpansReader):
    """A text on each line, for prediction only. A blank line is a text too."""

    def dialect(self, source: Source, need_labels: bool) -> JsonDialect:
        return JsonDialect(layout=LINES, labelled=False, offsets=None)

    def blocks(self, source: Source, dialect: JsonDialect, block_bytes: int) -> Iterator[Block[JsonDialect]]:
        for block in super().blocks(source, dialect, block_bytes):
            lines = [found.span() for found in re.finditer(rb"(?m)^(?!\Z).*", block.text)]
            starts, ends = (array_of("I", list(each)) for each in zip(*lines, strict=True))
            yield replace(block, starts=starts, ends=ends, lines=array_of("I", list(range(len(lines)))))

    def documents(self, block: Block[JsonDialect]) -> list[Document]:
        self.check_text(block)
        return [self.document_of_text(line.decode()) for line in super().records(block)]

    def records(self, block: Block[JsonDialect]) -> list[bytes]:
        return [json.dumps({"text": line.decode()}, ensure_ascii=False).encode() for line in super().records(block)]


def spec_for_spans(spec: InputSpec, labels: list[str]) -> SpansSpec:
    """How any tagger of chunks reads texts."""
    if isinstance(spec, SpansSpec):
        return spec
    if not isinstance(spec, TemplateSpec):
        raise UserError(f"spans need a tagger that makes its own features of words, and the model reads {spec.format}")
    if spec.template_columns > 1:
        raise UserError(f"a text gives only words, and the model needs {spec.template_columns} columns")
    if not are_chunk_labels(labels):
        raise UserError(f"spans need labels such as B-PER and I-PER, and the model's are {listing(labels)}")
    shared = {name: getattr(spec, name) for name in TemplateSpec._fields}
    return replace(
        SpansSpec(**shared, text="text", undivided=[]), format="spans", names=None, seen=None, label_names=None
    )


def _check_labels_suit_spans(scheme: str, labels: list[str]) -> None:
    """Spans become labels, which a tagger that learned from tokens may not have."""
    if scheme not in ROLES or not all(re.match("O$|[BIES]-", label) for label in labels):
        raise UserError("to score or hold spans, the model needs labels such as O, B-PER and I-PER, in IOB2 or BIOES")


def _key_names(columns: str) -> list[str]:
    if len(names := column_names(columns)) > 2:
        raise UserError("COLUMNS (--columns) names the key of the text, and then perhaps that of the spans")
    return names


def _with_keys(spec: SpansSpec, description: Description, records: list[JsonObject]) -> SpansSpec:
    """With those that COLUMNS and LABEL name."""

    def among(holders: Iterable[dict[str, Any]], name: str, setting: str) -> str:
        return spelling_in(sorted({key for holder in holders for key in holder if is_text(key)}), name, setting)

    text, *label = _key_names(description.columns) if description.columns else [None]
    if text:
        spec = replace(spec, text=among(map(exports.texts_of, records), text, "columns"))
    if name := description.label or next(iter(label), None):
        spec = replace(spec, label=among(records, name, "label"))
    return spec
