import re
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from perceptron.core import store
from perceptron.executors.memory.prepared import InMemory
from perceptron.learners.exact import objective
from perceptron.learning.learner import new_learner
from tests.cli.tools import call, predict, refusal, train
from tests.linear.optima import Problem, text_of, weights_of
from tests.support import libsvm_text, read_shard, tagged_text, write

EXACT = "--type", "tron", "--c", "1", "--tol", "1e-8"


def assert_optimal(model, problem):
    assert problem.of(model) == pytest.approx(problem.least_by_scipy(), rel=1e-9)


def objectives(text, *words):
    """Trains, and gives the objective that is printed after each round."""
    done = call("train-mp", "--input", write("rows", text), "--output", "model", "--debug", *words)
    return [float(figure.replace(",", "")) for figure in re.findall(r"objective ([\d,.]+)", done.stderr)]


def probabilities(model, text):
    return np.array([line.split("\t")[1:] for line in predict(model, text, "--scores").splitlines()[1:]], float)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(("c", "bias"), [(1, 1), (30, 0), (0.01, 2.5)])
def test_it_reaches_the_minimum(classes, c, bias):
    text = libsvm_text(200, classes=classes)
    assert_optimal(train(text, *EXACT, "--c", c, "--bias", bias), Problem(text, c, bias))
    assert any(feature == "(bias)" for feature, _ in weights_of("model")) == bool(bias)


@pytest.mark.parametrize("classes", [2, 3])
def test_row_and_class_weights_multiply_the_loss(classes):
    text = re.sub(r"(?m)^0 ", "-1 ", libsvm_text(200, classes=classes))
    rows = [line.split(" ", 1) for line in text.splitlines()]
    weights = np.random.default_rng(0).choice([0, 0.5, 4], len(rows))
    vw = "".join(f"{label} {weight} | {rest}\n" for (label, rest), weight in zip(rows, weights, strict=True))
    train(vw, *EXACT, "--c", 2, "--class-weight", "1=5")
    problem = Problem(text, 2 * weights * [5 if label == "1" else 1 for label, _ in rows])
    found = problem.dense({(name.lstrip("^"), label): each for (name, label), each in weights_of("model").items()})
    assert problem.at(found)[0] == pytest.approx(problem.least_by_scipy(), rel=1e-9)


def test_dna_has_the_probabilities_of_scikit_learn(corpus):
    text, test = (text_of(corpus(f"dna/{name}")) for name in ("dna.scale", "dna.scale.t"))
    problem = Problem(text + test)
    matrix = problem.matrix[:, problem.penalised[:, 0] > 0]
    cut, labels = text.count("\n"), problem.targets.argmax(axis=1)
    peer = LogisticRegression(solver="newton-cg", tol=1e-10).fit(matrix[:cut], labels[:cut])
    assert abs(probabilities(train(text, *EXACT), test) - peer.predict_proba(matrix[cut:])).max() < 1e-5


@pytest.mark.parametrize("classes", [2, 3])
def test_a_prior_is_the_centre_of_the_penalty(classes):
    old = train(libsvm_text(200, 1, classes, width=30), *EXACT, model="old")
    text = re.sub(r" 7:\S+", "", libsvm_text(60, 3, classes))  # it has new features, and lacks an old one
    assert_optimal(train(text, *EXACT, "--prior", old), Problem(text, prior=weights_of(old)))
    assert_optimal(train(text, *EXACT, "--prior", "model"), Problem(text, prior=weights_of(old)))  # no row counts twice


def test_a_binary_prior_is_shared_between_its_labels_when_a_third_appears():
    old = train(libsvm_text(200), *EXACT, model="old")
    halves = {}
    for (name, _), weight in weights_of(old).items():
        halves[name, "0"] = -weight / 2
        halves[name, "1"] = weight / 2
    text = libsvm_text(60, 1, classes=3)
    assert_optimal(train(text, *EXACT, "--prior", old), Problem(text, prior=halves))


def test_a_day_with_one_label_updates_a_prior():
    old = train(libsvm_text(200), *EXACT, model="old")
    text = re.sub(r"(?m)^1 ", "0 ", libsvm_text(20, 1))
    assert_optimal(train(text, *EXACT, "--prior", old), Problem(text, prior=weights_of(old), labels=[0, 1]))


def test_a_prior_is_not_inherited():
    text = libsvm_text(60, 1)
    updated = train(text, *EXACT, "--prior", train(libsvm_text(200), *EXACT, model="old"), model="updated")
    assert_optimal(train(text, "--init", updated, "--remember", 0), Problem(text))


def test_a_table_is_scaled_as_its_prior_was():
    def table(seed, mean):
        rng = np.random.default_rng(seed)
        sizes = rng.normal(mean, mean / 5, 200)
        return "y,size\n" + "".join(f"{int(size + rng.normal(0, 9) > mean)},{size:.2f}\n" for size in sizes)

    old = train(table(0, 100), *EXACT, "--format", "csv", "--formula", "y ~ size", model="old")
    new = train(table(1, 130), *EXACT, "--prior", old, "--c", "1e-9")
    assert probabilities(new, table(2, 100)) == pytest.approx(probabilities(old, table(2, 100)), abs=1e-5)


def test_an_unfit_prior_is_refused():
    def message(prior, *words):
        return refusal("train-mp", "--input", "model.txt", "--output", "new", *EXACT, "--prior", prior, *words)

    assert "needs a model such as tron can make, not mp" in message(train(libsvm_text(20)))
    unbiased = train(libsvm_text(20), *EXACT, "--bias", 0, model="unbiased")
    assert "leave INIT (--init) unset" in message(unbiased, "--init", train(libsvm_text(20), *EXACT))
    assert "absent: No such file" in message("absent")


@pytest.mark.parametrize("classes", [2, 3])
def test_it_polishes_a_mixed_model_and_mixing_stays_near_its_optimum(classes):
    text = libsvm_text(300, classes=classes)
    problem, cold = Problem(text), objectives(text, *EXACT)
    warm = objectives(text, *EXACT, "--init", train(text, "--type", "logistic", "--c", 1, model="mixed"))
    assert len(warm) < len(cold) and warm[0] < cold[0]
    assert_optimal("model", problem)
    mixed_again = train(text, "--type", "logistic", "--init", "model", model="again")
    assert problem.of(mixed_again) == pytest.approx(problem.of("model"), rel=1e-3)


def test_the_printed_objective_is_the_real_one_and_falls():
    text = libsvm_text(200)
    printed = objectives(text, *EXACT)
    assert printed == sorted(printed, reverse=True)
    assert printed[-1] == pytest.approx(Problem(text).of("model"), rel=1e-4)


@pytest.mark.parametrize("tolerance", [0.1, 1e-3])
def test_it_stops_at_the_first_round_within_the_tolerance_of_liblinear(tolerance):
    text = libsvm_text(300)
    problem = Problem(text)
    enough = tolerance * problem.targets.mean(axis=0).min() * np.linalg.norm(problem.at(problem.prior)[1])

    def norm():
        return np.linalg.norm(problem.at(problem.dense(weights_of("model")))[1])

    count = len(objectives(text, "--type", "tron", "--c", 1, "--tol", tolerance))
    assert norm() <= enough
    done = call("train-mp", "--input", "rows", "--output", "model", "--type", "tron", "--c", 1, "--max-iter", count - 1)
    assert norm() > enough
    assert f"warning: stopped at --max-iter={count - 1}, short of the optimum" in done.stderr


def test_the_largest_weights_and_values_that_are_accepted_do_not_overflow():
    text = "1 1e15 | a:1e15\n-1 1e15 | b:1e15\n"
    model = train(text, *EXACT, "--c", 1e12, "--class-weight", "1=1e12,-1=1e12")
    assert probabilities(model, text) == pytest.approx(np.array([[0, 1], [1, 0]]), abs=1e-6)


def test_sequences_are_refused():
    assert "takes rows" in refusal("train-mp", "--input", write("text", tagged_text(5)), "--output", "model", *EXACT)


@pytest.mark.parametrize("classes", [2, 3])
def test_shards_and_their_parts_sum_to_the_same_bytes_on_any_number_of_threads(monkeypatch, classes):
    monkeypatch.setattr(objective, "_LEAST_ENTRIES_A_PART", 1)
    texts = [libsvm_text(rows, rows, classes) for rows in (500, 300, 1)]
    readers, shards = zip(*(read_shard(text) for text in texts), strict=True)
    assert len(objective._row_ranges(shards[0], 10)) > 1
    learner = new_learner("tron", {"c": 1.0, "tol": 1e-8}, 0, "adaptive", None)
    for threads in 1, 2, 7:
        training = InMemory(learner, readers[0].spec, list(shards))
        training.ranks.threads = threads
        store.save(f"{threads}", training.train())
    assert Path("1").read_bytes() == Path("2").read_bytes() == Path("7").read_bytes()
    assert_optimal("1", Problem("".join(texts)))
