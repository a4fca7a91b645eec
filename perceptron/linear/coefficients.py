"""The coefficients of a model of rows, as linear combinations of its weights."""

import numpy as np
from numpy.typing import NDArray

from perceptron.core.errors import listing
from perceptron.core.records import Array
from perceptron.data.keys import BIAS_NAME
from perceptron.data.labels import in_label_order
from perceptron.data.specs import TableSpec
from perceptron.linear.contrasts import INTERCEPT_NAME, Contrast, contrasts_of
from perceptron.linear.flags import L1, bias_of
from perceptron.linear.model import LinearModel, PenalisedModel
from perceptron.linear.weights import dense_width

MOST_UNKNOWN_SHARE = 1e-5  # of a coefficient, in the directions of which the data says nothing


def separation_warning(model: PenalisedModel, unbounded: Array) -> str | None:
    coefficients = Coefficients(model)
    lines = zip(coefficients.contrasts, map(any, coefficients.are_unbounded(unbounded)), strict=True)
    terms = [contrast.name for contrast, is_unbounded in lines if is_unbounded and not contrast.is_unseen]
    if not terms:
        return None
    return (
        f"no finite estimate exists for {listing(terms)}: the data has separation, so some rows' labels are fitted "
        "ever better as those grow; drop such terms, or give --l2 above 0"
    )


class Coefficients:
    def __init__(self, model: LinearModel) -> None:
        self._model = model
        names = model.feature_names(range(len(model.keys)))
        self.contrasts = _contrasts(model, [name for name in names if name != BIAS_NAME])
        row_of = {name: row for row, name in enumerate(names)}
        self.shares = [
            {row_of[name]: share for name, share in each.shares.items() if name in row_of} for each in self.contrasts
        ]

    def of(self, column: Array) -> NDArray[np.float64]:
        """[contrasts, labels but the first]: for these values of the cells. A regression has one column.

        Where a row may have several labels, each has a column.
        """
        return self._combined(self._by_feature(column))

    def are_unbounded(self, direction: Array) -> NDArray[np.bool_]:
        """Marks, in the shape of `of`, the coefficients that grow as the weights move in this direction."""
        moves = self._by_feature(direction)
        sizes = self._combined(np.abs(moves), ignores_signs=True)
        return np.abs(self.of(direction)) > MOST_UNKNOWN_SHARE * sizes

    def _by_feature(self, column: Array) -> NDArray[np.float64]:
        model = self._model
        labels, several = len(model.labels), model.input.several_labels
        dense = model.weights.dense(np.asarray(column, np.float32).data, len(model.keys), labels, several)
        table = np.asarray(dense, float).reshape(-1, dense_width(labels, several))
        return table[:, 1:] - table[:, :1] if labels > 2 and not several else table

    def _combined(self, table: NDArray[np.float64], ignores_signs: bool = False) -> NDArray[np.float64]:
        lines = [
            np.fromiter(map(abs, each.values()) if ignores_signs else each.values(), float) @ table[list(each)]
            for each in self.shares
        ]
        return np.reshape(lines, (-1, table.shape[1]))


def _contrasts(model: LinearModel, names: list[str]) -> list[Contrast]:
    bias = bias_of(model.options)
    if isinstance(model.input, TableSpec):
        contrasts = contrasts_of(model.input, names, bool(bias), has_every_level=not L1.value_in(model.options))
    else:
        contrasts = [Contrast(INTERCEPT_NAME, "", {})] if bias else []
        contrasts += (Contrast(name, "", {name: 1.0}) for name in in_label_order(names))
    if bias:
        contrasts[0].shares[BIAS_NAME] = bias
    return contrasts
