"""What the two formats share whose records are objects of JSON."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from perceptron.data.formats import json_records
from perceptron.data.formats.tokens.reader import TemplateSpecT, TokenReader
from perceptron.data.io.blocks import Block
from perceptron.data.io.dialects import JsonDialect
from perceptron.data.kernels.records import Framing

if TYPE_CHECKING:
    from perceptron.data.io.sources import Source


class JsonReader(TokenReader[TemplateSpecT, JsonDialect]):
    def dialect(self, source: Source, need_labels: bool) -> JsonDialect:
        return json_records.dialect_of(source, need_labels)

    def framing(self, dialect: JsonDialect) -> Framing:
        return Framing()

    def can_be_cut(self, dialect: JsonDialect) -> bool:
        return dialect.layout == json_records.LINES

    def blocks(self, source: Source, dialect: JsonDialect, block_bytes: int) -> Iterator[Block[JsonDialect]]:
        return json_records.blocks_of(source, dialect, block_bytes)
