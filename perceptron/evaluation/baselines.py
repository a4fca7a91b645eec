"""Whether a model has learned anything."""

from math import fsum

from perceptron.core.errors import warn
from perceptron.evaluation.scores import Scores


def warn_if_no_better_than_constant(parts: list[Scores], data: str) -> None:
    """Several parts count by their means."""
    constants = [part.constant.value for part in parts if part.constant]
    metric = parts[0].deciding.metric
    if len(constants) == len(parts) and all(part.deciding.metric == metric for part in parts):
        ours = metric.of(fsum(part.deciding.value for part in parts) / len(parts))
        constant = metric.of(fsum(constants) / len(parts))
        if not ours.is_better_than(constant):
            warn(
                f"on {data}, the model is no better than a constant: {ours} against {constant.number}. "
                "It may overfit, its features may say little, or that data may be unlike the training data"
            )
