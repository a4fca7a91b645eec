"""Parquet with lists, as Hugging Face keeps sentences. Its rows become lines of JSON, with named labels."""

import json
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from perceptron.core.errors import UserError
from perceptron.data.formats.tables.parquet import opened
from perceptron.data.io.sources import Source

_ROWS_AT_ONCE = 256


def has_lists(source: Source) -> bool:
    with opened(source) as file:
        return any("list<" in str(field.type) for field in file.schema_arrow)


def label_names(source: Source) -> dict[str, list[str]]:
    """By column, the names that Hugging Face's metadata gives to the numbers in a list, or to those of spans."""
    with opened(source) as file:
        metadata = (file.schema_arrow.metadata or {}).get(b"huggingface")
    try:
        features = json.loads(metadata)["info"]["features"].items() if metadata else []
        items = {name: _label_feature(each) for name, each in features}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise UserError(f"{source.name}: its metadata from Hugging Face is damaged") from None
    names: dict[str, Any] = {column: item.get("names") for column, item in items.items() if isinstance(item, dict)}
    return {column: each for column, each in names.items() if _are_names(each)}


def _label_feature(column: Any) -> Any:
    """A list is described as [item] or as {"feature": item}. Spans may also be a list for each of their fields."""
    item = column[0] if isinstance(column, list) else column.get("feature")
    label = item.get("label") if isinstance(item, dict) else column.get("label") if item is None else None
    return (_label_feature(label) or label) if isinstance(label, dict | list) else item


def _are_names(names: Any) -> bool:
    """Hugging Face calls classes 0, 1 and so on if it is only told how many there are."""
    return isinstance(names, list) and all(isinstance(name, str) for name in names) and not "".join(names).isdecimal()


def json_lines(source: Source, chunk_bytes: int) -> Iterator[bytes]:
    """Columns of bytes, such as images, are left out."""
    names, row_number, chunk = label_names(source), 0, bytearray()
    with opened(source) as file:
        columns = [field.name for field in file.schema_arrow if "binary" not in str(field.type)]
        for batch in file.iter_batches(_ROWS_AT_ONCE, columns=columns, use_threads=False):
            for row in _rows_of(batch, source):
                row_number += 1
                row = {column: _with_spans_listed(value) for column, value in row.items()}
                for column in names.keys() & row.keys():
                    row[column] = _named(row[column], names[column], f"{source.name}:{row_number}: {column}")
                chunk += json.dumps(row, ensure_ascii=False, default=str).encode(errors="surrogatepass") + b"\n"
                if len(chunk) >= chunk_bytes:
                    yield bytes(chunk)
                    chunk.clear()
    yield bytes(chunk)


def _rows_of(batch: Any, source: Source) -> list[dict[str, Any]]:
    try:
        return batch.to_pylist()
    except (ValueError, OverflowError) as error:  # such as a date out of Python's range
        raise UserError(f"{source.name}: cannot be read as Parquet ({error})") from None


def _with_spans_listed(value: Any) -> Any:
    """Hugging Face may keep spans as a list of starts, one of ends and one of labels."""
    if not (isinstance(value, dict) and "start" in value and all(isinstance(each, list) for each in value.values())):
        return value
    return [dict(zip(value, span, strict=True)) for span in zip_longest(*value.values())]


def _named(numbers: Any, names: list[str], where: str) -> Any:
    """A negative number means no label."""
    if isinstance(numbers, list) and numbers and all(isinstance(span, dict) and "label" in span for span in numbers):
        labels = _named([span["label"] for span in numbers], names, where)
        return [span | {"label": label or ""} for span, label in zip(numbers, labels, strict=True)]
    if not isinstance(numbers, list) or not all(type(number) is int or number is None for number in numbers):
        return numbers
    if (largest := max(filter(None, numbers), default=-1)) >= len(names) or not names:
        raise UserError(f"{where} has the label {largest}, and the file's metadata names only {len(names)}")
    return [None if number is None or number < 0 else names[number] for number in numbers]
