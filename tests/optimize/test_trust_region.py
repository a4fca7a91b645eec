from itertools import pairwise

import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der, rosen_hess

from perceptron.optimize import trust_region
from perceptron.optimize.trust_region import minimise


class Smooth:
    def __init__(self, value, gradient, hessian, scales=None):
        self.value, self.gradient, self.hessian, self.scales = value, gradient, hessian, scales

    def move_to(self, point):
        self.point = point.copy()
        return self.value(point), self.gradient(point)

    def hessian_product(self, vector):
        return self.hessian(self.point) @ vector

    def preconditioner(self):
        return np.ones_like(self.point) if self.scales is None else self.scales


def bowl(hessian, bottom, scales=None):
    def value(x):
        return (x - bottom) @ hessian @ (x - bottom) / 2

    return Smooth(value, lambda x: hessian @ (x - bottom), lambda x: hessian, scales)


def valley():
    return Smooth(rosen, rosen_der, rosen_hess)


@pytest.mark.parametrize("seed", range(5))
def test_it_finds_the_bottom_of_an_ill_conditioned_bowl(seed):
    rng = np.random.default_rng(seed)
    axes, bottom = np.linalg.qr(rng.normal(size=(30, 30)))[0], rng.normal(size=30)
    objective = bowl(axes * np.geomspace(1, 1e5, 30) @ axes.T, bottom, rng.uniform(1, 9, 30))
    *earlier, last = minimise(objective, np.zeros(30), None, 1e-8)
    assert last.converged and not any(each.converged for each in earlier)
    assert last.point == pytest.approx(bottom, abs=1e-8)


def test_a_perfect_preconditioner_needs_one_product():
    scales = np.geomspace(1, 1e6, 20)
    (only,) = minimise(bowl(np.diag(scales), np.ones(20), scales), np.zeros(20), None, 1e-6)
    assert only.cg_steps == 1 and only.point == pytest.approx(1)


def test_a_step_ends_at_the_edge_of_the_region(monkeypatch):
    monkeypatch.setattr(trust_region, "_FORCING", 1e-6)  # so that it takes several products to get there
    scales = np.array([1.0, 2, 5])
    for radius in 0.1, 2, 6, 8:
        first = next(minimise(bowl(np.diag([1.0, 9, 3]), np.full(3, 3.0), scales), np.zeros(3), radius, 1e-9))
        assert np.sqrt(first.point**2 @ scales) == pytest.approx(radius)


@pytest.mark.parametrize("start", [[-1.2, 1], [0, 3], [30, -30]])
def test_it_only_descends_through_negative_curvature(start):
    iterates = list(minimise(valley(), np.array(start, float), None, 1e-9))
    assert all(later.value < earlier.value for earlier, later in pairwise(iterates))
    assert iterates[-1].point == pytest.approx(1, abs=1e-7)


def test_it_backs_away_from_where_the_objective_is_not_finite():
    barrier = Smooth(
        lambda x: x[0] - np.log(x[0]) if x[0] > 0 else np.nan, lambda x: 1 - 1 / x, lambda x: np.diag(x**-2)
    )
    *_, last = minimise(barrier, np.array([50.0]), 1e6, 1e-6)
    assert last.point == pytest.approx(1, abs=1e-5)


def test_it_stalls_when_rounding_hides_any_further_gain():
    hill = Smooth(lambda x: 1e6 + np.sum(x**4), lambda x: 4 * x**3, lambda x: np.diag(12 * x**2))
    *_, last = minimise(hill, np.array([1.0, -2]), None, 0)
    assert last.stalled and not last.converged
    assert last.value == pytest.approx(1e6, rel=1e-13)


def test_a_start_at_the_minimum_is_the_only_iterate():
    (only,) = minimise(valley(), np.ones(4), None, 1e-9)
    assert only.converged and only.cg_steps == 0 and list(only.point) == [1] * 4


def test_it_resumes_exactly_from_any_iterate():
    def figures(iterates):
        return [(each.point.tobytes(), *each[1:]) for each in iterates]

    whole = list(minimise(valley(), np.array([-1.2, 1]), None, 1e-9))
    for number, each in enumerate(whole[:-1], 1):
        assert figures(minimise(valley(), each.point, each.radius, 1e-9)) == figures(whole[number:])
