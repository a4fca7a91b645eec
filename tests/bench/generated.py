"""Seeded data that is too large to keep."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# Twenty fields, from a weekday to a user id.
FIELD_SIZES = np.geomspace(7, 1_000_000, 20).astype(int)
# Twenty fields that are all like a user id.
WIDE_FIELD_SIZES = np.full(20, 1_000_000)
_ROWS_AT_ONCE = 250_000


def click_rows(rows, seed, field_sizes=FIELD_SIZES, exponent=1.1):
    """Blocks of (labels, feature indices by field). Values are Zipf-distributed, and one hidden model sets the odds."""
    weights = np.random.default_rng(0).normal(0, 0.3, field_sizes.sum() + 1)
    firsts = 1 + np.cumsum(field_sizes) - field_sizes
    cumulative = [np.cumsum(np.arange(1, size + 1) ** -exponent) for size in field_sizes]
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


def write_wide_clicks(name, rows, seed):
    """Writes NAME.vw. A feature is a letter for its field, and its value's rank there."""
    letters = "abcdefghijklmnopqrst"
    with open(f"{name}.vw", "w") as file:
        for clicked, indices in click_rows(rows, seed, WIDE_FIELD_SIZES, exponent=1.15):
            ranks = (
                pa.array((field - 1) % size + 1).cast(pa.string())
                for field, size in zip(indices, WIDE_FIELD_SIZES, strict=True)
            )
            features = (
                pc.binary_join_element_wise(letter, rank, "") for letter, rank in zip(letters, ranks, strict=True)
            )
            write_joined(file, np.where(clicked, "1 |", "-1 |"), *features, separator=" ")


def write_libsvm_clicks(name, rows, seed):
    """Writes NAME.svm."""
    with open(f"{name}.svm", "w") as file:
        for clicked, indices in click_rows(rows, seed):
            pairs = (pc.binary_join_element_wise(pa.array(field).cast(pa.string()), "1", ":") for field in indices)
            write_joined(file, np.where(clicked, "1", "-1"), *pairs, separator=" ")
