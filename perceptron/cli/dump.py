"""Prints what a model has learned, as feature<TAB>label<TAB>weight, the largest first."""

from perceptron.cli.arguments import PART, Arguments, chosen_model
from perceptron.core.errors import UserError
from perceptron.core.files import NewFile
from perceptron.core.options import Option, whole
from perceptron.linear.liblinear import liblinear_lines

_TOP = Option("top", None, whole(1), "only this many lines")
_ESCAPES = str.maketrans({"\t": "\\t", "\n": "\\n"})


def one_field(text: str) -> str:
    """A name from a quoted table cell must not break the columns or lines of our output."""
    return text.translate(_ESCAPES) if "\t" in text or "\n" in text else text


def main(words: list[str]) -> None:
    parser = Arguments("dump-mp", __doc__, "--model chunker.mp --top 20")
    parser.add_argument("--model", required=True, help="the model")
    parser.add_options([_TOP, PART])
    parser.add_argument("--liblinear", action="store_true", help="instead, write the model in LIBLINEAR's format")
    arguments = parser.parse_args(words)
    model = chosen_model(arguments)
    if arguments.liblinear and arguments.top:
        raise UserError("--liblinear writes the whole model, so --top does not apply")
    if arguments.liblinear:
        lines = liblinear_lines(model)
    else:
        entries = model.entries(arguments.top)
        lines = (f"{one_field(feature)}\t{one_field(label)}\t{weight!s}\n" for feature, label, weight in entries)
    with NewFile("-") as file:
        file.writelines(map(str.encode, lines))
