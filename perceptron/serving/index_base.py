"""Whether column j of a matrix is index j of the LIBSVM file that a model learned from.

Given a file without index 0, scikit-learn's `load_svmlight_file` moves every index down by one unless it is told not
to. Each value would then meet its neighbour's weight.
"""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from perceptron.core.kernels.names import split_names
from perceptron.prediction.predictor import ModelPredictor

_ENOUGH_ROWS = 100  # for the first column that they use to be the first of their file
_index_ranges: WeakKeyDictionary[ModelPredictor, tuple[int, int]] = WeakKeyDictionary()


def check_base(predictor: ModelPredictor, matrix: Any) -> None:
    """Refuses a matrix unless its first or last column shows that it was not moved."""
    lowest, highest = _index_range(predictor)
    if not lowest or np.ndim(matrix) != 2:
        return
    row_count, width = np.shape(matrix)
    if hasattr(matrix, "tocsr"):
        rows = matrix.tocsr()
        used = rows.indices[rows.data != 0]
    else:
        used = np.flatnonzero(np.any(matrix, axis=0))
    if not len(used) or (used.min() > 0 and (width > highest or (used.min() == lowest and row_count >= _ENOUGH_ROWS))):
        return
    raise ValueError(
        f"the model has the indices {lowest} to {highest}, and X, with {width} columns and a value in column "
        f"{used.min()}, may be shifted by one. Column j must be index j, as from load_svmlight_file(path, "
        f"zero_based=True, n_features={max(highest, width) + 1}); or give the rows as lines or dicts"
    )


def _index_range(predictor: ModelPredictor) -> tuple[int, int]:
    if predictor not in _index_ranges:
        names = split_names(predictor.model.names, predictor.model.name_ends)
        indices = [int(name) for name in names if name.isdecimal()]
        _index_ranges[predictor] = min(indices, default=0), max(indices, default=0)
    return _index_ranges[predictor]
