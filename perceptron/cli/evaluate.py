"""Scores a model on labelled input. Without a model, scores the last two columns as conlleval does."""

import json

from perceptron.cli.arguments import PART, Arguments, model_of, sources_of
from perceptron.core.errors import UserError, warn
from perceptron.core.files import NewFile
from perceptron.data.formats import COLUMNS
from perceptron.evaluation.display import caveats, table
from perceptron.evaluation.tagged import evaluate_tagged
from perceptron.learning.prediction import evaluate
from perceptron.sequence.perceptron import BIO


def main(words: list[str]) -> None:
    parser = Arguments("eval-mp", __doc__, "--model chunker.mp --input test.txt --json")
    parser.add_argument("--model", help="the model")
    parser.add_input()
    parser.add_argument("--json", action="store_true", help="print JSON, with rates as fractions")
    parser.add_options([COLUMNS, BIO, PART])
    arguments = parser.parse_args(words)
    sources = sources_of(arguments)
    if arguments.model is not None:
        scores = evaluate(model_of(arguments), sources)
    elif arguments.bio:
        raise UserError("--bio changes what a model predicts, so it needs --model")
    elif arguments.part:
        raise UserError("--part chooses among a model's parts, so it needs --model")
    else:
        scores = evaluate_tagged(sources, arguments.format)
    for note in caveats(scores, sources[0].name):
        warn(note)
    with NewFile("-") as file:
        file.write(f"{json.dumps(scores, indent=2) if arguments.json else table(scores)}\n".encode())
