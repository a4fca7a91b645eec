"""Prints a model's predictions: a new last column for sequences, and a line for each row."""

import argparse
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from perceptron.cli import layouts
from perceptron.cli.arguments import ToolParser, is_netcdf, sources_of
from perceptron.cli.models import PREDICTION_OPTIONS, model_to_predict_with, with_plain_tokens
from perceptron.core.errors import UserError, warn
from perceptron.core.files import NewFile, check_output
from perceptron.core.options import optional, whole
from perceptron.core.threads import InOrder, map_in_order
from perceptron.data.formats import FORMAT_TO_PREDICT, PLAIN_TEXT, reader_for
from perceptron.data.formats.blocks import until_bad_record
from perceptron.data.formats.conllu import has_only_words
from perceptron.data.formats.header import parse_column_names
from perceptron.data.formats.pipes import LivePipe
from perceptron.data.formats.sources import Source
from perceptron.data.specs import ConlluSpec, TemplateSpec
from perceptron.learning.model import Model
from perceptron.learning.predictor import Labeller, ModelPredictor, Regressor
from perceptron.learning.scoring import blocks_to_predict

_NBEST = optional("nbest", whole(1, 1000), "this many best sequences of labels for each sentence, with probabilities")
_KEEP = optional("keep", parse_column_names, "a table's columns, or tag for vw, to print before each prediction")


def main(words: list[str]) -> None:
    parser = ToolParser("predict-mp", __doc__, "--model chunker.mp --input test.txt > tagged.txt")
    parser.add_argument("--model", required=True, help="the model")
    parser.add_input(FORMAT_TO_PREDICT)
    parser.add_output()
    parser.add_argument("--scores", action="store_true", help="a table with each label's score or probability")
    parser.add_argument("--confidence", action="store_true", help="after each prediction, its probability")
    parser.add_options([_NBEST, _KEEP])
    parser.add_options(PREDICTION_OPTIONS, defaults=False)
    arguments = parser.parse(words)
    sources, model = sources_of(arguments), model_to_predict_with(arguments)
    check_output(arguments.output, [arguments.model, *(source.path for source in sources)])
    for source in sources:
        if source.is_stream and not os.path.isfile(0 if source.path == "-" else source.path):
            source.live = LivePipe(reader_for(model.input).shows_dialect)
    predictor = _predictor_for(model, sources[0], arguments.format)
    if is_netcdf(arguments.output):
        if arguments.keep or arguments.confidence or arguments.nbest:
            raise UserError(f"{arguments.output}: --keep, --confidence and --nbest are not for netCDF")
        from perceptron.dense.netcdf_output import write_predictions

        write_predictions(predictor, sources, arguments.scores, arguments.output)
        return
    layout = _layout_for(predictor, arguments)
    if arguments.keep:
        layout.keep(arguments.keep)
    _write(layout, sources, arguments.output)
    for warning in predictor.reader.warnings():
        warn(warning)


def _predictor_for(model: Model, first: Source, format: str | None) -> ModelPredictor:
    spec = model.input
    if isinstance(spec, ConlluSpec) and not format and spec.template_columns == 1 and has_only_words(first):
        model = with_plain_tokens(model)
    predictor = model.predictor()
    if format == PLAIN_TEXT and isinstance(spec, TemplateSpec):
        if spec.template_columns > 1:
            raise UserError(f"--format text gives only words, and the model needs {spec.template_columns} columns")
        from perceptron.data.formats.plain_text import PlainTextReader

        predictor.reader = PlainTextReader(spec, model)  # type: ignore[assignment]
    return predictor


def _layout_for(predictor: ModelPredictor, arguments: argparse.Namespace) -> layouts.Layout:
    spec = predictor.model.input
    if arguments.nbest and (arguments.scores or arguments.confidence):
        raise UserError("--nbest gives the probabilities of whole sentences, so leave out --scores and --confidence")
    if not isinstance(predictor, Labeller) and (arguments.nbest or arguments.confidence):
        raise UserError(f"a {predictor.model.type} model predicts no labels, so it has no probabilities")
    if isinstance(predictor, Regressor):
        if arguments.scores:
            raise UserError("a regression predicts one number for each row, and has no labels for --scores")
        return layouts.NumberLines(predictor, with_confidence=False)
    if arguments.scores or not isinstance(predictor, Labeller):
        return layouts.ScoreTable(predictor, arguments.confidence)
    if spec.format == "jsonl":
        return (
            layouts.JsonPaths(predictor, arguments.nbest)
            if arguments.nbest
            else layouts.TaggedJson(predictor, arguments.confidence)
        )
    if arguments.nbest:
        return layouts.TextPaths(predictor, arguments.nbest)
    return (layouts.TaggedText if spec.has_sequences else layouts.LabelLines)(predictor, arguments.confidence)


def _write(layout: layouts.Layout, sources: list[Source], path: str) -> None:
    with NewFile(path) as file:
        header = layout.header  # it waits for the first block, so that input which is refused prints nothing
        last_two_bytes = b""

        def write(text: bytes | memoryview) -> None:
            nonlocal header, last_two_bytes
            file.write(header)
            file.write(text)
            file.flush()
            header = b""
            last_two_bytes = (last_two_bytes + bytes(text[-2:]))[-2:]

        for source in sources:
            last_two_bytes = b"\n\n"
            if source.live:
                _answer_pipe(layout, source, write)
            else:
                for text in map_in_order(layout.text_of, _blocks(layout, source)):
                    write(text)
            file.write(layout.after_file(last_two_bytes, is_last_file=source is sources[-1]))
        file.write(header)


def _blocks(layout: layouts.Layout, source: Source) -> Iterator[Any]:
    return blocks_to_predict(layout.predictor, source, layout.has_scores, need_labels=False, copies=layout.copies)


def _answer_pipe(layout: layouts.Layout, source: Source, write: Callable[[bytes | memoryview], None]) -> None:
    """Writes the answers whenever the input pauses, and those of all the records before a bad one."""
    has_met_bad_record = False

    def answer(block: Any) -> Iterable[bytes | memoryview]:
        try:
            return [layout.text_of(block)]
        except UserError:
            return until_bad_record(layout.text_of, block)

    def write_all(answers: Iterable[Iterable[bytes | memoryview]]) -> None:
        nonlocal has_met_bad_record
        for texts in answers:
            has_met_bad_record = True  # until its texts have all come
            for text in texts:
                write(text)
            has_met_bad_record = False

    assert source.live
    with InOrder(answer) as work:
        source.live.before_waiting = lambda: write_all(work.results_so_far())
        try:
            write_all(work.results(_blocks(layout, source)))
        except UserError:
            if not has_met_bad_record:  # so it was the reading that failed, after the blocks that are still in work
                write_all(work.results_so_far())
            raise
