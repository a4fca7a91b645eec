"""How far a round of mixing moves, and how far back it goes when the objective has risen.

The numbers were fitted to the objective after ten rounds, on the training parts of many kinds of data. They change how
soon the minimum is reached, and not where it is.
"""

from math import sqrt

from perceptron.core.records import Record, replace
from perceptron.learners.logistic.model import SvrgTraining
from perceptron.linear.kernels.losses import exponential, logarithm

# Without a block, steps start long, and each round the damping goes a share of the way to its last value.
FIRST_DAMPING, _LAST_DAMPING, _DAMPING_RATE = 1.0, 40.0, 0.12
# A model that meets new data is worth more than zeros are, so its first steps are shorter.
WARM_DAMPING = 8.0
# The weights that the first round starts from are too poor to be an anchor, or to give momentum a direction.
_ANCHORED_FROM_AGE = 2
_MOMENTUM, _OVERSHOOT = 0.8, 1.25
# The exponential punishes overshooting, so a loss with a log link gets none, and less momentum.
_LOG_LINK_MOMENTUM = 0.4
# Far from the minimum of a loss that flattens out, Newton steps fall short. A round with a large gain is far.
_LARGE_GAIN, _MOST_STRETCH = 1 / 3, 0.55

_LEAST_KEPT, _MOST_KEPT = 0.1, 0.5  # of a move that was rejected
_MOST_CAUTION = 1e6


class Pace(Record):
    """The settings of one round."""

    # A step size is 1 / (base * the penalty's curvature + damping * the loss's), more or less; see `Round.step_size`.
    damping: float
    base: float
    is_anchored: bool = True
    has_block: bool = True

    # The mix.
    is_uniform: bool = False
    overshoot: float = 1.0  # lengthens the mean of the shards' moves
    momentum: float = 0.0  # the share of the last move that is made again, if there is no block to say
    fresh_share: float = 0.0  # of a Newton step on each weight alone, by the gradient that this round has summed
    crowding: float = 0.0  # shortens that step for each row that has the feature
    curvature_kept: float = 0.4  # a curvature falls at most to this share of the last round's

    # The block's step.
    stretch: float = 1.0  # lengthens it
    repeat: float = 1.0  # multiplies the momentum that it finds for the other weights
    most_repeat: float = 1.8


_FIRST_WITH_BLOCK = Pace(damping=FIRST_DAMPING, base=1.4, overshoot=0.85, is_anchored=False)
_SECOND_WITH_BLOCK = Pace(damping=1.3, base=0.45, overshoot=0.92, fresh_share=0.26, crowding=1.3, repeat=0.33)
_LATER_WITH_BLOCK = Pace(damping=7.0, base=0.9, overshoot=1.15, fresh_share=0.21, crowding=1.8, repeat=0.85)


def pace_with_block(training: SvrgTraining, loss: str, row_length: float, row_count: int) -> Pace:
    if not training.age:
        return replace(_FIRST_WITH_BLOCK, damping=training.damping)
    usual = _SECOND_WITH_BLOCK if training.age == 1 else _LATER_WITH_BLOCK
    return replace(
        usual,
        damping=usual.damping * training.caution,
        fresh_share=usual.fresh_share / training.caution,
        crowding=usual.crowding * row_length / row_count,
        stretch=1.0 if loss == "squared" else 1 + _MOST_STRETCH * min(training.gain / _LARGE_GAIN, 1),
    )


def pace_without_block(training: SvrgTraining, has_log_link: bool, mix: str) -> Pace:
    is_uniform, is_anchored = mix == "uniform", training.age >= _ANCHORED_FROM_AGE
    has_momentum = is_anchored and not is_uniform and not training.rose
    return Pace(
        damping=training.damping * training.caution,
        base=2.0,
        is_anchored=is_anchored,
        has_block=False,
        is_uniform=is_uniform,
        overshoot=1.0 if is_uniform or not training.age or has_log_link else _OVERSHOOT,
        momentum=has_momentum * (_LOG_LINK_MOMENTUM if has_log_link else _MOMENTUM),
        curvature_kept=0.3,
    )


def after_acceptance(before: SvrgTraining, loss: float, objective: float, objective_at_anchor: float) -> SvrgTraining:
    """Caution wears off, but not through the retreat that follows a rejection."""
    return replace(
        _aged(before),
        damping=before.damping + _DAMPING_RATE * (_LAST_DAMPING - before.damping) * bool(before.age),
        caution=before.caution if before.rose else sqrt(before.caution),
        loss=loss,
        objective=objective,
        gain=1 - objective / objective_at_anchor if objective_at_anchor else 0.0,
        rose=False,
    )


def after_rejection(before: SvrgTraining, objective_at_anchor: float, kept: float) -> SvrgTraining:
    """The further the move was too long, the shorter the next steps are."""
    caution = min(before.caution * exponential(-0.6 * logarithm(max(kept, _LEAST_KEPT))), _MOST_CAUTION)
    return replace(_aged(before), caution=caution, objective=objective_at_anchor, gain=0.0, rose=True)


def share_kept(training: SvrgTraining, slope: float, rise: float) -> float:
    """Of a rejected move, on which the objective starts with this slope and ends with this rise."""
    if training.rose or not slope < 0:
        return 0
    lowest_of_parabola = -slope / (2 * (rise - slope))
    return min(lowest_of_parabola, _MOST_KEPT) if lowest_of_parabola > _LEAST_KEPT else _LEAST_KEPT


def _aged(training: SvrgTraining) -> SvrgTraining:
    return replace(training, round=training.round + 1, age=training.age + 1)
