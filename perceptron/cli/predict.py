"""Prints a model's predictions: a new last column for sequences, and a line for each row."""

import argparse

from perceptron.cli import layouts
from perceptron.cli.arguments import ToolParser, sources_of
from perceptron.cli.models import PREDICTION_OPTIONS, model_to_predict_with
from perceptron.core.errors import UserError, warn
from perceptron.core.files import NewFile, check_output
from perceptron.core.options import optional, whole
from perceptron.core.threads import map_in_order
from perceptron.data.formats.sources import Source
from perceptron.learning.predictor import Labeller, Predictor, Regressor
from perceptron.learning.scoring import blocks_to_predict

_NBEST = optional("nbest", whole(1, 1000), "this many best sequences of labels for each sentence, with probabilities")


def main(words: list[str]) -> None:
    parser = ToolParser("predict-mp", __doc__, "--model chunker.mp --input test.txt > tagged.txt")
    parser.add_argument("--model", required=True, help="the model")
    parser.add_input()
    parser.add_argument("--output", default="-", help="where to write (default: standard output)")
    parser.add_argument("--scores", action="store_true", help="a table with each label's score or probability")
    parser.add_argument("--confidence", action="store_true", help="after each prediction, its probability")
    parser.add_options([_NBEST])
    parser.add_options(PREDICTION_OPTIONS, defaults=False)
    arguments = parser.parse(words)
    sources, model = sources_of(arguments), model_to_predict_with(arguments)
    check_output(arguments.output, [arguments.model, *(source.path for source in sources)])
    predictor = model.predictor()
    _write(_layout_for(predictor, arguments), sources, arguments.output)
    for warning in predictor.reader.warnings():
        warn(warning)


def _layout_for(predictor: Predictor, arguments: argparse.Namespace) -> layouts.Layout:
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
        for source in sources:
            last_two_bytes = b"\n\n"
            blocks = blocks_to_predict(
                layout.predictor, source, layout.has_scores, need_labels=False, copies=layout.copies
            )
            for text in map_in_order(layout.text_of, blocks):
                file.write(header)
                file.write(text)
                header = b""
                last_two_bytes = (last_two_bytes + bytes(text[-2:]))[-2:]
            file.write(layout.after_file(last_two_bytes, is_last_file=source is sources[-1]))
        file.write(header)
