"""Prints a treebank with the tags that a tagger would predict for it, had it not trained on those sentences.

A parser that trains on these learns which of the tagger's answers to doubt.
"""

from perceptron.cli.arguments import ToolParser, sources_of
from perceptron.core.errors import UserError
from perceptron.core.files import NewFile
from perceptron.core.options import SEED, Option, whole
from perceptron.core.own_files import check_spares_model
from perceptron.data.specs import TREE, ConlluSpec
from perceptron.models.files import open_trained_model
from perceptron.tuning.retagging import retagged

_FOLDS = Option(
    "folds", 5, whole(2, 100), "into how many parts the sentences go; each is tagged by a model of the others"
)


def main(words: list[str]) -> None:
    example = "--model tagger.mp --input train.conllu | train-mp --type parser --shard 10 --input - --output parser.mp"
    parser = ToolParser("retag-mp", __doc__, example)
    parser.add_argument("--model", required=True, help="a tagger of CoNLL-U, whose settings the folds' taggers take")
    parser.add_input()
    parser.add_output()
    parser.add_options([_FOLDS, SEED])
    arguments = parser.parse(words)
    model = open_trained_model(arguments.model, None)
    if not isinstance(model.input, ConlluSpec) or model.input.learned == TREE:
        raise UserError(f"{arguments.model}: is no tagger of CoNLL-U")
    check_spares_model(arguments.output)
    text = retagged(model, sources_of(arguments), arguments.folds, arguments.seed)
    with NewFile(arguments.output) as file:
        file.write(text)
