"""The scores of a linear model or a factorisation machine."""

from collections.abc import Callable, Sequence

import numpy as np

from perceptron.data.keys import BIAS_NAME, position_of
from perceptron.export.scoring.language import Value
from perceptron.export.scoring.summands import Summands, check_size
from perceptron.learners.logistic.factors.model import FactorModel
from perceptron.linear.flags import bias_of
from perceptron.linear.model import LinearModel
from perceptron.linear.weights import dense_width


def scores_of(model: LinearModel, sums_of: Callable[[Summands], Value], offsets: Sequence[Value]) -> Value:
    """There is a score for each label. But of two labels that exclude each other, only the second has one."""
    shape = len(model.labels), model.input.several_labels
    check_size(len(model.keys), dense_width(*shape))
    dense = model.weights.dense(model.weights.weight, len(model.keys), *shape)
    weights = np.asarray(dense).reshape(-1, dense_width(*shape))
    constant = np.full(weights.shape[1], model.input.label_offset or 0.0)
    if (bias_row := position_of(BIAS_NAME, model.keys)) is not None:
        constant += bias_of(model.options) * weights[bias_row].astype(float)
    if isinstance(model, FactorModel):
        constant += model.factor_training.intercept.value
        sums = _with_pairs(model, weights, bias_row, sums_of)
    else:
        sums = sums_of(Summands({1: weights}))
    return sums.language.total([sums, *offsets, sums.language.constant(constant)])


def _with_pairs(
    model: FactorModel, weights: np.ndarray, bias_row: int | None, sums_of: Callable[[Summands], Value]
) -> Value:
    """The pairs add up to half the square of the sum of the features' factors, less half the sum of their squares."""
    factors = np.asarray(model.factors).reshape(-1, model.factor_count)
    factors = factors[:, factors.any(axis=0)].astype(float)
    if not factors.size:
        return sums_of(Summands({1: weights}))
    check_size(len(factors), 3 * (1 + factors.shape[1]))
    means, half_squares = np.asarray(model.means, float)[:, None], np.square(factors).sum(axis=1, keepdims=True) / 2
    # The first sum is of weight * x - half_square * (x - mean)^2, and the others are of factor * (x - mean).
    by_power = {
        0: np.hstack([-half_squares * means**2, -factors * means]),
        1: np.hstack([weights + 2 * half_squares * means, factors]),
        2: np.hstack([-half_squares, np.zeros_like(factors)]),
    }
    sums = sums_of(Summands(by_power))
    language = sums.language
    of_constant = np.zeros(factors.shape[1]) if bias_row is None else factors[bias_row]
    squares = (language.part(sums, 1, sums.width) + of_constant) ** 2.0
    return language.part(sums, 0, 1) + (language.sum_across(squares) - of_constant @ of_constant) / 2.0


def probability_of(log_odds: Value) -> Value:
    language = log_odds.language
    return language.constant(1.0) / (language.apply("exp", log_odds * -1.0) + 1.0)


def number_of(model: LinearModel, score: Value) -> Value:
    return score.language.apply("exp", score) if model.input.has_log_link else score
