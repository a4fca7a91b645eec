"""Scores predicted numbers against the right ones."""

import numpy as np
from numpy.typing import NDArray

from perceptron.evaluation.calibration import calibration_of
from perceptron.evaluation.metrics import DEVIANCE, MAE, R_SQUARED, RMSE, Figure
from perceptron.evaluation.ranking import Weights
from perceptron.evaluation.scores import Scores

_LEAST_MEAN = 1e-15


def regression_scores(
    gold: NDArray[np.float64], predicted: NDArray[np.float64], weights: Weights, variance_power: float
) -> Scores:
    def mean(values: NDArray[np.float64]) -> float:
        return float(np.average(values, weights=weights))

    # About the first label, so that equal labels have a variance of exactly 0.
    best_constant = gold[0] + mean(gold - gold[0])
    variance = mean(np.square(gold - best_constant))

    def figures_of(predicted: NDArray[np.float64]) -> list[Figure]:
        mean_square = mean(np.square(gold - predicted))
        figures = [
            RMSE.of(mean_square**0.5),
            MAE.of(mean(np.abs(gold - predicted))),
            R_SQUARED.of(1 - mean_square / variance if variance else float(not mean_square)),
        ]
        if not variance_power:
            return [*figures, DEVIANCE.of(mean_square)]
        return [DEVIANCE.of(2 * mean(_half_deviances(gold, predicted.clip(_LEAST_MEAN), variance_power))), *figures]

    constant = figures_of(np.full_like(gold, best_constant))[0]
    return Scores(
        example_count=len(gold),
        figures=figures_of(predicted),
        calibration=calibration_of(predicted, gold, weights, constant, "the mean"),
    )


def _half_deviances(gold: NDArray[np.float64], means: NDArray[np.float64], power: float) -> NDArray[np.float64]:
    if power == 1:
        return gold * np.log(np.where(gold > 0, gold, 1) / means) - gold + means
    if power == 2:
        return np.log(means / gold) + gold / means - 1
    at_gold = gold ** (2 - power)
    return (means ** (2 - power) - at_gold) / (2 - power) + (gold * means ** (1 - power) - at_gold) / (power - 1)
