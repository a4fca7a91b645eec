"""Scores a model on labelled input. Without a model, scores the last two columns as conlleval does."""

import json

from perceptron.cli.arguments import ToolParser, sources_of
from perceptron.cli.models import PREDICTION_OPTIONS, model_to_predict_with
from perceptron.core.errors import UserError, warn
from perceptron.core.files import NewFile
from perceptron.core.options import optional, whole
from perceptron.evaluation.display import as_json_object, as_table
from perceptron.evaluation.tagged import evaluate_tagged
from perceptron.prediction.predictor import Detail, predictor_for

_ERRORS = optional("errors", whole(1), "also list this many of the most confident mistakes, in their context")


def main(words: list[str]) -> None:
    parser = ToolParser("eval-mp", __doc__, "--model chunker.mp --input test.txt --json")
    parser.add_argument("--model", help="the model")
    parser.add_input()
    parser.add_argument("--json", action="store_true", help="print JSON, with rates as fractions")
    parser.add_options([_ERRORS])
    parser.add_options(PREDICTION_OPTIONS, defaults=False)
    arguments = parser.parse(words)
    sources, has_model = sources_of(arguments), arguments.model is not None
    if has_model:
        detail = Detail(log_loss=True, mistakes=arguments.errors or 0)
        model = model_to_predict_with(arguments)
        if arguments.errors and model.input.is_treebank:
            raise UserError(f"--errors ranks mistakes by confidence, which a {model.type} model lacks")
        scores = predictor_for(model).evaluate_files(sources, detail)
    elif arguments.errors:
        raise UserError("--errors ranks mistakes by a model's confidence, so it needs --model")
    elif arguments.bio:
        raise UserError("--bio changes what a model predicts, so it needs --model")
    elif arguments.label_names:
        raise UserError("--label-names needs --model; without one, write the names in the file")
    elif arguments.part:
        raise UserError("--part chooses among a model's parts, so it needs --model")
    else:
        scores = evaluate_tagged(sources, arguments.format, arguments.columns)
    for warning in scores.warnings:
        warn(warning)
    text = json.dumps(as_json_object(scores, has_model), indent=2) if arguments.json else as_table(scores)
    with NewFile("-") as file:
        file.write(f"{text}\n".encode())
