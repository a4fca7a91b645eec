"""The features of `s(x)`: a cubic spline with knots at quantiles, which is level beyond the first and the last.

It is a P-spline (Eilers and Marx 1996), whose penalty is on the differences of neighbouring B-splines' coefficients.
Cosines along those coefficients make that penalty diagonal. So feature k is the spline whose coefficients make k half
waves, scaled so that the plain penalty on the weights is the one on the differences. Saved models depend on all this.
"""

from functools import lru_cache
from math import cos, pi, sin, sqrt

_DIGITS = 10  # hosts agree on so many of a cosine


def wave_count(knot_count: int) -> int:
    """One less than there are B-splines, since the constant is left to the intercept."""
    return knot_count + 1 if knot_count > 1 else 0


@lru_cache
def waves(knot_count: int) -> list[float]:
    """[B-splines, waves]: the coefficients of each wave. The squares of a row's features add up to about 1."""
    splines = wave_count(knot_count) + 1
    heights = [1 / sin(pi * wave / (2 * splines)) for wave in range(1, splines)]
    scale = sqrt(sum(height**2 for height in heights) / 2)
    return [
        round(height / scale * cos(pi * wave * (spline + 0.5) / splines), _DIGITS)
        for spline in range(splines)
        for wave, height in enumerate(heights, 1)
    ]
