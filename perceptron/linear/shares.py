"""A linear model's scores as sums of terms, for explaining them."""

import numpy as np
from numpy.typing import NDArray

from perceptron.core.kernels.sorted_keys import MISSING
from perceptron.data.keys import BIAS_NAME, TRANSITIONS_NAME, position_of
from perceptron.data.shard import Shard
from perceptron.linear.flags import bias_of
from perceptron.linear.model import LinearModel
from perceptron.linear.weights import Addresses
from perceptron.prediction.explanations import Ids, Shares

_BASE_SCORE = "(offset)"
_Terms = tuple[Ids, Ids, NDArray[np.float64]]  # as in Shares


def shares_of(model: LinearModel, shard: Shard, labels: Ids) -> Shares:
    """Each example's score for its label. The shard must have its index.

    A token's score includes the step from the label before it, so that the tokens' scores add up to the sentence's.
    """
    assert shard.index is not None
    rows = np.empty(shard.feature_count, np.int64)
    rows[np.asarray(shard.ids)] = shard.index.rows
    examples, signs = np.arange(shard.example_count), np.ones(shard.example_count)
    if len(model.labels) == 2 and model.has_binary_form:  # the first label's score is then that against the second
        signs, labels = np.where(labels == 1, 1.0, -1.0), np.ones_like(labels)
    terms = _Collector(model, labels)

    values = 1.0 if shard.values is None else np.asarray(shard.values, float)
    terms.add(_owners(shard.offsets), rows[np.asarray(shard.features)], values)
    terms.add(examples, _row_of(BIAS_NAME, model), bias_of(model.options))
    if model.input.label_offset:
        terms.add_constants(examples, terms.bias_id, model.input.label_offset)
    if shard.base_scores is not None:
        is_scored = labels == len(model.labels) - 1
        terms.add_constants(examples, terms.base_id, is_scored * np.asarray(shard.base_scores))
    if shard.bounds is not None:
        has_step = ~np.isin(examples, shard.bounds)
        terms.add(examples[has_step], _row_of(TRANSITIONS_NAME, model), 1.0, of_steps=True)
        if shard.pair_offsets is not None:
            owners = _owners(shard.pair_offsets)
            terms.add(owners[has_step[owners]], rows[np.asarray(shard.pairs)][has_step[owners]], 1.0, of_steps=True)
    owners, features, shares = map(np.concatenate, zip(*terms.parts, strict=True))
    return Shares(owners, features, signs[owners] * shares, terms.names_of)


def _owners(offsets: memoryview) -> Ids:
    return np.arange(len(offsets) - 1).repeat(np.diff(offsets))


def _row_of(name: str, model: LinearModel) -> int:
    row = position_of(name, model.keys)
    return MISSING if row is None else row


class _Collector:
    """A feature's id is its row, or one of two after the rows. For a step, a multiple of their number is added."""

    def __init__(self, model: LinearModel, labels: Ids) -> None:
        self._model, self._labels = model, labels
        self._stride = len(model.keys) + 2
        self.base_id = len(model.keys)
        self.bias_id = min(_row_of(BIAS_NAME, model), len(model.keys) + 1)
        self.parts: list[_Terms] = []

    def add(self, owners: Ids, rows: Ids | int, values: NDArray[np.float64] | float, of_steps: bool = False) -> None:
        """Adds the terms that the model has a weight for."""
        rows, values = np.broadcast_to(rows, len(owners)), np.broadcast_to(values, len(owners))
        is_known = rows != MISSING
        owners, rows, values = owners[is_known], rows[is_known], values[is_known]
        previous = self._labels[owners - 1] if of_steps else np.full(len(owners), MISSING)
        parts = (np.asarray(each, np.uint32).data for each in (rows, previous, self._labels[owners]))
        cells = np.asarray(Addresses(**dict(zip(Addresses._fields, parts, strict=True))).cells())
        known_cells, weights = np.asarray(self._model.weights.cells), np.asarray(self._model.weights.weight)
        places = np.searchsorted(known_cells, cells)
        found = np.flatnonzero(places < len(known_cells))
        found = found[known_cells[places[found]] == cells[found]]
        features = rows[found] + (self._stride * (previous[found].astype(np.int64) + 1) if of_steps else 0)
        self.parts.append((owners[found], features, values[found] * weights[places[found]]))

    def add_constants(self, owners: Ids, feature: int, values: NDArray[np.float64] | float) -> None:
        self.parts.append((owners, np.full(len(owners), feature), np.broadcast_to(values, len(owners))))

    def names_of(self, features: Ids) -> list[str]:
        model, (steps, rows) = self._model, np.divmod(features, self._stride)
        own_names = iter(model.feature_names(rows[rows < self.base_id]))
        names = []
        for step, row in zip(steps.tolist(), rows.tolist(), strict=True):
            name = next(own_names) if row < self.base_id else _BASE_SCORE if row == self.base_id else BIAS_NAME
            if step:
                name = f"{'' if name == TRANSITIONS_NAME else name + ' '}(after {model.labels[step - 1]})"
            names.append(name)
        return names
