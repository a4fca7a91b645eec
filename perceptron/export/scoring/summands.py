"""What each feature of a model adds to the sums from which a prediction is made."""

from typing import Any, NamedTuple

from numpy.typing import NDArray

from perceptron.core.errors import UserError

_MOST_NUMBERS = 2**27  # a file of ONNX holds 2 GB


class Summands(NamedTuple):
    """A feature that a row has, with the value x, adds the sum of `by_power[n][feature] * x**n`."""

    by_power: dict[int, NDArray[Any]]  # each is [features, sums]

    @property
    def width(self) -> int:
        return next(iter(self.by_power.values())).shape[1]


def check_size(feature_count: int, width: int) -> None:
    if feature_count * width > _MOST_NUMBERS:
        raise UserError(
            f"an export would hold {feature_count * width:,} weights, and can hold {_MOST_NUMBERS:,}; "
            "keep fewer with --compact --top, or train with a larger MIN_COUNT (--min-count)"
        )
