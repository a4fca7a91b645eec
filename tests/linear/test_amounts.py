"""The Gamma and Tweedie losses, and counts of two outcomes, beside statsmodels and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.metrics import log_loss, mean_tweedie_deviance

from tests.cli.tools import predict, refusal, scores, train
from tests.linear.test_summary import EXACT, in_our_words, summary
from tests.support import write

LOG = sm.families.links.Log()
FORMULA = "y ~ a + x + offset(log(years))"


def loss_flags(power):
    return ["--loss", "gamma"] if power == 2 else ["--loss", "tweedie", "--power", power]


def policies(seed, power, rows=400, unit=1.0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"a": rng.choice(list("pqr"), rows), "x": rng.normal(40, 9, rows).round(1)})
    frame = frame.assign(years=rng.uniform(0.1, 2, rows).round(2), w=rng.integers(1, 9, rows) / 4)
    means = unit * frame.years * np.exp((frame.a == "q") * 0.5 + (frame.x - 40) / 20)
    return frame.assign(y=means * rng.gamma(2 if power == 2 else rng.poisson(1.5, rows), 0.5, rows))


def assert_agree(model, fit):
    """To five digits. An estimate near 0 may have fewer, as a difference of two weights that have seven."""
    theirs = pd.concat([fit.params, fit.bse], axis=1).rename(in_our_words)
    assert summary(model).loc[theirs.index, ["estimate", "std_error"]].to_numpy() == pytest.approx(
        theirs.to_numpy(), 1e-5, 2e-7
    )


@pytest.mark.parametrize("seed", range(8))
def test_unpenalised_fits_agree_with_statsmodels(seed):
    power, kind, unit = [2, 1.5, 1.1, 1.9][seed % 4], ["tron", "lbfgs"][seed // 4], 10.0 ** (3 * (seed % 3 - 1))
    frame = policies(seed, power, unit=unit)
    text = frame.to_csv(index=False)
    model = train(text, "--type", kind, "--formula", FORMULA, "--weight", "w", *loss_flags(power), *EXACT)
    family = sm.families.Gamma(LOG) if power == 2 else sm.families.Tweedie(LOG, power)
    fit = smf.glm("y ~ a + x", frame, family=family, exposure=frame.years, var_weights=frame.w).fit(tol=1e-14)
    assert_agree(model, fit)
    expected = mean_tweedie_deviance(frame.y, fit.fittedvalues, sample_weight=frame.w, power=power)
    assert scores(text, "--model", model)["deviance"] == pytest.approx(expected, 1e-6)


@pytest.mark.parametrize("unit", [1e-4, 1, 1e5])
@pytest.mark.parametrize("power", [1.2, 2])
def test_mixing_comes_near_the_exact_fit_at_any_scale(power, unit):
    text, flags = policies(0, power, 3000, unit).to_csv(index=False), ["--formula", FORMULA, *loss_flags(power)]
    exact = scores(text, "--model", train(text, "--type", "tron", "--l2", 0, *flags))["deviance"]
    mixed = scores(text, "--model", train(text, "--type", "regression", "--shard", 10, *flags))["deviance"]
    assert exact * (1 - 1e-6) <= mixed < exact * 1.005


def test_a_continued_model_keeps_its_power():
    old, new = (policies(seed, 1.3).to_csv(index=False) for seed in (0, 1))
    first = train(old, "--type", "regression", "--formula", FORMULA, *loss_flags(1.3), model="first")
    both = train(old + new, "--type", "regression", "--formula", FORMULA, *loss_flags(1.3), model="both")
    continued = scores(old + new, "--model", train(new, "--init", first))["deviance"]
    assert continued == pytest.approx(scores(old + new, "--model", both)["deviance"], 0.005)
    assert "another --power" in refusal(
        "train-mp", "--input", "model.txt", "--init", first, "--power", 1.5, "--output", "m"
    )


@pytest.mark.parametrize(
    ("flags", "label", "cause"),
    [
        ("--loss gamma", 0, "rows:2: --loss gamma needs labels above 0, and here it is 0; --loss tweedie takes"),
        ("--loss tweedie", -1, "rows:2: --loss tweedie needs labels of 0 or more"),
        ("--loss tweedie --power 2", 1, "between 1 and 2"),
        ("--power 1.5", 1, "--power is for --loss tweedie"),
    ],
)
def test_what_does_not_suit_is_refused(flags, label, cause):
    rows = write("rows", f"2 1:1\n{label} 1:2\n")
    assert cause in refusal("train-mp", "--type", "regression", "--input", rows, "--output", "m", *flags.split())


def trials(seed):
    frame, rng = policies(seed, 2, rows=60), np.random.default_rng(seed)
    shown = rng.integers(0, 10 ** (1 + seed), len(frame))
    clicks = rng.binomial(shown, frame.y / (1 + frame.y))
    return frame[["a", "x"]].assign(clicks=clicks, misses=shown - clicks)


@pytest.mark.parametrize("seed", range(4))
def test_counts_of_two_outcomes_agree_with_statsmodels(seed):
    frame = trials(seed)
    text = frame.to_csv(index=False)
    model = train(text, "--type", "tron", "--formula", "cbind(clicks, misses) ~ .", *EXACT)
    fit = smf.glm("clicks + misses ~ a + x", frame.query("clicks + misses > 0"), family=sm.families.Binomial()).fit()
    assert_agree(model, fit)
    rates = [float(line.split("\t")[2]) for line in predict(model, text, "--scores").splitlines()[1:]]
    assert rates == pytest.approx(fit.predict(frame).tolist(), abs=1e-6)
    found = scores(text, "--model", model, "--errors", 200)
    expected = log_loss([1] * 60 + [0] * 60, rates * 2, sample_weight=[*frame.clicks, *frame.misses])
    assert found["log_loss"] == pytest.approx(expected, 1e-5)
    assert all(text.splitlines()[each["line"] - 1] == each["context"].strip() for each in found["errors"])


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("cbind(a, b) ~ x", "rows.csv:3: b is a count, of 0 or more, and here it is '-1'"),
        ("cbind(a) ~ x", "expected two columns"),
        ("cbind(a, b) ~ I(x / b)", "the label b cannot also be a feature"),
    ],
)
def test_bad_counts_are_refused(formula, cause):
    rows = write("rows.csv", "a,b,x\n1,2,3\n1,-1,4\n")
    assert cause in refusal("train-mp", "--input", rows, "--formula", formula, "--output", "m")
