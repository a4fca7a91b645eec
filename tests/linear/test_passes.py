import numpy as np
import pytest
from scipy.special import logsumexp, softmax

from perceptron.learners.exact.kernels.passes import RowPasses
from perceptron.linear.kernels.addresses import width_for
from tests.kernel_shards import as_shard
from tests.linear.test_svrg import EXAMPLES, MODEL_ROWS, dense_matrix, loss_for, random_shard

FIRST, END = 3, EXAMPLES - 2


class Problem:
    """Random rows, in the kernel and as a dense matrix."""

    def __init__(self, seed, labels, valued=True, weighted=True, bias=0.7):
        self.rng = np.random.default_rng(seed)
        shard, costs = random_shard(self.rng, labels, valued, weighted), self.rng.uniform(0.5, 2, labels)
        self.width = width_for(labels)
        self.kernel = RowPasses(as_shard(shard), FIRST, END, loss_for(costs), bias)
        self.matrix = dense_matrix(shard, bias)[FIRST:END]
        right = shard["label_map"][shard["labels"]]
        self.costs = (costs[right] * shard.get("weights", 1))[FIRST:END, None]
        self.targets = np.eye(labels)[right[FIRST:END]]

    def vector(self):
        return self.rng.normal(size=MODEL_ROWS * self.width)

    def result(self):
        total = np.zeros(MODEL_ROWS * self.width)
        self.kernel.add_result(total)
        return total

    def at(self, weights):
        return self.kernel.gradient(weights), self.result()

    def plain(self, weights):
        """The loss, its gradient and its whole Hessian."""
        margins = self.matrix @ weights.reshape(MODEL_ROWS, self.width)
        margins = np.column_stack([0 * margins, margins]) if self.width == 1 else margins
        loss = (self.costs * self.targets * (logsumexp(margins, axis=1, keepdims=True) - margins)).sum()
        p = softmax(margins, axis=1)[:, -self.width :]
        gradient = self.matrix.T @ (self.costs * (p - self.targets[:, -self.width :]))
        hessian = sum(
            cost * np.kron(np.outer(row, row), np.diag(each) - np.outer(each, each))
            for cost, row, each in zip(self.costs, self.matrix, p, strict=True)
        )
        return loss, gradient.ravel(), hessian


@pytest.mark.parametrize("labels", [2, 3, 5])
@pytest.mark.parametrize("valued", [False, True])
@pytest.mark.parametrize(("weighted", "bias"), [(False, 0), (True, 0.7)])
@pytest.mark.parametrize("scale", [1, 1000])
def test_every_pass_matches_dense_numpy(labels, valued, weighted, bias, scale):
    problem = Problem(labels + scale, labels, valued, weighted, bias)
    weights = scale * problem.vector()
    loss, gradient, hessian = problem.plain(weights)
    assert problem.kernel.gradient(weights) == pytest.approx(loss, rel=1e-12)
    assert problem.result() == pytest.approx(gradient, abs=1e-11)
    for vector in problem.vector(), problem.vector():
        problem.kernel.hessian_product(vector)
        assert problem.result() == pytest.approx(hessian @ vector, abs=1e-5)
        problem.kernel.hessian_diagonal()
        assert problem.result() == pytest.approx(np.diag(hessian), abs=1e-5)


@pytest.mark.parametrize("labels", [2, 4])
@pytest.mark.parametrize("seed", range(4))
def test_derivatives_match_finite_differences(labels, seed):
    problem, step = Problem(seed, labels), 1e-5
    weights, direction = problem.vector(), problem.vector()
    (after, gradient_after), (before, gradient_before) = (problem.at(weights + s * direction) for s in (step, -step))
    assert problem.at(weights)[1] @ direction == pytest.approx((after - before) / (2 * step), rel=1e-6)
    problem.kernel.hessian_product(direction)
    assert problem.result() == pytest.approx((gradient_after - gradient_before) / (2 * step), abs=1e-5)
