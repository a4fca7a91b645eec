"""The sums that the steps make for the block, the objective and the strengths, each beside a twin in dense NumPy."""

import numpy as np
import pytest
from scipy.linalg import block_diag

from perceptron.core.kernels.sorted_keys import MISSING
from perceptron.learners.logistic.kernels.block import Block
from perceptron.linear.fit_sums import RowSums
from perceptron.linear.kernels.addresses import width_for
from perceptron.linear.kernels.fit import Fit
from perceptron.linear.kernels.penalty import Penalty
from perceptron.linear.kernels.shares import Shares
from perceptron.linear.overlap import SketchPlan
from tests.kernel_shards import as_shard
from tests.linear.test_logistic import dealt, wide_text
from tests.linear.test_svrg import MODEL_ROWS, dense_matrix, loss_for, probabilities, random_shard, random_state
from tests.support import indexed

BIAS = 0.5
each_problem = pytest.mark.parametrize(("seed", "labels"), [(0, 2), (1, 2), (2, 3), (3, 5)])


class Problem:
    def __init__(self, seed, labels, l1=0.0):
        self.rng, self.width = np.random.default_rng(seed), width_for(labels)
        self.state, arrays = random_state(self.rng, labels), random_shard(self.rng, labels, True, False)
        self.shard, self.loss, self.matrix = as_shard(arrays), loss_for(np.ones(labels)), dense_matrix(arrays, BIAS)
        self.truth = np.eye(labels)[arrays["label_map"][arrays["labels"]], -self.width :]
        self.counts, self.strengths = self.state["counts"], self.state["strengths"][:, None]
        self.penalty, self.shares = Penalty(l1, 2, self.state["strengths"], self.width), Shares(None, self.counts)
        self.used = self.counts[:, None] > 0
        self.row_count = 4 * int(np.median(self.counts)) + 2
        self.is_dense = self.counts[:, None] >= self.row_count / 4

    def fit(self):
        plan = SketchPlan(row_count=self.row_count, column=self.width - 1, own_slots=[])
        return Fit(*self.flat("weight", "curvature"), self.counts, self.penalty, 0.7, None, plan)

    def flat(self, *names):
        return [self.state[name].ravel() for name in names]

    def predicted(self):
        return np.array([probabilities(margins) for margins in self.matrix @ self.state["weight"]])


@each_problem
def test_the_block_takes_the_newton_step_of_its_unknowns(seed, labels):
    problem = Problem(seed, labels)
    state, width, is_in = problem.state, problem.width, problem.state["places"] != MISSING
    state["counts"][:] = 1
    own_moves = (problem.rng.normal(size=(MODEL_ROWS, width)) * ~is_in[:, None]).astype("f").ravel()
    block = Block(*problem.flat("weight", "anchor"), state["places"], is_in.sum(), problem.penalty)
    shares = Shares(None, state["counts"])
    step = block.solve(
        block.equations(problem.shard, problem.loss, BIAS, 1, own_moves, *problem.flat("gradient"), shares)
    )

    by_margins = block_diag(*(np.diag(p) - np.outer(p, p) for p in problem.predicted()))
    design, l2 = np.kron(problem.matrix, np.eye(width)), 2 * problem.strengths.repeat(width)
    hessian = design.T @ by_margins @ design + np.diag(l2)
    last_move = ((state["weight"] - state["anchor"]) * ~is_in[:, None]).ravel()
    directions = np.column_stack([np.eye(MODEL_ROWS * width)[:, is_in.repeat(width)], last_move])
    gradient = state["gradient"].ravel() + l2 * state["weight"].ravel() + hessian @ own_moves
    expected = np.linalg.solve(directions.T @ hessian @ directions, -directions.T @ gradient)
    np.testing.assert_allclose(step, expected, atol=1e-4)
    moved = block.stepped(state["weight"].ravel().data, step, 1, step[-1])
    np.testing.assert_allclose(moved, state["weight"].ravel() + directions @ expected, atol=1e-4)


@each_problem
def test_the_penalty_along_a_move(seed, labels):
    problem = Problem(seed, labels, l1=0.3)
    anchor, weight, gradient = (problem.state[name] * problem.used for name in ("anchor", "weight", "gradient"))
    at_anchor, at_weight = ((problem.strengths * (w**2 + 0.3 * abs(w))).sum() for w in (anchor, weight))
    slope = (weight - anchor) * (gradient + 2 * problem.strengths * anchor)
    slope += 0.3 * problem.strengths * (abs(weight) - abs(anchor))
    found = problem.penalty.along(*problem.flat("anchor", "weight", "gradient"), problem.shares)
    assert found == pytest.approx((at_anchor, at_weight, slope.sum()), rel=1e-5)


@each_problem
def test_a_newton_step_on_one_weight_finds_the_lowest_point(seed, labels):
    problem = Problem(seed, labels, l1=0.3)
    weight, gradient, curvature = (problem.state[name] for name in ("weight", "gradient", "curvature"))
    tried = np.linspace(-5, 5, 10_001)[:, None, None]
    values = gradient * (tried - weight) + curvature / 4 * (tried - weight) ** 2
    values += problem.strengths * (tried**2 + 0.3 * abs(tried))
    found = problem.penalty.newton_steps(*problem.flat("weight", "gradient", "curvature"), 0.5, problem.shares)
    np.testing.assert_allclose(found, (tried.ravel()[values.argmin(axis=0)] * problem.used).ravel(), atol=1e-3)


@each_problem
def test_the_sums_of_each_field(seed, labels):
    problem = Problem(seed, labels)
    fields = problem.rng.choice([0, 1, 2, MISSING], MODEL_ROWS).astype("I")
    weight, curvature = problem.state["weight"], problem.state["curvature"]
    effective = 0.7 * curvature / (0.7 * curvature + 2 * problem.strengths)
    sketched = problem.is_dense * (np.arange(problem.width) == problem.width - 1)
    terms = [2 * weight**2, effective, effective**2, weight**2 * curvature, effective * problem.is_dense]
    terms = np.array([*terms, effective * sketched, sketched]) * problem.used
    by_column = np.stack([weight * curvature, curvature], axis=2) * problem.used[..., None]
    expected = [
        [*terms[:, fields == field].sum(axis=(1, 2)), *by_column[fields == field].sum(axis=0).ravel()]
        for field in range(3)
    ]
    np.testing.assert_allclose(problem.fit().field_sums(fields, 3, problem.shares), np.ravel(expected), 1e-5, 1e-6)


@each_problem
def test_the_sums_over_rows(seed, labels):
    problem = Problem(seed, labels)
    sums, p = RowSums.unpacked(problem.fit().row_sums(problem.shard, problem.loss, BIAS, False)), problem.predicted()
    assert sums.squared_slopes == pytest.approx(np.square(p - problem.truth).sum(), rel=1e-4)
    assert sums.bend == pytest.approx((p * (1 - p)).sum(), rel=1e-4)
    of_other_rows = 0.7 * problem.state["curvature"] * (1 - 1 / np.maximum(problem.counts[:, None], 1))
    variances = problem.matrix**2 @ (problem.used / (2 * problem.strengths + of_other_rows))
    spare = p * (1 - p) if labels == 2 else p
    spare /= 1 + spare * variances
    expected = spare.sum() - (labels > 2) * (np.square(spare).sum(axis=1) / spare.sum(axis=1)).sum()
    assert sums.spare_bend == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("min_count", [1, 3])
def test_the_shards_shares_make_up_the_whole(min_count):
    schema, shards = indexed(*dealt(wide_text(60), 7), min_count)
    uses = schema.uses()
    weight, penalty = (
        np.random.default_rng(0).normal(size=len(uses)).astype("f"),
        Penalty(0, 1, np.ones(len(uses), "f"), 1),
    )
    parts = [penalty.along(weight, weight, weight, Shares(shard, uses))[1] for shard in shards]
    assert sum(parts) == pytest.approx(np.square(weight[np.asarray(uses) > 0], dtype=float).sum() / 2)
