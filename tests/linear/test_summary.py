"""dump-mp --summary, beside statsmodels."""

import io
import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

from tests.cli.tools import call, refusal, train
from tests.make.runs import make
from tests.support import libsvm_text

FAMILIES = {"squared": sm.families.Gaussian, "logistic": sm.families.Binomial, "poisson": sm.families.Poisson}
EXACT = "--l2", 0, "--standard-errors"


def summary(model):
    text = call("dump-mp", "--model", model, "--summary").stdout
    return pd.read_csv(io.StringIO(text), sep="\t", index_col="term").rename(index=in_any_order)


def in_any_order(term):
    return ":".join(sorted(term.split(":")))


def in_our_words(term):
    term = re.sub(r"(?:C\((\w+)\)|(\w+))\[T\.(.*?)\]", r"\1\2=\3", term)
    return in_any_order(term.replace("Intercept", "(Intercept)").replace("np.", ""))


def assert_agree(ours, frame, formula, loss, **more):
    fit = smf.glm(formula.replace("log(", "np.log("), frame, family=FAMILIES[loss](), **more).fit(
        use_t=loss == "squared"
    )
    theirs = pd.concat([fit.params, fit.bse, fit.tvalues, fit.pvalues, fit.conf_int()], axis=1).rename(in_our_words)
    assert sorted(term for term in ours.index if "(unseen)" not in term) == sorted(theirs.index)
    ours, theirs = ours.loc[theirs.index].to_numpy()[:, :6].astype(float), theirs.to_numpy()
    errors = theirs[:, [1]]
    assert ours[:, 1] == pytest.approx(theirs[:, 1], rel=1e-3)
    assert abs((ours - theirs)[:, [0, 4, 5]] / errors).max() < 0.005
    assert abs(ours - theirs)[:, [2, 3]].max() < 0.01


def table():
    rng, rows = np.random.default_rng(0), 800
    frame = pd.DataFrame({"a": rng.choice(["p", "q", "r"], rows), "b": rng.choice([2, 10], rows)})
    frame = frame.assign(x=rng.normal(2000, 9, rows).round(1), z=rng.uniform(1, 5, rows).round(2))
    signal = (frame.a == "q") * 0.5 + (frame.x - 2000) / 20 - frame.z / 5
    return frame.assign(
        squared=(signal + rng.normal(size=rows)).round(3),
        logistic=(signal > rng.logistic(size=rows)).astype(int),
        poisson=rng.poisson(np.exp(signal) * frame.z),
    )


@pytest.mark.parametrize("kind", ["tron", "lbfgs"])
@pytest.mark.parametrize("terms", ["a + x + log(z)", "a*C(b) + a*x", "a*x*z"])
@pytest.mark.parametrize("loss", FAMILIES)
def test_it_agrees_with_statsmodels(kind, terms, loss):
    frame, formula = table(), f"{loss} ~ {terms}"
    model = train(frame.to_csv(index=False), "--type", kind, "--loss", loss, "--formula", formula, "--c", 3, *EXACT)
    assert_agree(summary(model), frame, formula, loss)


def test_so_does_a_rate_with_an_offset_and_weights():
    frame, flags = table(), ["--formula", "poisson ~ a + offset(log(z))", "--weight", "b", "--loss", "poisson"]
    ours = summary(train(frame.to_csv(index=False), "--type", "tron", *flags, *EXACT))
    assert_agree(ours, frame, "poisson ~ a", "poisson", offset=np.log(frame.z), var_weights=frame.b)
    assert ours.reference["a=q"] == "a=p"


@pytest.mark.parametrize(("loss", "label"), [("squared", "ArrDelay"), ("logistic", "late")])
def test_so_does_the_airline_data_over_two_ranks(corpus, loss, label):
    frame = pd.read_csv(corpus("airlines/allyears2k_headers.zip"), encoding="latin-1", low_memory=False)
    frame = frame.dropna(subset=["ArrDelay", "Distance"]).assign(late=lambda rows: (rows.ArrDelay > 15).astype(int))
    frame.to_csv("flights.csv", index=False)
    formula = f"{label} ~ UniqueCarrier + C(DayOfWeek) + Distance + CRSDepTime + Year"
    flags = f"--loss {loss} --l2 0 --standard-errors"
    make(INPUT="flights.csv", FORMULA=formula, TYPE="tron", RANKS=2, OPTS=flags, OUTPUT="model")
    assert_agree(summary("model"), frame, formula, loss)


def test_a_missing_number_counts_as_zero_with_a_term_of_its_own():
    frame = table()
    frame.loc[::5, "z"] = np.nan
    model = train(frame.to_csv(index=False), "--type", "tron", "--loss", "squared", "--formula", "squared ~ z", *EXACT)
    filled = frame.assign(gap=frame.z.isna().astype(int)).fillna(0)
    assert_agree(summary(model).rename({"z=NA": "gap"}), filled, "squared ~ z + gap", "squared")


def test_terms_that_repeat_each_other_get_no_errors():
    text = table().assign(twice=lambda frame: 2 * frame.z).to_csv(index=False)
    found = summary(train(text, "--type", "tron", "--formula", "logistic ~ x + z + twice", *EXACT))
    assert sorted(found.index[found.std_error.isna()]) == ["twice", "z"]


@pytest.mark.parametrize("flags", [[], ["--l1", 5]])
def test_without_errors_the_estimates_still_give_the_predictions(flags):
    frame = table()
    model = train(frame.to_csv(index=False), "--type", "regression", "--formula", "squared ~ a + x", *flags)
    estimate = summary(model).estimate
    expected = estimate["(Intercept)"] + estimate["x"] * frame.x + [estimate.get(f"a={each}", 0) for each in frame.a]
    predicted = call("predict-mp", "--model", model, "--input", "model.txt").stdout.split()
    assert np.array(predicted, float) == pytest.approx(expected.to_numpy(), abs=2e-3)
    assert "for scaled numbers; --summary" in call("dump-mp", "--model", model).stderr


def test_several_labels_are_each_set_against_the_first():
    model = train(libsvm_text(60, classes=3), "--type", "tron")
    assert list(summary(model)) == ["1 against 0", "2 against 0", "reference"]
    assert "two labels" in refusal("train-mp", "--input", "model.txt", "--init", model, "--output", "new", *EXACT)
