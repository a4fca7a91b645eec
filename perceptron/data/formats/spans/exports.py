"""Where doccano, Prodigy and Label Studio put a text, its spans and the annotator's verdict. Faults are ValueErrors."""

from typing import Any, NamedTuple

from perceptron.core.errors import listing
from perceptron.data.documents import Span
from perceptron.data.formats.json_records import JsonObject
from perceptron.data.labels import as_number
from perceptron.data.specs import is_text

TEXT_KEYS = ("text", "data", "content")
_SPAN_KEYS = ("label", "labels", "entities", "ents", "spans", "annotations", "completions")
_NEVER_SPANS = ("tokens", "predicted", "predictions", "drafts")
_EXAMPLE = '[0, 4, "PER"] or {"start": 0, "end": 4, "label": "PER"}'
_SHOWN = 60  # characters of a value in a message


class Mark(NamedTuple):
    """A span as the file gives it, in whatever its offsets count. An empty label says that nothing is known there."""

    span: Span
    quote: str | None  # the text that the tool says it has


class Annotation(NamedTuple):
    marks: list[Mark]
    is_whole: bool  # whether all the rest is known to be outside any entity


def texts_of(record: JsonObject) -> dict[str, str]:
    """Its strings by key. Label Studio keeps them under `data`."""
    holder = record["data"] if isinstance(record.get("data"), dict) else record
    return {key: value for key, value in holder.items() if isinstance(value, str)}


def text_of(record: JsonObject, key: str) -> str:
    """The usual keys stand for each other."""
    texts = texts_of(record)
    found = next((each for each in (key, *TEXT_KEYS) if each in texts), None)
    if found is None:
        if key in record:
            raise ValueError(f"{key} must be a string, and is {shown(record[key])}")
        has = f"only {listing(list(texts))}; COLUMNS (--columns) names its key" if texts else "nor any other"
        raise ValueError(f"has no text named {key}, {has}")
    if not is_text(texts[found]):
        raise ValueError(f"{found} has half of a surrogate pair, which is no character")
    return texts[found]


def token_edges(record: JsonObject, text: str) -> set[int]:
    """Where Prodigy's tokens start and end. It often misplaces those that are only space."""
    given, edges = record.get("tokens"), set[int]()
    if not (isinstance(given, list) and given and isinstance(given[0], dict) and "start" in given[0]):
        return edges
    for token in given:
        start, end, word = map(token.get, ("start", "end", "text")) if isinstance(token, dict) else (None,) * 3
        if (isinstance(word, str) and word.isspace()) or (type(start) is int and start == end):  # or such as [SEP]
            continue
        if not (type(start) is int and type(end) is int and 0 <= start < end <= len(text)):
            raise ValueError(f"the token {shown(token)} is not within the text")
        edges.update((start, end))
    return edges


def annotated_fields(record: JsonObject) -> set[str]:
    """Label Studio's names for what its regions lie in, which are usually the keys of the texts."""
    names = (result.get("to_name") for result in _results_in(record.get("annotations")))
    return {name for name in names if isinstance(name, str)}


def span_keys(record: JsonObject) -> list[str]:
    """The keys under which it has some spans."""
    return [
        key for key, value in record.items() if key not in _NEVER_SPANS and any(map(_is_span, _items_in(value)[:1]))
    ]


def may_have_spans(record: JsonObject) -> bool:
    """Whether it has a text, and a place for spans that may be empty."""
    return bool(texts_of(record)) and (_is_submitted(record) or any(_is_list(record.get(key)) for key in _SPAN_KEYS))


def annotation_of(record: JsonObject, key: str | None) -> Annotation | None:
    """None for a text that is rejected, ignored or not annotated. `key` is that of the spans in the training data."""
    answer = record.get("answer", "accept")
    if answer in ("reject", "ignore"):
        return None
    keys = [key] if key and _is_list(record.get(key)) else span_keys(record)
    if len(keys) > 1:
        raise ValueError(f"has spans in {listing(keys)}; choose among them with LABEL (--label)")
    keys = keys or [each for each in _SPAN_KEYS if _is_list(record.get(each))][:1]
    if not keys:
        return Annotation([], is_whole=True) if _is_submitted(record) else None
    value = record[keys[0]]
    is_task = isinstance(record.get("data"), dict) and keys[0] in ("annotations", "completions")
    if is_task and _chosen_annotation(value) is None:
        return None
    regions = [result.get("value") for result in _results_in(value)]
    if any(isinstance(each, dict) and _has_labels(each) and "start" not in each for each in regions):
        raise ValueError("marks regions of an image or a video, not of a text")
    # Prodigy's binary questions are about one span, and say nothing of the rest.
    is_binary = record.get("_is_binary") is True or record.get("_view_id") == "ner"
    return Annotation(list(map(_mark, _items_in(value))), is_whole=not is_binary)


def _is_submitted(record: JsonObject) -> bool:
    """Prodigy, and Label Studio's JSON_MIN, leave out the spans where there are none."""
    return record.get("answer") in ("accept", "reject", "ignore") or bool(record.get("annotation_id"))


def _is_list(value: Any) -> bool:
    return isinstance(value.get("entities") if isinstance(value, dict) else value, list)


def _items_in(value: Any) -> list[Any]:
    if not _is_list(value):
        return []
    items = value["entities"] if isinstance(value, dict) else value  # doccano with relations
    if not (items and isinstance(items[0], dict) and "result" in items[0]):
        return items
    values = [result.get("value") for result in _results_in(items)]
    # The others are such things as relations, or the class of the whole text.
    return [each for each in values if isinstance(each, dict) and "start" in each and _has_labels(each)]


def _results_in(annotations: Any) -> list[JsonObject]:
    results = (_chosen_annotation(annotations) or {}).get("result") if isinstance(annotations, list) else None
    return [result for result in results if isinstance(result, dict)] if isinstance(results, list) else []


def _has_labels(value: JsonObject) -> bool:
    return any(key.endswith("labels") for key in value)


def _chosen_annotation(annotations: Any) -> JsonObject | None:
    """Of Label Studio's for one text: the last that is marked as the ground truth, or else the last."""
    made = [each for each in annotations if isinstance(each, dict)]
    kept = [each for each in made if not (each.get("was_cancelled") or each.get("skipped"))]
    best = [each for each in kept if each.get("ground_truth")] or kept
    return best[-1] if best else None


def _is_span(item: Any) -> bool:
    if isinstance(item, dict):
        return not {"start", "start_offset"}.isdisjoint(item) and ("label" in item or _has_labels(item))
    return (
        isinstance(item, list)
        and len(item) == 3
        and as_number(str(item[0])[:20]) is not None
        and isinstance(item[2], str)
    )


def _mark(item: Any) -> Mark:
    start = end = label = quote = None
    if isinstance(item, list) and len(item) == 3:
        start, end, label = item
    elif isinstance(item, dict):
        start, end = item.get("start", item.get("start_offset")), item.get("end", item.get("end_offset"))
        label, quote = item.get("label", item.get("labels")), item.get("text")
        if "token_start" in item:  # Prodigy goes by the offsets, and leaves a quote as it was when they are changed
            quote = None
        if isinstance(label, list):
            label = label[0] if label else ""
        if item.get("answer") in ("reject", "ignore"):
            label = ""
    start, end = (as_number(str(each)) if type(each) in (float, str) else each for each in (start, end))
    if type(start) is not int or type(end) is not int or type(label) not in (str, int) or not is_text(str(label)):
        raise ValueError(f"{shown(item)} is not a span, such as {_EXAMPLE}")
    return Mark(Span(start, end, " ".join(str(label).split())), quote if isinstance(quote, str) else None)


def shown(value: Any) -> str:
    """For a message."""
    return repr(value[:_SHOWN] + "..." if isinstance(value, str) and len(value) > _SHOWN else value)[: 2 * _SHOWN]
