"""A binary model in LIBLINEAR's text format, which its `predict` reads."""

from collections.abc import Iterator

from perceptron.core.errors import UserError
from perceptron.data.keys import BIAS_NAME
from perceptron.data.labels import as_number
from perceptron.linear.flags import bias_of
from perceptron.linear.model import PenalisedModel
from perceptron.models.model import Model

# Its weights are dense, with a line for each index up to the largest.
_LARGEST_INDEX = 200_000_000
_LINES_AT_ONCE = 1 << 16


def liblinear_lines(model: Model) -> Iterator[str]:
    is_binary = len(model.labels) == 2 and not model.input.several_labels
    if not (isinstance(model, PenalisedModel) and is_binary and model.is_linear and model.input.format == "libsvm"):
        raise UserError("--liblinear needs a logistic, tron or lbfgs model with two labels, trained on LIBSVM data")
    negative, positive = map(as_number, model.labels)
    if not all(isinstance(label, int) and abs(label) < 2**31 for label in (negative, positive)):
        raise UserError(f"--liblinear needs labels that are whole numbers, and these are {' and '.join(model.labels)}")

    names = model.feature_names(range(len(model.keys)))
    by_name = dict(zip(names, model.weights.dense(model.weights.weight, len(names), 2).tolist(), strict=True))
    bias, bias_weight = bias_of(model.options), by_name.pop(BIAS_NAME, 0.0)
    by_index = {_index(name): weight for name, weight in by_name.items()}
    last_index = max(by_index, default=0)

    # Its weights speak for the label that it lists first, and a bias of -1 means none.
    yield f"solver_type L2R_LR\nnr_class 2\nlabel {positive} {negative}\n"
    yield f"nr_feature {last_index}\nbias {bias or -1}\nw\n"
    indices = range(1, last_index + 1)
    for start in range(0, len(indices), _LINES_AT_ONCE):
        yield "".join(f"{by_index.get(index, 0)}\n" for index in indices[start : start + _LINES_AT_ONCE])
    if bias:
        yield f"{bias_weight}\n"


def _index(name: str) -> int:
    index = as_number(name)
    if not isinstance(index, int) or not 1 <= index <= _LARGEST_INDEX:
        raise UserError(f"--liblinear needs indices from 1 to {_LARGEST_INDEX:,}, and has {name}")
    return index
