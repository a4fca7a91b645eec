import sys

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

from perceptron.core import store
from perceptron.core.errors import UserError
from perceptron.core.records import replace
from perceptron.data.building import with_summary
from perceptron.executors.memory.prepared import InMemory
from perceptron.learners.logistic.learner import OBJECTIVE_BEFORE
from perceptron.learning.learner import new_learner
from perceptron.linear.mixing import mix_models
from perceptron.models.files import open_model
from perceptron.prediction.predictor import predictor_for
from tests.support import examples_of, indexed, libsvm_text, read_shard, run


def dealt(text, count, row_weights=None):
    """(spec, shards). Shards beyond the number of rows are empty."""
    lines = text.splitlines(keepends=True)
    reader, _ = read_shard(text, format="libsvm")
    shards = []
    for first in range(min(count, len(lines))):
        _, shard = read_shard("".join(lines[first::count]), format="libsvm")
        if row_weights is not None:
            shard = with_summary(replace(shard, weights=row_weights[first::count].astype("f").data))
        shards.append(shard)
    return reader.spec, shards + [reader.prepare([]) for _ in range(count - len(shards))]


def fit(text, shards=1, rounds=10, init=None, mix="adaptive", row_weights=None, min_count=1, **options):
    """With C = 1, unless it is given another or has a model to go on from."""
    learner = new_learner("logistic", options if init else {"c": 1.0} | options, 0, mix, init)
    return InMemory(learner, *dealt(text, shards, row_weights), rounds, min_count, init).train()


def weights_of(model):
    return {(feature, label): weight for feature, label, weight in predictor_for(model).entries(None)}


def predicted(model, text):
    return predictor_for(model).predict(read_shard(text, format="libsvm")[1], with_scores=True).scores


class Objective:
    """What logistic regression minimises on this text, in dense NumPy."""

    def __init__(self, text, costs=1.0, bias=None):
        examples = [
            (label, row | {"(bias)": 1 if bias is None else bias}) for label, row in examples_of(read_shard(text)[1])
        ]
        self.names = sorted({name for _, row in examples for name in row})
        labels = sorted({label for label, _ in examples})
        self.matrix = np.array([[row.get(name, 0) for name in self.names] for _, row in examples])
        self.truth = np.array([[label == each for each in labels] for label, _ in examples])
        self.costs = np.broadcast_to(costs, len(examples))
        self.fixed = int(len(labels) == 2)  # the first of two labels has no weights
        self.labels = labels[self.fixed :]
        self.penalised = np.repeat([name != "(bias)" or bias is not None for name in self.names], len(self.labels))

    def __call__(self, weights):
        margins = np.pad(self.matrix @ weights.reshape(len(self.names), -1), [(0, 0), (self.fixed, 0)])
        errors = self.costs[:, None] * (softmax(margins, axis=1) - self.truth)[:, self.fixed :]
        loss = self.costs @ (logsumexp(margins, axis=1) - margins[self.truth])
        penalised = weights * self.penalised
        return penalised @ penalised / 2 + loss, penalised + (self.matrix.T @ errors).ravel()

    def of(self, model):
        weights = weights_of(model)
        return self(np.array([weights.get((name, label), 0) for name in self.names for label in self.labels], float))[0]

    def at_zero(self):
        return self.costs.sum() * np.log(self.truth.shape[1])

    def gap(self, model):
        """How far the model is above the minimum, as a share of it."""
        zeros = np.zeros(len(self.names) * len(self.labels))
        return self.of(model) / minimize(self, zeros, jac=True, method="L-BFGS-B", tol=1e-12).fun - 1


def wide_text(rows):
    """Nearly separable bags of words, most of them rare."""
    rng = np.random.default_rng(0)
    truth, lines = rng.normal(size=3000), []
    for _ in range(rows):
        words, counts = np.unique(rng.zipf(1.2, rng.integers(5, 30)) % 3000, return_counts=True)
        pairs = " ".join(f"{word}:{count}" for word, count in zip(words, counts, strict=True))
        lines.append(f"{int(truth[words] @ counts > 0)} {pairs}\n")
    return "".join(lines)


@pytest.mark.parametrize(("shards", "most_gap"), [(1, 3e-4), (10, 0.01)])
@pytest.mark.parametrize("classes", [2, 4])
def test_ten_rounds_come_close_to_the_optimum(classes, shards, most_gap):
    text = libsvm_text(2000, classes=classes)
    assert Objective(text).gap(fit(text, shards)) < most_gap


def test_ten_rounds_come_close_on_wide_text():
    text = wide_text(1500)
    assert Objective(text).gap(fit(text, 10)) < 0.004


@pytest.mark.parametrize("mix", ["adaptive", "uniform"])
@pytest.mark.parametrize(("classes", "c", "bias"), [(2, 1, 1), (3, 0.1, 3), (2, 2, 0)])
def test_more_rounds_reach_the_optimum(mix, classes, c, bias):
    text = libsvm_text(500, classes=classes)
    assert Objective(text, c, bias).gap(fit(text, 4, 80, mix=mix, c=c, bias=bias)) == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize("classes", [2, 3])
def test_row_and_class_weights_multiply_the_loss(classes):
    text, row_weights = libsvm_text(500, classes=classes), np.random.default_rng(0).choice([0, 0.5, 2], 500)
    costs = row_weights * [3 if line.startswith("1") else 1 for line in text.splitlines()]
    model = fit(text, 4, 60, row_weights=row_weights, class_weight="1=3")
    assert Objective(text, costs).gap(model) == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize("shards", [1, 100])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("c", "scale"), [(0.01, ""), (100, ""), (1, "e4"), (1, "e12")])
def test_no_scale_makes_it_diverge(shards, classes, c, scale):
    lines = [line.split() for line in libsvm_text(1000, classes=classes).splitlines()]
    text = "".join(f"{label} {' '.join(pair + scale for pair in pairs)}\n" for label, *pairs in lines)
    objective = Objective(text, c)
    most_share = 0.8 if c == 0.01 else 0.2  # a strong penalty keeps the optimum near the start
    assert objective.of(fit(text, shards, c=c)) < most_share * objective.at_zero()


def test_overflow_is_refused():
    with pytest.raises(UserError, match="lower --c"):
        fit("0 1:1e15\n1 2:1e15\n", row_weights=np.full(2, 1e15), c=1e12)


def test_rows_sorted_by_label_do_no_harm():
    text = "".join(sorted(libsvm_text(20_000).splitlines(keepends=True)))
    assert Objective(text).gap(fit(text)) < 5e-4


def test_the_summary_has_the_objective_of_the_round_before():
    text = libsvm_text(300, classes=3)
    learner, states = new_learner("logistic", {"c": 1.0}, 0, "adaptive", None), []
    InMemory(learner, *dealt(text, 3), 4, on_round=states.append).train()
    (figure,) = learner.summary(states[-1])
    assert figure.metric == OBJECTIVE_BEFORE
    assert figure.value == pytest.approx(Objective(text).of(fit(text, 3, 3)))


def test_uniform_mixing_is_the_mean_of_the_shards_weights():
    spec, shards = dealt(wide_text(90), 3)
    learner, (schema, shards) = new_learner("logistic", {}, 0, "uniform"), indexed(spec, shards)
    state = learner.start(schema, None)
    for _ in range(4):
        changes = [learner.step(state, shard, job) for job, shard in enumerate(shards, 1)]
        # A change has three values for each weight, of which the first is how far it moved.
        own = np.tile(state.weight, (3, 1))
        for weights, change in zip(own, changes, strict=True):
            weights[np.asarray(change.places)] += change.values[::3]
        state = learner.advance(state, learner.combine(changes))
        np.testing.assert_allclose(state.weight, own.mean(axis=0), atol=1e-6)


@pytest.mark.parametrize("c", [1.0, "auto"])
@pytest.mark.parametrize(("classes", "shards"), [(2, 1), (3, 4)])
def test_one_round_at_a_time_gives_the_same_bytes(classes, shards, c):
    text, model = libsvm_text(300, classes=classes), None
    for _ in range(9):
        model = fit(text, shards, 1, model, c=c)
        store.save("model", model)
        model = open_model("model")
    assert store.to_bytes(model) == store.to_bytes(fit(text, shards, 9, c=c))


def test_a_warm_start_may_change_the_number_of_shards():
    text = libsvm_text(500)
    assert Objective(text).gap(fit(text, 7, 1, fit(text, 2, 40))) == pytest.approx(0, abs=1e-4)


def test_a_warm_start_may_change_the_objective():
    text = libsvm_text(500)
    assert Objective(text, 0.05).gap(fit(text, 4, 10, fit(text, 4), c=0.05)) < 5e-4


def test_new_data_brings_features_and_labels_and_leaves_the_rest():
    old = fit(libsvm_text(300))
    new_text = "0 100:1\n1 101:1\n2 102:1\n" * 50
    new = fit(new_text, 2, init=old)
    assert list(predicted(new, new_text).argmax(axis=1)[:3]) == [0, 1, 2]
    kept = {name: weight for (name, _), weight in weights_of(old).items() if name != "(bias)"}
    weights = weights_of(new)
    assert {name: weights[name, "1"] - weights[name, "0"] for name in kept} == kept


def test_shards_trained_alone_and_averaged_make_a_usable_model():
    lines, model = libsvm_text(2000).splitlines(keepends=True), None
    for _ in range(5):
        model = mix_models([fit("".join(lines[i::4]), 1, 1, model) for i in range(4)], [1] * 4, None)
    held_out = libsvm_text(1000, seed=1)
    assert np.mean(predicted(model, held_out).argmax(axis=1) == Objective(held_out).truth.argmax(axis=1)) > 0.925


def test_shards_may_be_empty_or_have_one_class():
    text = "0 1:1 2:1\n1 2:1 3:1\n0 1:1\n"
    assert Objective(text).gap(fit(text, 5, 40)) == pytest.approx(0, abs=1e-4)


def test_one_class_is_always_predicted_and_a_second_can_follow():
    model = fit("1 1:1\n1 2:1\n")
    assert predicted(model, "1 1:1\n").tolist() == [[1]]
    text = libsvm_text(300)
    assert Objective(text).gap(fit(text, init=model)) < 2e-3


def test_rare_features_get_no_weight():
    assert {name for name, _ in weights_of(fit("0 1:1 2:1\n1 2:2 3:1\n", 2, min_count=2))} == {"2", "(bias)"}


def test_jobs_start_without_numpy():
    run(sys.executable, "-c", "import sys, perceptron.learners.logistic.learner; assert 'numpy' not in sys.modules")
