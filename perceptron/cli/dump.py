"""Prints what a model has learned, as feature<TAB>label<TAB>weight, the largest first.

For a forest, the lines are variable<TAB>kind<TAB>importance.
For clusters and components, they are column<TAB>cluster or component<TAB>value.
"""

from perceptron.cli.arguments import ToolParser
from perceptron.cli.models import PART, chosen_model
from perceptron.core.errors import UserError, one_field, warn
from perceptron.core.files import NewFile
from perceptron.core.options import optional, whole
from perceptron.data.specs import STANDARDISED, TableSpec
from perceptron.linear.liblinear import liblinear_lines
from perceptron.linear.model import PenalisedModel
from perceptron.linear.summary import summary_lines

_TOP = optional("top", whole(1), "only this many lines")


def main(words: list[str]) -> None:
    parser = ToolParser("dump-mp", __doc__, "--model chunker.mp --top 20")
    parser.add_argument("--model", required=True, help="the model")
    parser.add_options([_TOP, PART])
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--liblinear", action="store_true", help="instead, write the model in LIBLINEAR's format")
    instead.add_argument("--summary", action="store_true", help="instead, list coefficients in the columns' own units")
    arguments = parser.parse(words)
    model = chosen_model(arguments)
    if arguments.top and (arguments.liblinear or arguments.summary):
        flag = "--liblinear" if arguments.liblinear else "--summary"
        raise UserError(f"{flag} writes the whole model, so --top does not apply")
    if arguments.liblinear:
        lines = liblinear_lines(model)
    elif arguments.summary:
        lines = summary_lines(model)
    else:
        spec = model.input
        if isinstance(spec, TableSpec) and spec.numbers == STANDARDISED and any(spec.scaling or []):
            remedy = "; --summary gives them in the columns' own units" if isinstance(model, PenalisedModel) else ""
            warn(f"the weights of numeric columns are per standard deviation{remedy}")
        entries = model.predictor().entries(arguments.top)
        lines = (f"{one_field(feature)}\t{one_field(label)}\t{value!s}\n" for feature, label, value in entries)
    with NewFile("-") as file:
        file.writelines(map(str.encode, lines))
