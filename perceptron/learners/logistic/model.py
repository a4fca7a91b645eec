"""The models of `logistic` and `regression`, which hold all that the rounds need to go on."""

from math import isfinite

from perceptron.core.errors import require
from perceptron.core.records import F32, Array
from perceptron.linear.flags import cost_of
from perceptron.linear.model import PenalisedModel, Training
from perceptron.linear.weights import Weights

# For its step sizes, the logistic loss adds the squared error to the curvature, which about doubles it.
LOGISTIC_INFLATION = 2.0
# A model has weights that no round has tried only after so few rounds, when the last tried ones are far behind.
_MOST_ROUNDS_UNTRIED = 3


class SvrgWeights(Weights):
    """In a state, `weight` is what the next round tries, and `anchor` is the best that any round has."""

    anchor: F32  # [cells]
    gradient: F32  # [cells]: of the loss, at the anchor
    curvature: F32  # [cells]: the same


class SvrgTraining(Training):
    problem: int  # a fingerprint of the data and the flags that the gradient belongs to
    age: int  # how many rounds it has had on those
    damping: float
    objective: float | None  # at the anchor; None before the first round on them
    loss: float | None = None  # the same, without the penalty. Models of formats 1 and 2 have none
    caution: float = 1.0  # shortens the steps after a round that was rejected
    gain: float = 0.0  # the share by which the objective fell in the last round
    rose: bool  # whether the last round's weights were worse than the anchor, and so were rejected
    inflation: float | None = None  # `curvature` is about this many times the second derivative
    discount: float | None = None  # see linear/strengths.py; only if the penalty is learned
    last_steps: list[float] | None = None  # likewise, as in `StrengthSearch`

    @property
    def predicts_with_anchor(self) -> bool:
        """If so, `weight` and `anchor` change places in the model."""
        return self.loss is not None and (self.rose or self.age > _MOST_ROUNDS_UNTRIED)

    def check(self) -> None:
        super().check()
        require(0 <= self.age <= self.round and 0 < self.damping < float("inf"), "its step sizes are out of range")
        require(self.objective is not None or not self.age, "its objective is missing")
        require(1 <= self.caution < float("inf") and 0 <= self.gain <= 1, "its step sizes are out of range")
        require(all(map(isfinite, self.last_steps or [])), "its strengths are out of range")
        for factor in self.inflation, self.discount:
            require(0 < (factor or 1) < float("inf"), "its curvatures are out of range")


class SvrgModel(PenalisedModel):
    weights: SvrgWeights
    training: SvrgTraining

    def latest_curvature(self) -> Array:
        import numpy as np

        inflation = self.training.inflation or LOGISTIC_INFLATION
        return np.abs(self.weights.curvature, dtype=float) / (inflation * cost_of(self.options))

    def latest_gradient(self) -> Array:
        import numpy as np

        return np.asarray(self.weights.gradient, float) / cost_of(self.options)
