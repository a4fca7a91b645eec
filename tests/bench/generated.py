"""Seeded data that is too large to keep."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# Twenty fields, from a weekday to a user id.
FIELD_SIZES = np.geomspace(7, 1_000_000, 20).astype(int)
_ROWS_AT_ONCE = 250_000


def click_rows(rows, seed):
    """Blocks of (labels, feature indices by field). Values are Zipf-distributed, and one hidden model sets the odds."""
    weights = np.random.default_rng(0).normal(0, 0.3, FIELD_SIZES.sum() + 1)
    firsts = 1 + np.cumsum(FIELD_SIZES) - FIELD_SIZES
    cumulative = [np.cumsum(np.arange(1, size + 1) ** -1.1) for size in FIELD_SIZES]
    rng = np.random.default_rng([1, seed])
    for start in range(0, rows, _ROWS_AT_ONCE):
        count = min(_ROWS_AT_ONCE, rows - start)
        indices = np.array([np.searchsorted(sums, rng.uniform(0, sums[-1], count)) for sums in cumulative])
        indices += firsts[:, None]
        yield rng.logistic(size=count) < weights[indices].sum(axis=0) - 1.5, indices


def write_joined(file, *columns, separator):
    lines = pc.binary_join_element_wise(*(pa.array(column).cast(pa.string()) for column in columns), separator)
    file.write("\n".join(lines.to_pylist()) + "\n")


def write_clicks(name, rows, seed):
    """Writes NAME.vw."""
    with open(f"{name}.vw", "w") as file:
        for clicked, indices in click_rows(rows, seed):
            write_joined(file, np.where(clicked, "1 |", "-1 |"), *indices, separator=" ")


def write_wide_clicks(name, rows, seed, folded):
    """Writes NAME.vw, with 20 fields that are all like a user id: Zipf(1.15) over a million values.

    The law's tail beyond a million is either `folded` onto them, as hashing ids would do, or left out.
    """
    letters, size = "abcdefghijklmnopqrst", 1_000_000
    weights = np.random.default_rng(0).normal(0, 0.3, (len(letters), size))
    cumulative = np.cumsum(np.arange(1, size + 1) ** -1.15)
    rng = np.random.default_rng([2, seed])
    with open(f"{name}.vw", "w") as file:
        for start in range(0, rows, _ROWS_AT_ONCE):
            shape = len(letters), min(_ROWS_AT_ONCE, rows - start)
            if folded:
                values = rng.zipf(1.15, shape) % size
            else:
                values = np.searchsorted(cumulative, rng.uniform(0, cumulative[-1], shape))
            clicked = rng.logistic(size=shape[1]) < np.take_along_axis(weights, values, 1).sum(axis=0) - 1.5
            texts = (pa.array(field).cast(pa.string()) for field in values)
            features = (pc.binary_join_element_wise(*pair, "") for pair in zip(letters, texts, strict=True))
            write_joined(file, np.where(clicked, "1 |", "-1 |"), *features, separator=" ")


def write_libsvm_clicks(name, rows, seed):
    """Writes NAME.svm."""
    with open(f"{name}.svm", "w") as file:
        for clicked, indices in click_rows(rows, seed):
            pairs = (pc.binary_join_element_wise(pa.array(field).cast(pa.string()), "1", ":") for field in indices)
            write_joined(file, np.where(clicked, "1", "-1"), *pairs, separator=" ")
