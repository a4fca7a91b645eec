import pickle
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model
from sklearn.datasets import load_svmlight_file
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

import perceptron
from perceptron import LogisticRegression, Perceptron, RandomForest
from perceptron.core.records import replace
from perceptron.models.files import open_model
from tests.cli.tools import call, predict, train
from tests.make.runs import make
from tests.support import libsvm_text, write


def matrix_of(text):
    return load_svmlight_file(write("rows.svm", text), zero_based=True, n_features=40)


def flights(rows, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"origin": rng.choice(["EWR", "JFK", None], rows), "miles": rng.normal(5e4, 900, rows)})
    frame["gate"] = pd.Categorical(rng.integers(1, 4, rows))
    late = (frame.origin == "EWR") * 3 + (frame.miles - 5e4) / 400 + (frame.gate == 2) * 2 + rng.logistic(size=rows) > 1
    frame.loc[::9, "miles"] = np.nan
    return frame, pd.Series(np.where(late, "late", "on time"), name="status")


@pytest.mark.parametrize(
    ("estimator", "variables"),
    [
        (Perceptron(n_iter=2), {"TYPE": "mp", "ITER": 2}),
        (LogisticRegression(C=0.5, n_iter=2), {"TYPE": "logistic", "OPTS": "--c 0.5", "ITER": 2}),
        (LogisticRegression(solver="tron"), {"TYPE": "tron"}),
        (RandomForest(20), {"TYPE": "forest", "OPTS": "--trees 20"}),
    ],
)
def test_a_matrix_gives_the_same_file_as_make_on_its_libsvm_text(estimator, variables):
    X, y = matrix_of(text := libsvm_text(200, classes=3))
    make(INPUT="rows.svm", SHARD=2, OUTPUT="made", **variables)
    estimator.set_params(n_shards=2).fit(X.toarray(), y).save("saved")
    assert Path("saved").read_bytes() == Path("made").read_bytes()
    loaded = perceptron.load("made")
    assert type(loaded) is type(estimator)
    assert loaded.predict(X).tolist() == estimator.predict(X).tolist() == list(map(int, predict("made", text).split()))


# As strings, "10" sorts before "9"; in a model it comes after.
@pytest.mark.parametrize(
    ("classes", "class_weight"), [(["10", "9"], None), (["10", "9", "b"], None), ([1, -1], {1: 2})]
)
def test_tron_has_the_coefficients_and_probabilities_of_scikit_learn(classes, class_weight):
    X, y = matrix_of(libsvm_text(300, classes=len(classes)))
    y, weights = np.array(classes)[y.astype(int)], np.arange(300) % 3
    settings = {"C": 0.3, "tol": 1e-9, "class_weight": class_weight}
    ours = LogisticRegression(solver="tron", bias=0, **settings).fit(X, y, weights)
    theirs = linear_model.LogisticRegression(fit_intercept=False, solver="newton-cg", **settings).fit(X, y, weights)
    assert ours.classes_.tolist() == theirs.classes_.tolist()
    assert ours.coef_ == pytest.approx(theirs.coef_, abs=1e-5)
    assert ours.predict_proba(X) == pytest.approx(theirs.predict_proba(X), abs=1e-5)
    assert ours.predict(X).tolist() == theirs.predict(X).tolist()


def test_coefficients_and_intercept_give_the_decision_function():
    X, y = matrix_of(libsvm_text(100))
    model = Perceptron(bias=2).fit(X, y)
    assert model.decision_function(X) == pytest.approx((X @ model.coef_.T + model.intercept_).ravel(), abs=1e-3)


def test_a_data_frame_gives_the_model_of_its_csv():
    X, y = flights(400)
    X.assign(status=y).to_csv("flights.csv", index=False)
    model = LogisticRegression(n_shards=1).fit(X, y)
    model.save("saved")
    flags = ["--type", "logistic", "--formula", "status ~ . + C(gate)"]
    call("train-mp", "--input", "flights.csv", "--output", "made", *flags)
    assert model.score(*flights(400, seed=1)) > 0.79
    assert model.predict_proba(X[X.columns[::-1]]) == pytest.approx(perceptron.load("made").predict_proba(X))
    assert predict("saved", Path("flights.csv").read_text()).splitlines() == model.predict(X).tolist()
    assert "accuracy" in call("eval-mp", "--model", "saved", "--input", "flights.csv").stdout
    with pytest.raises(ValueError, match="has no column miles"):
        model.predict(X.drop(columns="miles"))


@pytest.mark.parametrize(
    ("estimator", "flags"),
    [(LogisticRegression(), ["--type", "logistic"]), (RandomForest(5), ["--type", "forest", "--trees", 5])],
    ids=["logistic", "forest"],
)
def test_a_data_frame_gives_the_model_of_its_parquet_without_a_temporary_file(estimator, flags, monkeypatch):
    X, y = flights(200)
    X["gate"] = X["gate"].map("gate {}".format)
    with monkeypatch.context() as patched:
        patched.setattr(tempfile, "tempdir", "no such folder")  # so that making a temporary file fails
        estimator.set_params(n_shards=1).fit(X, y)
    assert list(Path().iterdir()) == []

    estimator.save("saved")
    X.assign(status=y).to_parquet("flights.parquet")
    call("train-mp", "--input", "flights.parquet", "--formula", "status ~ .", "--output", "made", *flags)
    saved, made = open_model("saved"), open_model("made")
    assert replace(saved.input, formula=None) == replace(made.input, formula=None)
    assert replace(saved, input=made.input) == made


def test_a_frame_is_sharded_with_its_labels():
    X, y = flights(600)
    serial, sharded = (LogisticRegression(solver="tron", tol=1e-8, n_shards=count).fit(X, y) for count in (1, 7))
    assert sharded.predict_proba(X) == pytest.approx(serial.predict_proba(X), abs=1e-5)


def test_a_forests_importances_are_in_the_order_of_the_columns():
    X, y = flights(300)
    X.insert(0, "constant", 1.0)
    X["noise"] = np.random.default_rng(5).normal(size=300)
    forest = RandomForest(50).fit(X, y)
    assert forest.feature_importances_[0] == 0
    assert X.columns[np.argsort(-forest.permutation_importances_)[:2]].tolist() == ["miles", "origin"]
    assert 0.74 < forest.oob_score_ < forest.score(X, y)
    numbers = X[["noise", "constant", "miles"]].fillna(5e4).to_numpy()
    assert np.argmax(forest.fit(numbers, y).permutation_importances_) == 2


def test_a_vw_model_takes_lines():
    model = perceptron.load(train("cat |a purr\ndog |a bark\n", "--format", "vw"))
    assert model.predict(["|a bark", "|a purr\n"]).tolist() == ["dog", "cat"]
    with pytest.raises(ValueError, match="list of vw lines"):
        model.predict(np.eye(2))


def test_pipeline_grid_search_and_pickle():
    X, y = matrix_of(libsvm_text(300))
    pipeline = make_pipeline(MaxAbsScaler(), LogisticRegression(n_shards=2))
    search = GridSearchCV(pipeline, {"logisticregression__C": [1e-6, 10]}, cv=2, scoring="neg_log_loss").fit(X, y)
    assert search.best_params_ == {"logisticregression__C": 10}
    assert pickle.loads(pickle.dumps(search)).predict_proba(X).tolist() == search.predict_proba(X).tolist()
