"""Generated tables and formulas give the predictions, coefficients and standard errors of statsmodels."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from tests.cli.tools import predict, train
from tests.linear.test_summary import EXACT, FAMILIES, in_any_order, summary

ROWS = 300
# Crosses come with and without their columns.
TERMS = ["x + z", "a + x", "x:z", "a:x", "a*x", "x + x:z", "a + b + z", "a:b", "a*b + x", "a + a:x + z", "x + near + z"]


def generated_table(rng):
    x, z = rng.normal(size=(2, ROWS))
    a, b = rng.integers(3, size=ROWS), rng.integers(2, size=ROWS)
    exposure = rng.uniform(0.5, 2, ROWS)
    signal = 0.4 * x - 0.3 * z + 0.2 * x * z + 0.3 * a - 0.4 * b
    scale_of_x, scale_of_z = 10.0 ** rng.integers(-4, 5, 2)
    x = x + rng.choice([0, 3, 10])
    return pd.DataFrame(
        {
            "x": x * scale_of_x,
            "z": (z + rng.choice([0, 5])) * scale_of_z,
            "near": (x + rng.normal(0, 0.003, ROWS)) * scale_of_x,
            "a": np.array(["p", "q", "r"])[a],
            "b": np.array(["u", "v"])[b],
            "w": rng.choice([0, 0.5, 1, 3], ROWS),
            "exposure": exposure,
            "squared": signal + rng.normal(size=ROWS) + rng.choice([0, 100]),
            "logistic": (signal > rng.logistic(size=ROWS)).astype(int),
            "poisson": rng.poisson(exposure * np.exp(signal)),
        }
    )


def in_our_words(term):
    return in_any_order(re.sub(r"\[(?:T\.)?(\w+)\]", r"=\1", term).replace("Intercept", "(Intercept)"))


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.SpecificationWarning")
@pytest.mark.parametrize("seed", range(66))
def test_an_unpenalised_fit_is_that_of_statsmodels(seed):
    rng = np.random.default_rng(seed)
    frame, loss, terms = generated_table(rng), list(FAMILIES)[seed % 3], TERMS[seed % len(TERMS)]
    has_intercept, has_weights, has_offset = rng.random(3) < [0.7, 0.4, 0.4]
    formula = f"{loss} ~ {terms}" + ("" if has_intercept else " - 1")
    flags = [
        "--type",
        rng.choice(["tron", "lbfgs"]),
        "--loss",
        loss,
        *EXACT,
        *(["--weight", "w"] if has_weights else []),
    ]
    text = frame.to_csv(index=False)
    model = train(text, "--formula", formula + (" + offset(log(exposure))" if has_offset else ""), *flags)

    offset = np.log(frame.exposure) * has_offset
    kept = (frame.w > 0) | (not has_weights)
    weights = frame.w[kept] if has_weights else None
    peer = smf.glm(formula, frame[kept], family=FAMILIES[loss](), offset=offset[kept], var_weights=weights).fit(
        tol=1e-12
    )
    lines = predict(model, text, *(["--scores"] if loss == "logistic" else [])).splitlines()[-ROWS:]
    predicted = [float(line.split()[-1]) for line in lines]
    assert predicted == pytest.approx(peer.predict(frame, offset=offset).to_numpy(), rel=1e-3, abs=1e-3)

    theirs = pd.DataFrame({"estimate": peer.params, "std_error": peer.bse}).rename(in_our_words)
    ours = summary(model)
    assert sorted(term for term in ours.index if "(unseen)" not in term) == sorted(theirs.index)
    ours = ours.loc[theirs.index]
    assert ((ours.estimate - theirs.estimate) / theirs.std_error).abs().max() < 0.005
    assert ours.std_error.to_numpy() == pytest.approx(theirs.std_error.to_numpy(), rel=2e-3)
