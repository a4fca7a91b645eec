"""Prints a model's predictions: a new last column for sequences, and a line for each row."""

import json
from abc import ABC, abstractmethod
from itertools import pairwise
from typing import Any

import numpy as np

from perceptron.cli.arguments import ToolParser, sources_of
from perceptron.cli.models import PREDICTION_OPTIONS, model_to_predict_with
from perceptron.core.errors import one_field, warn
from perceptron.core.files import NewFile, check_output
from perceptron.core.threads import map_in_order
from perceptron.data.formats.sources import Source
from perceptron.data.kernels.records import splice
from perceptron.data.shard import Shard
from perceptron.learning.predictor import Labeller, Predictor, Transformer
from perceptron.learning.scoring import blocks_to_predict, shard_to_predict


def main(words: list[str]) -> None:
    parser = ToolParser("predict-mp", __doc__, "--model chunker.mp --input test.txt > tagged.txt")
    parser.add_argument("--model", required=True, help="the model")
    parser.add_input()
    parser.add_argument("--output", default="-", help="where to write (default: standard output)")
    parser.add_argument("--scores", action="store_true", help="a table with each label's score or probability")
    parser.add_options(PREDICTION_OPTIONS, defaults=False)
    arguments = parser.parse(words)
    sources, model = sources_of(arguments), model_to_predict_with(arguments)
    check_output(arguments.output, [arguments.model, *(source.path for source in sources)])
    predictor = model.predictor()
    _write(_layout_for(predictor, arguments.scores), sources, arguments.output)
    for warning in predictor.reader.warnings():
        warn(warning)


class _Layout(ABC):
    """A way to print predictions."""

    header = b""
    has_scores = False

    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor

    def text_of(self, block: Any) -> bytes | memoryview:
        return self._text(block, shard_to_predict(self.predictor, block))

    @abstractmethod
    def _text(self, block: Any, shard: Shard) -> bytes | memoryview: ...

    def after_file(self, last_two_bytes: bytes, is_last_file: bool) -> bytes:
        """What must follow the output for one input file."""
        return b""


class _TaggedText(_Layout):
    """The input itself, with each token's label put in."""

    predictor: Labeller

    def _text(self, block: Any, shard: Shard) -> memoryview:
        labels = self.predictor.predict(shard, with_scores=False).labels
        return splice(block.text, shard.spans, labels, [label.encode() for label in self.predictor.labels])

    def after_file(self, last_two_bytes: bytes, is_last_file: bool) -> bytes:
        line_end = b"" if last_two_bytes.endswith(b"\n") else b"\n"
        needs_blank_line = last_two_bytes != b"\n\n" and not is_last_file  # or two sentences would become one
        return line_end + b"\n" if needs_blank_line else line_end


class _TaggedJson(_Layout):
    """Each line of the input, with one more list in its object."""

    predictor: Labeller

    def _text(self, block: Any, shard: Shard) -> bytes:
        names = np.array([json.dumps(label, ensure_ascii=False) for label in self.predictor.labels], object)
        labels = names[self.predictor.predict(shard, with_scores=False).labels].tolist()
        assert shard.spans is not None
        bounds = np.searchsorted(np.asarray(shard.spans)[::3], [*block.starts, len(block.text)]).tolist()
        return b"".join(
            bytes(block.text[start:end]).rstrip()[:-1]
            + f', "predicted": [{", ".join(labels[first:last])}]}}\n'.encode()
            for start, end, (first, last) in zip(block.starts, block.ends, pairwise(bounds), strict=True)
        )


class _LabelLines(_Layout):
    predictor: Labeller

    def _text(self, block: Any, shard: Shard) -> bytes:
        lines = np.array([one_field(label) + "\n" for label in self.predictor.labels], object)
        return "".join(lines[self.predictor.predict(shard, with_scores=False).labels]).encode()


class _ScoreTable(_Layout):
    """A column for each label's score, after one for the prediction if the model makes one."""

    has_scores = True

    def __init__(self, predictor: Predictor) -> None:
        super().__init__(predictor)
        self._labels = [one_field(label) for label in predictor.labels]
        columns = ["prediction", *self._labels] if isinstance(predictor, Labeller) else self._labels
        self.header = ("\t".join(columns) + "\n").encode()

    def _text(self, block: Any, shard: Shard) -> bytes:
        pattern = "\t".join(["%.8g"] * len(self._labels)) + "\n"
        if isinstance(self.predictor, Labeller):
            labels, scores = self.predictor.predict(shard, with_scores=True)
            assert scores is not None
            pattern = "%s\t" + pattern
            rows = zip(labels.tolist(), scores.tolist(), strict=True)
            lines = [pattern % (self._labels[label], *row) for label, row in rows]
        else:
            assert isinstance(self.predictor, Transformer)
            lines = [pattern % tuple(row) for row in self.predictor.transform(shard).tolist()]
        if shard.bounds is not None:
            for sentence_end in shard.bounds[1:]:
                lines[sentence_end - 1] += "\n"
        return "".join(lines).encode()


def _layout_for(predictor: Predictor, with_scores: bool) -> _Layout:
    if with_scores or not isinstance(predictor, Labeller):
        return _ScoreTable(predictor)
    if predictor.model.input.format == "jsonl":
        return _TaggedJson(predictor)
    return _TaggedText(predictor) if predictor.model.input.has_sequences else _LabelLines(predictor)


def _write(layout: _Layout, sources: list[Source], path: str) -> None:
    with NewFile(path) as file:
        header = layout.header  # it waits for the first block, so that input which is refused prints nothing
        for source in sources:
            last_two_bytes = b"\n\n"
            blocks = blocks_to_predict(layout.predictor, source, layout.has_scores, need_labels=False)
            for text in map_in_order(layout.text_of, blocks):
                file.write(header)
                file.write(text)
                header = b""
                last_two_bytes = (last_two_bytes + bytes(text[-2:]))[-2:]
            file.write(layout.after_file(last_two_bytes, is_last_file=source is sources[-1]))
        file.write(header)
