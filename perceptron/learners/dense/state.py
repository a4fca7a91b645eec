"""What the dense learner keeps between rounds, and what its jobs send to a merge.

All points here are relative to the state's origin, and multiplied by its factors. In a model they are in the
input's own terms.
"""

import numpy as np

from perceptron.core.records import F64, U64, Array, ArrayGroup, Record
from perceptron.evaluation.metrics import Figure
from perceptron.learners.dense.model import Clusters, Components
from perceptron.learning.learner import State


class DenseState(State):
    keys: U64  # [columns]
    origin: F64  # [columns]
    factors: F64  # [columns]: see `column_factors`
    row_count: int
    due: list[str]  # the names of the reductions that the next round is to run
    figures: list[Figure] = []  # of the last round
    kmeans: Clusters | None = None
    fuzzy: Clusters | None = None
    pca: Components | None = None


class SampledRows(ArrayGroup):
    """Distinct rows, in order of hash."""

    rows: F64  # [rows, columns]
    hashes: U64  # [rows]
    norms: F64  # [rows]: their squared lengths
    weights: F64  # [rows]: of all the rows that are equal to each


class ClusterSums(ArrayGroup):
    sums: F64  # [clusters, columns]: of the rows, each times its weight in the cluster
    masses: F64  # [clusters]: of those weights
    sizes: F64  # [clusters]: of the rows' weights times their memberships
    objective: F64  # [1]


class FarthestRows(ArrayGroup):
    """The k rows that are farthest from their centres, the farthest first, for clusters that turn out empty."""

    rows: F64  # [k, columns]
    squares: F64  # [k]: their squared distances
    weights: F64  # [k]


class Scatter(ArrayGroup):
    mass: F64  # [1]: the sum of the rows' weights
    sums: F64  # [columns]: of the weighted rows
    products: F64  # [columns, columns]: the sum of their weighted outer products


class WeightedRows(ArrayGroup):
    rows: F64  # [rows, columns]
    weights: F64  # [rows]


class DenseChange(Record):
    """Each reduction that is due fills in its own fields."""

    due: list[str]
    width: int  # the number of columns
    sample: SampledRows | None = None
    kmeans: ClusterSums | None = None
    farthest: FarthestRows | None = None
    fuzzy: ClusterSums | None = None
    scatter: Scatter | None = None
    all_rows: WeightedRows | None = None


def flat(values: Array) -> F64:
    """Flattens the values, as a record holds them."""
    return np.ascontiguousarray(values, float).reshape(-1).data


def joined(arrays: list[Array]) -> np.ndarray:
    return np.concatenate([np.asarray(array) for array in arrays])


def added(arrays: list[F64]) -> F64:
    """In their order, so that the sum is always rounded alike."""
    first, *others = map(np.asarray, arrays)
    return flat(sum(others, first))
