"""L-BFGS and OWL-QN, against SciPy and scikit-learn."""

from itertools import islice, repeat

import numpy as np
import pytest
from scipy import optimize
from sklearn import linear_model

import perceptron
from perceptron.optimize.lbfgs import minimise


class Smooth:
    def __init__(self, value, gradient, size):
        self.move_to = lambda point: (float(value(point)), gradient(point))
        self.preconditioner = lambda: np.ones(size)


ROSENBROCK = Smooth(optimize.rosen, optimize.rosen_der, 6)


def test_rosenbrock():
    *_, last = islice(minimise(ROSENBROCK, np.zeros(6), [], None, repeat(10)), 30)
    assert last.point == pytest.approx(np.ones(6), abs=1e-5)


@pytest.mark.parametrize("l1", [None, np.full(6, 0.5)])
def test_it_resumes_exactly(l1):
    first, second = islice(minimise(ROSENBROCK, np.zeros(6), [], l1, repeat(7)), 2)
    resumed = next(minimise(ROSENBROCK, first.point, first.history, l1, repeat(7)))
    assert resumed.point.tobytes() == second.point.tobytes()


@pytest.mark.parametrize("seed", range(8))
def test_the_lasso(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(30, 40)) + rng.normal(size=(30, 1))
    y = X[:, :3].sum(axis=1) + rng.normal(size=30)
    squares = Smooth(lambda w: ((X @ w - y) ** 2).sum() / 2, lambda w: X.T @ (X @ w - y), 40)
    *_, last = islice(minimise(squares, np.zeros(40), [], np.full(40, 6.0), repeat(10)), 100)
    expected = linear_model.Lasso(6 / 30, fit_intercept=False, tol=1e-12, max_iter=100_000).fit(X, y).coef_
    assert last.point == pytest.approx(expected, abs=1e-4)
    assert np.array_equal(last.point == 0, expected == 0)


@pytest.mark.parametrize("classes", [2, 3])
def test_rows_get_the_model_of_tron_and_exact_zeros(classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 8))
    y = (X[:, :classes] + rng.gumbel(size=(200, classes))).argmax(axis=1)
    exact = {
        solver: perceptron.LogisticRegression(C=1, solver=solver, tol=1e-9).fit(X, y) for solver in ("tron", "lbfgs")
    }
    assert exact["lbfgs"].predict_proba(X) == pytest.approx(exact["tron"].predict_proba(X), abs=1e-4)
    perceptron.LogisticRegression(solver="lbfgs", l1=20, l2=0).fit(X, y).save("sparse")
    sparse = perceptron.load("sparse")
    assert (sparse.l1, np.flatnonzero(sparse.coef_.any(axis=0)).tolist()) == (20, list(range(classes)))
