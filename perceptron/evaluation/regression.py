"""Scores predicted numbers against the right ones."""

import numpy as np
from numpy.typing import NDArray

from perceptron.evaluation.calibration import calibration_of
from perceptron.evaluation.metrics import DEVIANCE, MAE, R_SQUARED, RMSE, Figure
from perceptron.evaluation.scores import Scores

_LEAST_MEAN = 1e-15


def regression_scores(gold: NDArray[np.float64], predicted: NDArray[np.float64], are_counts: bool) -> Scores:
    constant = _figures(gold, np.full_like(gold, gold.mean()), are_counts)[0]
    return Scores(
        example_count=len(gold),
        figures=_figures(gold, predicted, are_counts),
        calibration=calibration_of(predicted, gold, constant, "the mean"),
    )


def _figures(gold: NDArray[np.float64], predicted: NDArray[np.float64], are_counts: bool) -> list[Figure]:
    mean_square, variance = float(np.square(gold - predicted).mean()), float(gold.var())
    figures = [
        RMSE.of(mean_square**0.5),
        MAE.of(float(np.abs(gold - predicted).mean())),
        R_SQUARED.of(1 - mean_square / variance if variance else float(not mean_square)),
    ]
    if not are_counts:
        return [*figures, DEVIANCE.of(mean_square)]
    log_ratios = np.log(np.where(gold > 0, gold, 1) / predicted.clip(_LEAST_MEAN))
    return [DEVIANCE.of(2 * float((gold * log_ratios - gold + predicted).mean())), *figures]
