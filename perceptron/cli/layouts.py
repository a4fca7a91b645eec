"""The ways in which predict-mp prints predictions."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from perceptron.core.errors import one_field
from perceptron.data.kernels.records import splice
from perceptron.data.shard import Shard
from perceptron.learning.predictor import Labeller, ModelPredictor, Regressor, Transformer
from perceptron.learning.scoring import shard_to_predict

_PROBABILITY = "%.6g"


class Layout(ABC):
    header = b""
    copies = 1  # how many times it prints the input

    def __init__(self, predictor: ModelPredictor, with_confidence: bool) -> None:
        self.predictor = predictor
        self.with_confidence = with_confidence
        self.has_scores = with_confidence  # whether it holds a number for each example and label
        self._keeps_cells = False

    def keep(self, columns: list[str]) -> None:
        """Puts those cells of each row before its line."""
        self.predictor.reader.keep(columns)
        self._keeps_cells = True
        if self.header:
            self.header = "".join(f"{one_field(column)}\t" for column in columns).encode() + self.header

    def text_of(self, block: Any) -> bytes | memoryview:
        text = self._text(block, shard_to_predict(self.predictor, block))
        if not self._keeps_cells:
            return text
        rows = zip(self.predictor.reader.kept_cells(block), bytes(text).splitlines(keepends=True), strict=True)
        return b"".join(chain.from_iterable(rows))

    @abstractmethod
    def _text(self, block: Any, shard: Shard) -> bytes | memoryview: ...

    def after_file(self, last_two_bytes: bytes, is_last_file: bool) -> bytes:
        """What must follow the output for one input file."""
        return b""

    def _confidences(self, shard: Shard, labels: NDArray[np.uint32]) -> list[str]:
        assert isinstance(self.predictor, Labeller)
        probabilities = self.predictor.probabilities(shard)[np.arange(len(labels)), labels]
        return [_PROBABILITY % probability for probability in probabilities.tolist()]


class TaggedText(Layout):
    """The input itself, with each token's label put in."""

    predictor: Labeller

    def _text(self, block: Any, shard: Shard) -> memoryview:
        labels = self.predictor.predict(shard, with_scores=False).labels
        words = [label.encode() for label in self.predictor.labels]
        if not self.with_confidence:
            return splice(block.text, shard.spans, labels, words)
        # Each token gets a second span, at the end of its line. In CoNLL-U, its label is not there.
        spans = np.asarray(shard.spans).reshape(-1, 3)
        is_appended = spans[:, 2] > 0
        line_ends = np.append(np.flatnonzero(np.asarray(block.text) == ord("\n")), len(block.text))
        ends = np.where(is_appended, spans[:, 1], line_ends[np.searchsorted(line_ends, spans[:, 1])])
        both = np.column_stack([spans, ends, ends, np.where(is_appended, spans[:, 2], ord("\t"))])
        chosen = np.column_stack([labels, len(words) + np.arange(len(labels))])
        words += map(str.encode, self._confidences(shard, labels))
        return splice(block.text, both.astype(np.uint32).ravel(), chosen.astype(np.uint32).ravel(), words)

    def after_file(self, last_two_bytes: bytes, is_last_file: bool) -> bytes:
        line_end = b"" if last_two_bytes.endswith(b"\n") else b"\n"
        needs_blank_line = last_two_bytes != b"\n\n" and not is_last_file  # or two sentences would become one
        return line_end + b"\n" if needs_blank_line else line_end


class TaggedJson(Layout):
    """Each line of the input, with more lists in its object."""

    predictor: Labeller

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
    """Each with its tokens, of which it may have none."""
    bounds = np.searchsorted(np.asarray(shard.spans)[::3], [*block.starts, len(block.text)]).tolist()
    for start, end, (first, last) in zip(block.starts, block.ends, pairwise(bounds), strict=True):
        yield bytes(block.text[start:end]), slice(first, last)


def _with_members(line: bytes, members: str) -> bytes:
    return line.rstrip().removesuffix(b"}") + members.encode() + b"}\n"


class _Paths(Layout):
    predictor: Labeller

    def __init__(self, predictor: Labeller, most: int) -> None:
        super().__init__(predictor, with_confidence=False)
        self.most = most
        self.copies = most

    def _paths(self, shard: Shard) -> Iterator[tuple[list[float], NDArray[np.uint32]]]:
        return self.predictor.best_paths(shard, self.most).by_sentence(shard.bounds or [])


class TextPaths(_Paths):
    """Each sentence several times, under a comment that gives the rank and the probability of its labels."""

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


class LabelLines(Layout):
    predictor: Labeller

    def _text(self, block: Any, shard: Shard) -> bytes:
        labels = self.predictor.predict(shard, with_scores=False).labels
        ending = "\t" if self.with_confidence else "\n"
        lines = np.array([one_field(label) + ending for label in self.predictor.labels], object)[labels]
        if self.with_confidence:
            lines += np.array([confidence + "\n" for confidence in self._confidences(shard, labels)], object)
        return "".join(lines).encode()


class NumberLines(Layout):
    predictor: Regressor

    def _text(self, block: Any, shard: Shard) -> bytes:
        return "".join(map("{:.7g}\n".format, self.predictor.predict(shard).tolist())).encode()


class ScoreTable(Layout):
    """A column for each label's score, after one for the prediction if the model makes one."""

    def __init__(self, predictor: ModelPredictor, with_confidence: bool) -> None:
        super().__init__(predictor, with_confidence)
        self.has_scores = True
        self._labels = [one_field(label) for label in predictor.labels]
        first_columns = ["prediction", "confidence"][: isinstance(predictor, Labeller) + with_confidence]
        self.header = ("\t".join(first_columns + self._labels) + "\n").encode()

    def _text(self, block: Any, shard: Shard) -> bytes:
        pattern = "\t".join(["%.8g"] * len(self._labels)) + "\n"
        if isinstance(self.predictor, Labeller):
            labels, scores = self.predictor.predict(shard, with_scores=True)
            assert scores is not None
            starts = [self._labels[label] for label in labels.tolist()]
            if self.with_confidence:
                starts = list(map("\t".join, zip(starts, self._confidences(shard, labels), strict=True)))
            pattern = "%s\t" + pattern
            lines = [pattern % (start, *row) for start, row in zip(starts, scores.tolist(), strict=True)]
        else:
            assert isinstance(self.predictor, Transformer)
            lines = [pattern % tuple(row) for row in self.predictor.transform(shard).tolist()]
        if shard.bounds is not None:
            for sentence_end in shard.bounds[1:]:
                lines[sentence_end - 1] += "\n"
        return "".join(lines).encode()
