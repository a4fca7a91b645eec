"""A binary model in LIBLINEAR's text format, which its `predict` reads."""

from collections.abc import Iterator

import numpy as np

from perceptron.core.errors import UserError
from perceptron.data.dataset import as_number
from perceptron.data.kernels.builder import BIAS_NAME
from perceptron.learning.model import Model
from perceptron.linear.model import LogisticModel

# Its weights are dense, a line for each index up to the largest.
_LARGEST_INDEX = 200_000_000
_LINES_AT_ONCE = 1 << 16


def liblinear_lines(model: Model) -> Iterator[str]:
    labels = [as_number(label) for label in model.labels]
    if not isinstance(model, LogisticModel) or model.reader.spec["format"] != "libsvm" or len(labels) != 2:
        raise UserError("--liblinear needs a logistic or tron model with two labels, trained on LIBSVM data")
    if not all(isinstance(label, int) and abs(label) < 2**31 for label in labels):
        raise UserError(f"--liblinear needs labels that are whole numbers, and these are {' and '.join(model.labels)}")
    cells = np.asarray(model.bundle["cells"])
    # Its weights speak for the label that it lists first.
    by_name = dict(zip(model.feature_names(cells >> 32), model.bundle["weight"].tolist(), strict=True))
    bias, bias_weight = model.options["bias"], by_name.pop(BIAS_NAME, 0.0)
    weights = {int(name): weight for name, weight in by_name.items()}
    count = max(weights, default=0)
    if 0 in weights or count > _LARGEST_INDEX:
        raise UserError(
            f"--liblinear needs indices from 1 to {_LARGEST_INDEX:,}, and has {0 if 0 in weights else count}"
        )
    yield f"solver_type L2R_LR\nnr_class 2\nlabel {labels[1]} {labels[0]}\nnr_feature {count}\nbias {bias or -1}\nw\n"
    for start in range(1, count + 1, _LINES_AT_ONCE):
        yield "".join(f"{weights.get(index, 0)}\n" for index in range(start, min(start + _LINES_AT_ONCE, count + 1)))
    if bias:
        yield f"{bias_weight}\n"
