"""How far a round of mixing moves, and how far back it goes when the objective has risen."""

from perceptron.core.records import Record, replace
from perceptron.learners.logistic.model import SvrgTraining
from perceptron.knobs import K

# Damping shortens the steps. They start long, and each round the damping goes a share of the way to its last value.
FIRST_DAMPING = K("d0", 1.0)
# A model that meets new data is worth more than zeros are, so its first steps are shorter.
WARM_DAMPING = 8.0
# The weights that the first round starts from are too poor to be an anchor, or to give momentum a direction.
_SHORTEST_RETREAT, _LONGEST_RETREAT = 0.5, 0.1  # what is left of a move that was rejected


class Pace(Record):
    damping: float
    base: float
    momentum: float = 0
    overshoot: float = 1
    fresh_share: float = 0
    crowding: float = 0
    curvature_kept: float = 0.4
    has_block: bool = True
    is_uniform: bool = False
    is_anchored: bool = True
    repeat: float = 1
    most_repeat: float = 1
    stretch: float = 1


def pace_of(training: SvrgTraining, has_block: bool, loss: str, mix: str, crowding: float) -> Pace:
    is_uniform, is_anchored = mix == "uniform", training.age >= 2
    has_momentum = is_anchored and not is_uniform and not training.rose
    is_plain = is_uniform or not training.age
    c = training.caution
    if has_block and training.age:
        two = training.age == 1
        return Pace(
            damping=c * (K("d2", 1.3) if two else K("dl", 7)),
            overshoot=K("over2", 0.85) if two else K("over", 1.15),
            fresh_share=K("fresh", 0.21) / c,
            base=K("base2", 0.45) if two else K("base", 0.9),
            crowding=crowding * K("fc", 1.3),
            repeat=K("prev2", 0.33) if two else K("prev", 0.9),
            most_repeat=K("bmax", 1.8),
            stretch=1 + K("st", 0.55) * min(training.gain * K("g2", 3), 1) * (loss != "squared"),
        )
    if has_block:
        return Pace(
            damping=training.damping,
            overshoot=K("over1", 0.8),
            is_anchored=False,
            base=K("base1", 1.4),
            has_block=bool(K("hb1", 1)),
        )
    return Pace(
        damping=training.damping * c,
        momentum=(0.4 if loss == "poisson" else K("nmom", 0.8)) * has_momentum,
        overshoot=1 if is_plain or loss == "poisson" else K("nover", 1.25),
        is_uniform=is_uniform,
        is_anchored=is_anchored,
        base=K("nbase", 2),
        curvature_kept=0.3,
        has_block=False,
    )


def after_acceptance(before: SvrgTraining, has_block: bool, loss: float, objective: float, gain: float) -> SvrgTraining:
    damping = before.damping + 0.12 * (40 - before.damping) * bool(before.age)
    return replace(
        _aged(before),
        damping=damping,
        loss=loss,
        objective=objective,
        rose=False,
        gain=gain,
        caution=before.caution if before.rose else before.caution ** K("rec", 0.5),
    )


def after_rejection(before: SvrgTraining, objective_at_anchor: float, kept: float) -> SvrgTraining:
    return replace(
        _aged(before),
        caution=min(before.caution * max(kept, 0.1) ** -K("rej", 0.6), 1e6),
        objective=objective_at_anchor,
        rose=True,
        gain=0.0,
    )


def share_kept(training: SvrgTraining, slope: float, rise: float) -> float:
    """Of a rejected move, on which the objective starts with this slope and ends with this rise."""
    if training.rose or not slope < 0:
        return 0
    lowest_of_parabola = -slope / (2 * (rise - slope))
    return min(lowest_of_parabola, _SHORTEST_RETREAT) if lowest_of_parabola > _LONGEST_RETREAT else _LONGEST_RETREAT


def _aged(training: SvrgTraining) -> SvrgTraining:
    return replace(training, round=training.round + 1, age=training.age + 1)
