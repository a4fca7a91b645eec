"""The ways in which `predict-mp` prints labels."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from perceptron.core.errors import one_field
from perceptron.data.formats.reader import TextReader
from perceptron.data.formats.tokens.conllu import GLOBAL_COLUMNS
from perceptron.data.kernels.records import splice
from perceptron.data.shard import Shard
from perceptron.prediction.explanations import as_fields
from perceptron.prediction.labels import GivesLabels
from perceptron.prediction.printer import Printer

_PROBABILITY = "%.6g"


class _LabelPrinter(Printer):
    def __init__(self, predictor: GivesLabels, with_confidence: bool, headings: Sequence[str] = ()) -> None:
        super().__init__(predictor.reader, predictor.shard_of, list(headings))
        self.predictor = predictor
        self.has_scores = self.with_confidence = with_confidence

    def _confidences(self, shard: Shard, labels: NDArray[np.uint32]) -> list[str]:
        probabilities = self.predictor.probabilities(shard)[np.arange(len(labels)), labels]
        return [_PROBABILITY % probability for probability in probabilities.tolist()]


class TaggedText(_LabelPrinter):
    """The input itself, with each token's label put in."""

    answer_pattern = None

    def _text(self, block: Any, shard: Shard) -> bytes | memoryview:
        labels = self.predictor.predict(shard, with_scores=False).labels
        words = [label.encode() for label in self.predictor.labels]
        text = splice(block.text, shard.spans, labels, words)
        if not self.with_confidence:
            return text
        starts, _, separators = np.asarray(shard.spans).reshape(-1, 3).T
        line_ends = np.flatnonzero(np.asarray(block.text) == ord("\n"))
        token_lines = np.asarray(np.searchsorted(line_ends, starts)).tolist()
        lines, confidences = str(text, "utf-8").split("\n"), self._confidences(shard, labels)
        for line, separator, confidence in zip(token_lines, separators.tolist(), confidences, strict=True):
            if separator:
                lines[line] = lines[line].rstrip(" \t") + chr(separator) + confidence
            else:
                lines[line] = _with_confidence_in_misc(lines[line], block.dialect.names, confidence)
        if self.predictor.model.input.format == "conllu" and "misc" not in block.dialect.names:
            lines = [f"{line.rstrip()} MISC" if GLOBAL_COLUMNS.fullmatch(line) else line for line in lines]
        return "\n".join(lines).encode()

    def after_file(self, last_two_bytes: bytes, is_last_file: bool) -> bytes:
        line_end = b"" if last_two_bytes.endswith(b"\n") else b"\n"
        needs_blank_line = last_two_bytes != b"\n\n" and not is_last_file  # or two sentences would become one
        return line_end + b"\n" if needs_blank_line else line_end


def _with_confidence_in_misc(line: str, columns: list[str], confidence: str) -> str:
    """A word's line of CoNLL-U. It loses any earlier confidence, and gains the column if the file lacks it."""
    cells = dict(zip(columns, line.strip(" \t").split("\t"), strict=False))
    others = [item for item in cells.get("misc", "").split("|") if not re.fullmatch("_?|Confidence=.*", item)]
    return "\t".join((cells | {"misc": "|".join([*others, f"Confidence={confidence}"])}).values())


class TaggedJson(_LabelPrinter):
    """Each line of the input, with more lists in its object."""

    def _text(self, block: Any, shard: Shard) -> bytes:
        names = np.array([json.dumps(label, ensure_ascii=False) for label in self.predictor.labels], object)
        labels = self.predictor.predict(shard, with_scores=False).labels
        lists = {"predicted": names[labels].tolist()}
        if self.with_confidence:
            lists["confidence"] = self._confidences(shard, labels)
        return b"".join(
            _with_members(line, "".join(f', "{key}": [{", ".join(items[tokens])}]' for key, items in lists.items()))
            for line, tokens in _json_lines(block, shard)
        )


def _json_lines(block: Any, shard: Shard) -> Iterator[tuple[bytes, slice]]:
    """Gives each line with its tokens, of which it may have none."""
    bounds = np.searchsorted(np.asarray(shard.spans)[::3], [*block.starts, len(block.text)]).tolist()
    for start, end, (first, last) in zip(block.starts, block.ends, pairwise(bounds), strict=True):
        yield bytes(block.text[start:end]), slice(first, last)


def _with_members(line: bytes, members: str) -> bytes:
    if b'"predicted"' in line:  # earlier output, whose keys must not come twice
        added = json.loads(f"{{{members.removeprefix(',')}}}")
        kept = {key: value for key, value in json.loads(line, strict=False).items() if key not in added}
        line = json.dumps(kept, ensure_ascii=False).encode(errors="backslashreplace")
    return line.rstrip().removesuffix(b"}") + members.encode() + b"}\n"


class _Paths(_LabelPrinter):
    def __init__(self, predictor: GivesLabels, most: int) -> None:
        super().__init__(predictor, with_confidence=False)
        self.most = most
        self.copies = most

    def _paths(self, shard: Shard) -> Iterator[tuple[list[float], NDArray[np.uint32]]]:
        return self.predictor.best_paths(shard, self.most).by_sentence(shard.bounds or [])


class TextPaths(_Paths):
    """Each sentence several times, under a comment that gives the rank and the probability of its labels."""

    answer_pattern = rb"(?ms)^# rank = 1,.*?(?=^# rank = 1,|\Z)"

    def _text(self, block: Any, shard: Shard) -> bytes:
        paths, words = self._paths(shard), [label.encode() for label in self.predictor.labels]
        text, spans, parts = bytes(block.text), np.asarray(shard.spans).reshape(-1, 3), []
        end = 0
        for (first, last), (probabilities, labels) in zip(pairwise(shard.bounds or []), paths, strict=True):
            record = np.searchsorted(block.starts, spans[first, 0], "right") - 1
            start = max(end, block.starts[record])  # CoNLL-U may have several sentences in a record
            is_last_of_record = last == len(spans) or spans[last, 0] > block.ends[record]
            end = block.ends[record] if is_last_of_record else text.index(b"\n", spans[last - 1, 1]) + 1
            own_spans = (spans[first:last] - np.array([start, start, 0], np.uint32)).ravel()
            for rank, (probability, path) in enumerate(zip(probabilities, labels, strict=True), 1):
                parts.append(f"# rank = {rank}, probability = {_PROBABILITY % probability}\n".encode())
                parts += bytes(splice(text[start:end], own_spans, path, words)).rstrip(b"\n"), b"\n\n"
        return b"".join(parts)


class JsonPaths(_Paths):
    def _text(self, block: Any, shard: Shard) -> bytes:
        paths, names, lines = self._paths(shard), np.array(self.predictor.labels, object), []
        for line, tokens in _json_lines(block, shard):
            probabilities, labels = next(paths) if tokens.start < tokens.stop else ([1.0], np.zeros((1, 0), np.uint32))
            best = [
                {"labels": path, "probability": float(_PROBABILITY % probability)}
                for path, probability in zip(names[labels].tolist(), probabilities, strict=True)
            ]
            lines.append(_with_members(line, f', "nbest": {json.dumps(best, ensure_ascii=False)}'))
        return b"".join(lines)


class LabelLines(_LabelPrinter):
    def _text(self, block: Any, shard: Shard) -> bytes:
        labels = self.predictor.predict(shard, with_scores=False).labels
        ending = "\t" if self.with_confidence else "\n"
        lines = np.array([one_field(label) + ending for label in self.predictor.labels], object)[labels]
        if self.with_confidence:
            lines += np.array([confidence + "\n" for confidence in self._confidences(shard, labels)], object)
        return "".join(lines).encode()


class _Table(_LabelPrinter):
    """A line for each example, and a blank one after each sentence."""

    def __init__(self, predictor: GivesLabels, with_confidence: bool, headings: Sequence[str] = ()) -> None:
        super().__init__(predictor, with_confidence, headings)
        self.has_scores = True
        self._labels = [one_field(label) for label in predictor.labels]
        if predictor.model.input.has_sequences:
            self.answer_pattern = rb"(?:[^\n]+\n)*\n"

    def _predictions(self, shard: Shard, labels: NDArray[np.uint32]) -> list[str]:
        names = [self._labels[label] for label in labels.tolist()]
        if not self.with_confidence:
            return names
        return list(map("\t".join, zip(names, self._confidences(shard, labels), strict=True)))

    def _joined(self, lines: list[str], block: Any, shard: Shard) -> bytes:
        if self.predictor.model.input.format == "jsonl":  # whose records may have no tokens
            return "".join("".join(lines[tokens]) + "\n" for _, tokens in _json_lines(block, shard)).encode()
        if shard.bounds is not None:
            for sentence_end in shard.bounds[1:]:
                lines[sentence_end - 1] += "\n"
        return "".join(lines).encode()


class ScoreTable(_Table):
    """A column for the prediction, and one for each label's score."""

    def __init__(self, predictor: GivesLabels, with_confidence: bool) -> None:
        super().__init__(
            predictor, with_confidence, ["prediction", *["confidence"] * with_confidence, *predictor.labels]
        )

    def _text(self, block: Any, shard: Shard) -> bytes:
        labels, scores = self.predictor.predict(shard, with_scores=True)
        assert scores is not None
        pattern = "%s" + "\t%.8g" * len(self._labels) + "\n"
        rows = zip(self._predictions(shard, labels), scores.tolist(), strict=True)
        return self._joined([pattern % (start, *row) for start, row in rows], block, shard)


class ExplainedLabels(_Table):
    """A token's word, the prediction, its score, and the shares of that."""

    def __init__(self, predictor: GivesLabels, with_confidence: bool, top: int) -> None:
        super().__init__(predictor, with_confidence)
        self.top = top

    def _text(self, block: Any, shard: Shard) -> bytes:
        labels, reader = self.predictor.answers(shard), self.predictor.reader
        explanations = self.predictor.explanations(shard, labels, self.top)
        columns = [self._predictions(shard, labels), list(map(as_fields, explanations))]
        if shard.bounds is not None and isinstance(reader, TextReader):
            columns.insert(0, list(map(one_field, reader.words(block))))
        return self._joined(["\t".join(fields) + "\n" for fields in zip(*columns, strict=True)], block, shard)


class Spans(_LabelPrinter):
    """Each record of the input, or else each text as an object, with its entities."""

    def __init__(self, predictor: GivesLabels, explained: int | None) -> None:
        super().__init__(predictor, with_confidence=False)
        self.explained = explained

    def _text(self, block: Any, shard: Shard) -> bytes:
        from perceptron.data.formats.spans.reader import SpansReader

        assert isinstance(reader := self.predictor.reader, SpansReader)
        lines = []
        for record, spans in zip(reader.records(block), self.predictor.spans(shard, self.explained), strict=True):
            for span in spans:
                span["confidence"] = float(_PROBABILITY % span["confidence"])
            lines.append(_with_members(record, f', "predicted": {json.dumps(spans, ensure_ascii=False)}'))
        return b"".join(lines)
