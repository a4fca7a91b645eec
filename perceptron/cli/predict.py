"""Prints a model's predictions: a new last column for sequences, and a line for each row."""

import argparse
import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from perceptron.cli.arguments import ToolParser, is_netcdf, sources_of
from perceptron.cli.models import PREDICTION_OPTIONS, model_to_predict_with, with_plain_tokens
from perceptron.core.errors import UserError, warn
from perceptron.core.files import NewFile
from perceptron.core.options import optional, whole
from perceptron.core.own_files import check_spares_model
from perceptron.core.threads import InOrder, map_in_order
from perceptron.data.description import FORMAT_TO_PREDICT, PLAIN_TEXT
from perceptron.data.formats.readers import reader_for
from perceptron.data.formats.spans.reader import TextsReader
from perceptron.data.formats.tables.header import parse_column_names
from perceptron.data.formats.tokens.conllu import has_only_words
from perceptron.data.io.blocks import until_bad_record
from perceptron.data.io.pipes import LivePipe
from perceptron.data.io.sources import Source
from perceptron.data.specs import ConlluSpec, SpansSpec, TemplateSpec
from perceptron.models.model import Model
from perceptron.prediction.predictor import ModelPredictor, predictor_for
from perceptron.prediction.printer import Printer, Wanted

_NBEST = optional("nbest", whole(1, 1000), "this many best sequences of labels for each sentence, with probabilities")
_EXPLAIN = optional(
    "explain", whole(1), "the features that did most for each prediction, with their shares of its score"
)
_KEEP = optional("keep", parse_column_names, "a table's columns, or tag for vw, to print before each prediction")


def main(words: list[str]) -> None:
    parser = ToolParser("predict-mp", __doc__, "--model chunker.mp --input test.txt > tagged.txt")
    parser.add_argument("--model", required=True, help="the model")
    parser.add_input(FORMAT_TO_PREDICT)
    parser.add_output()
    parser.add_argument("--scores", action="store_true", help="a table with each label's score or probability")
    parser.add_argument("--confidence", action="store_true", help="after each prediction, its probability")
    parser.add_argument("--spans", action="store_true", help="with --format text: each line's entities, with offsets")
    parser.add_argument(
        "--hold", action="store_true", help="keep the labels that the input gives, and predict the rest"
    )
    parser.add_options([_NBEST, _EXPLAIN, _KEEP])
    parser.add_options(PREDICTION_OPTIONS, defaults=False)
    arguments = parser.parse(words)
    _check_flags(arguments)
    sources, model = sources_of(arguments), model_to_predict_with(arguments, gives_spans=arguments.spans)
    check_spares_model(arguments.output)
    for source in sources:
        if source.is_stream and not os.path.isfile(0 if source.path == "-" else source.path):
            source.live = LivePipe(reader_for(model.input).shows_dialect)
    predictor = _predictor_for(model, sources[0], arguments.format)
    if arguments.hold:
        if not model.input.has_sequences:
            raise UserError("--hold is for taggers, and this model predicts rows")
        predictor.reader.holds_labels = True
    if is_netcdf(arguments.output):
        from perceptron.learners.dense.netcdf_output import write_predictions

        write_predictions(predictor, sources, arguments.scores, arguments.output)
        return
    printer = predictor.printer(Wanted(arguments.scores, arguments.confidence, arguments.nbest, arguments.explain))
    if arguments.keep:
        printer.keep(arguments.keep)
    _write(predictor, printer, sources, arguments.output)
    for warning in predictor.reader.warnings():
        warn(warning)


def _check_flags(arguments: argparse.Namespace) -> None:
    """Refuses those that do not go together."""
    if is_netcdf(arguments.output) and (arguments.keep or arguments.confidence or arguments.nbest or arguments.explain):
        raise UserError(f"{arguments.output}: --keep, --confidence, --nbest and --explain are not for netCDF")
    if arguments.nbest and (arguments.scores or arguments.confidence):
        raise UserError("--nbest gives the probabilities of whole sentences, so leave out --scores and --confidence")
    if arguments.explain and (arguments.scores or arguments.nbest):
        raise UserError("--explain is about the one prediction, so leave out --scores and --nbest")
    if arguments.spans and arguments.format not in (None, PLAIN_TEXT, "spans"):
        raise UserError(f"--spans gives offsets into a text, and {arguments.format} has none; give --format text")
    if arguments.hold and arguments.format == PLAIN_TEXT:
        raise UserError("--hold keeps the labels that the input gives, and plain text has none")


def _predictor_for(model: Model, first: Source, format: str | None) -> ModelPredictor:
    spec = model.input
    if (
        isinstance(spec, ConlluSpec)
        and not (format or spec.is_treebank)
        and spec.template_columns == 1
        and has_only_words(first)
    ):
        model = with_plain_tokens(model)
    predictor = predictor_for(model)
    if format == PLAIN_TEXT and isinstance(spec, SpansSpec):
        predictor.reader = TextsReader(spec, model)  # type: ignore[assignment]
    elif format == PLAIN_TEXT and isinstance(spec, TemplateSpec):
        if spec.template_columns > 1:
            remedy = "; pipe a tagger's output to it" * spec.is_treebank
            raise UserError(
                f"--format text gives only words, and the model needs {spec.template_columns} columns{remedy}"
            )
        from perceptron.data.formats.tokens.plain_text import PlainTextReader
        from perceptron.data.formats.treebank.plain_text import TreebankTextReader

        predictor.reader = (TreebankTextReader if spec.is_treebank else PlainTextReader)(spec, model)  # type: ignore[assignment, arg-type]
    return predictor


def _write(predictor: ModelPredictor, printer: Printer, sources: list[Source], path: str) -> None:
    with NewFile(path) as file:
        header = printer.header  # it waits for the first block, so that input which is refused prints nothing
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
            blocks = partial(
                predictor.blocks_of,
                source,
                printer.has_scores,
                need_labels=predictor.reader.holds_labels,
                copies=printer.copies,
            )
            if source.live:
                _answer_pipe(printer, source.live, blocks, write)
            else:
                for text in map_in_order(printer.text_of, blocks()):
                    write(text)
            file.write(printer.after_file(last_two_bytes, is_last_file=source is sources[-1]))
        file.write(header)


def _answer_pipe(
    printer: Printer, pipe: LivePipe, blocks: Callable[[], Iterator[Any]], write: Callable[[bytes | memoryview], None]
) -> None:
    """Writes the answers whenever the input pauses, and those of all the records before a bad one."""
    has_met_bad_record = False

    def answer(block: Any) -> Iterable[bytes | memoryview]:
        try:
            return [printer.text_of(block)]
        except UserError:
            return until_bad_record(printer.text_of, block)

    def write_all(answers: Iterable[Iterable[bytes | memoryview]]) -> None:
        nonlocal has_met_bad_record
        for texts in answers:
            has_met_bad_record = True  # until its texts have all come
            for text in texts:
                write(text)
            has_met_bad_record = False

    with InOrder(answer) as work:
        pipe.before_waiting = lambda: write_all(work.results_so_far())
        try:
            write_all(work.results(blocks()))
        except UserError:
            if not has_met_bad_record:  # so it was the reading that failed, after the blocks that are still in work
                write_all(work.results_so_far())
            raise
