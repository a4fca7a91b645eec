"""A linear model's `coef_` and `intercept_`."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from perceptron.data.keys import BIAS_NAME
from perceptron.data.specs import TableSpec
from perceptron.estimators.base import Estimator
from perceptron.linear.coefficients import Coefficients
from perceptron.linear.predictor import LinearScorer


class WeightTable(NamedTuple):
    slopes: NDArray[np.float64]  # [labels, features]
    intercepts: NDArray[np.float64]  # [labels]
    names: list[str] | None  # [features], for a model of a table


def weight_table(estimator: Estimator) -> WeightTable:
    scorer = estimator._predictor()
    assert isinstance(scorer, LinearScorer)
    if isinstance(scorer.model.input, TableSpec):
        table = _of_table(scorer, list(getattr(estimator, "feature_names_in_", [])))
    elif scorer.model.input.format == "libsvm":
        table = _of_matrix(scorer, getattr(estimator, "n_features_in_", None))
    else:
        raise AttributeError("this model's features are not columns; save it, and see dump-mp")
    return table._replace(intercepts=table.intercepts + (scorer.model.input.label_offset or 0))


def _of_matrix(scorer: LinearScorer, feature_count: int | None) -> WeightTable:
    addresses = scorer.weights.addresses()
    names = scorer.model.feature_names(addresses.rows)
    columns = np.array([-1 if name == BIAS_NAME else int(name) for name in names], int)
    table = np.zeros((len(scorer.labels), (feature_count or columns.max(initial=-1) + 1) + 1))
    table[np.asarray(addresses.labels), columns] = scorer.weights.weight
    return WeightTable(table[:, :-1], table[:, -1] * scorer.bias, None)


def _of_table(scorer: LinearScorer, columns: list[str]) -> WeightTable:
    """As in `dump-mp --summary`: in the columns' own units, and against the first level and the first label."""
    coefficients = Coefficients(scorer.model)
    table = coefficients.of(scorer.weights.weight).T
    if len(table) < len(scorer.labels):
        table = np.vstack([np.zeros(table.shape[1]), table])
    listed = [at for at, each in enumerate(coefficients.contrasts) if not each.is_unseen][bool(scorer.bias) :]
    # scikit-learn's selectors go by position, so the terms of plain columns are in the frame's order.
    positions = {column: position for position, column in enumerate(columns)}
    listed.sort(key=lambda at: positions.get(coefficients.contrasts[at].name.partition("=")[0], len(columns)))
    intercepts = table[:, 0] if scorer.bias else np.zeros(len(table))
    return WeightTable(table[:, listed], intercepts, [coefficients.contrasts[at].name for at in listed])
