"""The waves of `s(x)` as polynomials, which any language can work out."""

from collections.abc import Sequence

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import NDArray

from perceptron.data.formats.tables.splines import wave_count, waves

_ORDER = 4


def starts_of_pieces(knots: Sequence[float]) -> list[float]:
    """The first piece is all up to the first knot, and the last is all beyond the last knot."""
    return [knots[0], *knots]


def wave_polynomials(knots: Sequence[float], power: int) -> NDArray[np.float64]:
    """[pieces, degrees, waves]: each wave to this power, in terms of x less the start of the piece."""
    coefficients = np.reshape(waves(len(knots)), (-1, wave_count(len(knots))))
    cubics = np.zeros((len(knots) + 1, _ORDER, coefficients.shape[1]))
    cubics[0, 0], cubics[-1, 0] = coefficients[0], coefficients[-1]
    for piece in range(len(knots) - 1):
        for at, spline in enumerate(_b_splines(knots, piece)):
            cubics[piece + 1, : len(spline.coef)] += np.outer(spline.coef.astype(float), coefficients[piece + at])
    result = np.ones_like(cubics[:, :1])
    for _ in range(power):
        result, lower = np.zeros((len(cubics), result.shape[1] + _ORDER - 1, cubics.shape[2])), result
        for degree in range(_ORDER):
            result[:, degree : degree + lower.shape[1]] += cubics[:, degree : degree + 1] * lower
    return result


def _b_splines(knots: Sequence[float], piece: int) -> list[Polynomial]:
    """The recursion of data/formats/tables/kernels/splines.pxd, on polynomials."""
    splines = [Polynomial([1.0])]
    for degree in range(1, _ORDER):
        carried = Polynomial([0.0])
        for i in range(degree):
            left, right = knots[max(piece + i + 1 - degree, 0)], knots[min(piece + i + 1, len(knots) - 1)]
            share = Polynomial([knots[piece] - left, 1.0]) / (right - left)
            splines[i], carried = carried + splines[i] * (1 - share), splines[i] * share
        splines.append(carried)
    return splines
