"""`--c auto`: one run in which C rises step by step, each value starting from the weights of the one before."""

AUTO = "auto"
VALUES = [0.001 * 2.5**step for step in range(16)]  # up to about 900
STEPS_OF_PATIENCE = 2  # it ends this many values after the best
# Mixing trails the path, so its weights are those of a lower C. Against an exact solver on six sets, by this factor.
# A regression showed no such lag.
LAG_OF_MIXING = 1.8


def value_in_round(round: int, rounds_per_c: int) -> float:
    """Rounds count from 1."""
    return VALUES[min((round - 1) // rounds_per_c, len(VALUES) - 1)]


def best_value(losses: list[float], lag: float = 1) -> float:
    """Finds the lowest point of the parabola through the best three losses, which are of the first values."""
    best = losses.index(min(losses))
    shift = 0.0
    if 0 < best < len(losses) - 1:
        before, after = losses[best - 1] - losses[best], losses[best + 1] - losses[best]
        shift = (before - after) / (2 * (before + after))
    return float(f"{VALUES[best] * (VALUES[1] / VALUES[0]) ** shift / lag:.2g}")
