"""`formula=`, `partial_fit`, and coefficients with names."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_score

import perceptron
from perceptron import FactorizationMachine, LinearRegression, LogisticRegression, Perceptron, Predictor
from tests.cli.tools import train
from tests.linear.test_summary import in_our_words, table


def test_coefficients_are_named_as_statsmodels_names_them():
    frame, exact = table(), {"solver": "tron", "l2": 0}
    ours = LinearRegression(formula="squared ~ a*z + I(z^2)", **exact).fit(frame)
    theirs = smf.ols("squared ~ a*z + I(z**2)", frame).fit().params.rename(in_our_words)
    found = {"(Intercept)": ours.intercept_, **ours.coef_.rename({"I(z^2)": "I(z ** 2)"})}
    assert found == pytest.approx(theirs.to_dict(), abs=1e-5)
    ours = LogisticRegression(**exact).fit(frame[["a", "z"]], frame.logistic)
    theirs = smf.logit("logistic ~ a + z", frame).fit(disp=False).params.rename(in_our_words)
    assert {"(Intercept)": ours.intercept_[0], **ours.coef_.loc[1]} == pytest.approx(theirs.to_dict(), abs=1e-5)


@pytest.mark.parametrize("kind", [LogisticRegression, Perceptron])
def test_named_coefficients_give_the_differences_of_many_classes_scores(kind):
    frame = table()[["z", "squared", "a"]]
    fitted = kind(formula="a ~ .").fit(frame)
    scores = fitted.decision_function(frame)
    ours = frame[fitted.coef_.columns].to_numpy() @ fitted.coef_.to_numpy().T + fitted.intercept_
    assert ours == pytest.approx(scores - scores[:, :1], abs=1e-4)


@pytest.mark.parametrize("formula", ["squared > 0 ~ a:z + s(x)", "logistic ~ z + C(b) - 1"])
def test_a_formula_gives_the_model_that_the_tool_does(formula):
    frame, label = table(), formula.split()[0]
    expected = Predictor(train(frame.to_csv(index=False), "--type", "logistic", "--shard", 10, "--formula", formula))
    for data in [frame], [frame.drop(columns=label), frame[label]]:
        fitted = LogisticRegression(formula=formula).fit(*data)
        assert fitted.predict_proba(frame) == pytest.approx(expected.predict_proba(frame), abs=1e-6)


def test_a_formula_without_a_label_takes_y_and_survives_cloning():
    frame = table()
    assert (
        cross_val_score(LinearRegression(formula="~ a + s(x) + z", n_shards=2), frame, frame.squared, cv=3).min() > 0.1
    )
    with pytest.raises(ValueError, match="needs X to be a data frame"):
        LinearRegression(formula="~ a").fit(np.eye(3), [1, 2, 3])


@pytest.mark.parametrize("as_frame", [False, True])
@pytest.mark.parametrize("kind", [LogisticRegression, FactorizationMachine])
def test_batches_come_near_one_fit_even_if_the_first_lacks_a_class(kind, as_frame):
    frame = table().assign(x=lambda frame: (frame.x - 2000) / 9)
    X, y = frame[["a", "x", "z"]] if as_frame else frame[["x", "z"]].to_numpy(), frame.logistic.to_numpy()
    fitted = kind(n_shards=2).partial_fit(X[y == 0][:3], y[y == 0][:3], classes=[0, 1])
    for first in range(0, 800, 100):
        fitted.partial_fit(X[first : first + 100], y[first : first + 100])
    assert log_loss(y, fitted.predict_proba(X)) < 1.015 * log_loss(y, kind().fit(X, y).predict_proba(X))
    with pytest.raises(ValueError, match="give all the classes"):
        fitted.partial_fit(X[:2], [0, 2])


def test_a_loaded_machine_goes_on():
    frame = table()
    FactorizationMachine(loss="squared", formula="squared ~ a + x + z", n_factors=2).fit(frame[:400]).save("model")
    loaded = perceptron.load("model")
    assert (loaded.n_factors, hasattr(loaded, "predict_proba")) == (2, False)
    before = loaded.score(frame[400:], frame.squared[400:])
    assert loaded.partial_fit(frame[400:]).score(frame[400:], frame.squared[400:]) > before > 0.1


def test_a_score_takes_the_labels_that_a_fit_does():
    frame = table().assign(t=lambda frame: frame.z**3)
    fitted = LinearRegression(formula="log(t) ~ log(z)").fit(frame)
    assert fitted.score(frame) == fitted.score(frame, frame.t) > 0.999
    assert cross_val_score(LogisticRegression(formula="t > 27 ~ z", n_shards=2), frame, cv=2).min() > 0.95


def test_coefficients_are_in_the_order_of_the_frame():
    frame = table()[["z", "b", "x"]]
    assert list(LinearRegression(formula="~ x + z + C(b)").fit(frame, frame.x).coef_.index) == ["z", "b=10", "x"]
