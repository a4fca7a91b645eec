"""Finding entities in raw texts."""

from collections.abc import Iterable, Iterator
from typing import Any

from perceptron.data.formats.spans.reader import SpansReader, spec_for_spans
from perceptron.data.specs import is_text
from perceptron.prediction.labels import GivesLabels
from perceptron.prediction.predictor import ModelPredictor

_CHARACTERS_AT_ONCE = 1 << 18


class TextTagger:
    def __init__(self, tagger: ModelPredictor) -> None:
        model = tagger.model
        self._reader = SpansReader(spec_for_spans(model.input, model.labels), model)
        assert isinstance(tagger, GivesLabels)
        self._tagger = tagger

    def spans(self, texts: Iterable[str], explained: int | None) -> list[list[dict[str, Any]]]:
        if isinstance(texts, str | bytes):
            raise ValueError("texts must be a list of strings; for a single one, give [text]")
        reader = self._reader
        shards = (reader.shard_of_documents(list(map(reader.document_of_text, part))) for part in _parts(texts))
        return [spans for shard in shards for spans in self._tagger.spans(shard, explained)]


def _parts(texts: Iterable[str]) -> Iterator[list[str]]:
    part, size = [], 0
    for number, text in enumerate(texts):
        if not isinstance(text, str):
            raise ValueError(f"text {number} must be a string, and is {text!r:.60}")
        if not is_text(text):
            raise ValueError(f"text {number} has half of a surrogate pair, which is no character")
        part.append(str(text))
        if (size := size + len(text)) >= _CHARACTERS_AT_ONCE:
            yield part
            part, size = [], 0
    if part:
        yield part
