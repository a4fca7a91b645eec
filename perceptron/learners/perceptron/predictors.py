"""Predicting with a perceptron, whose scores need a scale to be log-odds."""

import numpy as np
from numpy.typing import NDArray

from perceptron.data.shard import Shard
from perceptron.learners.perceptron.model import PerceptronModel
from perceptron.linear.flags import bias_of
from perceptron.linear.predictor import LinearPredictor, softmax
from perceptron.sequence.tagger import Tagger

# All of these were fitted to the held-out parts of six corpora, whole and cut down. Training to a margin gives every
# model about the same scale. With few examples of each label, new data falls further short of that margin.
_LOG_ODDS_AN_UPDATE = 1.07
_USUAL_EXAMPLES_A_LABEL = 10_000
_POWER_OF_SCARCITY = 0.09
_LEAST_LOG_ODDS, _MOST_LOG_ODDS = 1.0, 1.55
_FACTOR_WITHOUT_MARGIN = 4.7  # uniform mixing has no margin, so its scores are smaller
_FACTOR_IF_EXTRAPOLATED = 0.7  # such weights overshoot the margin


def log_odds_an_update(model: PerceptronModel) -> float:
    scarcity = _USUAL_EXAMPLES_A_LABEL * len(model.labels) / max(model.examples, 1)
    log_odds = min(max(_LOG_ODDS_AN_UPDATE * scarcity**_POWER_OF_SCARCITY, _LEAST_LOG_ODDS), _MOST_LOG_ODDS)
    if model.training.is_extrapolated:
        return log_odds * _FACTOR_IF_EXTRAPOLATED
    return log_odds * _FACTOR_WITHOUT_MARGIN if model.training.is_uniform else log_odds


def score_scales(model: PerceptronModel, shard: Shard) -> NDArray[np.float32]:
    """[records]. An update moves an example's score by its squared length, so that is the unit of the scores."""
    offsets = np.asarray(shard.offsets)
    bounds = np.arange(shard.example_count + 1) if shard.bounds is None else np.asarray(shard.bounds)
    if shard.values is None:
        squares_before = offsets[bounds].astype(float)
    else:
        squares = np.square(shard.values, dtype=float).clip(max=1 if model.training.scales_values else np.inf)
        squares_before = np.append(0, np.cumsum(squares))[offsets[bounds]]
    squared_lengths = np.diff(squares_before) / np.diff(bounds) + bias_of(model.options) ** 2
    return (log_odds_an_update(model) / np.where(squared_lengths > 1e-30, squared_lengths, 1)).astype(np.float32)


class PerceptronTagger(Tagger):
    model: PerceptronModel

    def _scales(self, shard: Shard) -> NDArray[np.float32]:
        return score_scales(self.model, shard)


class PerceptronClassifier(LinearPredictor):
    model: PerceptronModel

    def probabilities(self, shard: Shard) -> NDArray[np.floating]:
        return softmax(self.linear_scores(shard) * score_scales(self.model, shard)[:, None])
