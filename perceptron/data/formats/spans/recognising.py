"""Telling texts with spans from the formats that look like them."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from perceptron.core.errors import UserError
from perceptron.data.formats.json_records import first_records
from perceptron.data.formats.spans.exports import may_have_spans, span_keys

if TYPE_CHECKING:
    from perceptron.data.io.sources import Source

BRAT_SUFFIX = ".ann"
_BRAT_SPAN = re.compile(r"T\d+\t\S+ \d+ \d+[;\t]")


def format_of_json(source: Source) -> str:
    """Sentences with lists of tokens and labels, or texts with spans."""
    records = [record for _, record in first_records(source)]
    lengths = [len(each) for each in records[0].values() if isinstance(each, list) and each and _is_cell(each[0])]
    has_columns = len(set(lengths)) < len(lengths) and max(lengths) > 1
    if any(map(span_keys, records)):
        return "jsonl" if has_columns and not {"tokens", "words"}.isdisjoint(records[0]) else "spans"
    return "spans" if len(lengths) < 2 and may_have_spans(records[0]) else "jsonl"


def _is_cell(item: object) -> bool:
    return not isinstance(item, list | dict)


def refuse_brat(source: Source) -> None:
    if source.suffix == BRAT_SUFFIX or (not source.binary_format and _BRAT_SPAN.match(source.head()[0])):
        raise UserError(
            f"{source.name}: is in brat's standoff format, which is not read; write each text and its spans as a line "
            'of JSON, such as {"text": "Mira left", "label": [[0, 4, "PER"]]}'
        )
