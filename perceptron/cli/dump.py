"""Prints what a model has learned, as feature<TAB>label<TAB>weight, the largest first."""

from perceptron.cli.arguments import Arguments
from perceptron.files import NewFile
from perceptron.models import model_for, read_model
from perceptron.options import Option, whole

_TOP = Option("top", None, whole(1), "only this many lines")
_ESCAPES = str.maketrans({"\t": "\\t", "\n": "\\n"})


def one_field(text: str) -> str:
    """A name from a quoted table cell must not break the columns or lines of our output."""
    return text.translate(_ESCAPES) if "\t" in text or "\n" in text else text


def main(words: list[str]) -> None:
    parser = Arguments("dump-mp", __doc__, "--model chunker.mp --top 20")
    parser.add_argument("--model", required=True, help="the model")
    parser.add_options([_TOP])
    arguments = parser.parse_args(words)
    model = model_for(read_model(arguments.model))
    with NewFile("-") as file:
        for feature, label, weight in model.entries(arguments.top):
            file.write(f"{one_field(feature)}\t{one_field(label)}\t{weight!s}\n".encode())
