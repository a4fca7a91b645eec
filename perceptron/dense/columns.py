"""Which of a schema's features are columns, and the origin: a point near the data's mean."""

import numpy as np

from perceptron.core.errors import UserError, listing
from perceptron.core.kernels.hashing import hash64
from perceptron.core.store import Bundle
from perceptron.data.formats.arrays import Array
from perceptron.data.kernels.builder import BIAS_NAME, TRANSITIONS_NAME

_MOST_LEVELS = 2000
# Data wider than this must have at least this share of its cells filled, or nearly all the work would be on zeros.
_WIDE, _LEAST_DENSITY = 10_000, 0.01


def keys_of(names: list[str]) -> np.ndarray:
    return np.array([hash64(name.encode()) for name in names], np.uint64)


def choose_columns(schema: Bundle) -> tuple[np.ndarray, np.ndarray]:
    """(keys, origin)."""
    spec, rows = schema.meta["input"], sum(schema.meta["shard_sizes"])
    if spec["format"] == "array":
        means = Array(spec).means
        return np.arange(len(means), dtype=np.uint64), means
    scalings = dict(zip(spec.get("columns", []), spec.get("scaling", []), strict=True))
    means_by_name = {name: scaling[0] for name, scaling in scalings.items() if scaling}
    # A missing number is left at 0, which is its column's mean.
    unwanted = [name for name in (BIAS_NAME, TRANSITIONS_NAME) if name not in means_by_name]
    unwanted += [f"{name}=NA" for name in means_by_name]
    keys = np.setdiff1d(schema["keys"], keys_of(unwanted), assume_unique=True)
    by_key = dict(zip(keys_of([*means_by_name]).tolist(), means_by_name.values(), strict=True))
    categories = [name for name in scalings if name not in means_by_name]
    levels = len(keys) - len(means_by_name)
    if categories and (levels > _MOST_LEVELS or levels >= rows > 10 * len(categories)):
        raise UserError(
            f"the categories ({listing(categories)}) have {levels:,} levels in {rows:,} rows; "
            "leave ids and free text out of FORMULA (--formula), as in '~ . - id'"
        )
    filled = np.sum(schema["counts"], dtype=float) / max(rows * len(keys), 1)
    if rows and len(keys) > _WIDE and filled < _LEAST_DENSITY:
        raise UserError(
            f"this learner is for dense data, and {len(keys):,} columns are {1 - filled:.2%} zeros; "
            "drop the rare ones with MIN_COUNT (--min-count)"
        )
    if not len(keys):
        raise UserError("the input has no columns to learn from; check FORMULA (--formula) and MIN_COUNT (--min-count)")
    return keys, np.array([by_key.get(key, 0.0) for key in keys.tolist()])
