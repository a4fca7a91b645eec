import numpy as np
import pytest

from perceptron.optimize.kernels.vectors import add_scaled, dot


@pytest.mark.parametrize("length", [0, 1, 7, 8, 9, 1001])
def test_vector_arithmetic(length):
    first, second = np.random.default_rng(length).normal(size=(2, length))
    assert dot(first, second) == pytest.approx(first @ second, rel=1e-12)
    expected = first - 0.3 * second
    add_scaled(first, -0.3, second)
    assert np.array_equal(first, expected)


def test_vectors_of_different_lengths_are_refused():
    with pytest.raises(ValueError, match="differ in length"):
        dot(np.ones(3), np.ones(2))
    with pytest.raises(ValueError, match="differ in length"):
        add_scaled(np.ones(3), 1, np.ones(2))
