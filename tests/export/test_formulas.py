"""Exports of generated formulas give predict-mp's answers."""

import numpy as np
import pytest

from tests.cli.tools import predict, train
from tests.export.engines import by_all, csv_text

NAMES = [
    "a", "b", "a=1", "a:b", "x'); DROP TABLE input; --", 'say "x"', "back\\", "{0} %s", "_0", "lookup_1", "é 名",
    "(bias)", "input", "B2", "label", "place",
]  # fmt: skip
LEVELS = [
    "u", "U", "it's", '"', "\\", "\\'); --", "u:b=u", "=", ":", "7", "007", "7.5", "true", "%", "{}", "two\nlines",
    "é", "😀", "2024-01-13", "100000", "v1", "/* x */", "$x", *map("level {}".format, range(12)), "v1.0",
]  # fmt: skip
LEARNERS = [
    ("logistic", "logistic"), ("fm", "logistic"), ("regression", "squared"), ("fm", "squared"),
    ("regression", "poisson"), ("tron", "gamma"), ("lbfgs", "logistic"), ("tron", "tweedie"),
]  # fmt: skip


def generated_table(rng, names, rows, is_new):
    """A new table has unseen levels, and numbers beyond the range of training."""
    few, many, real, positive, whole, exposure = names
    reach = 3 if is_new else 1
    columns = {
        few: rng.choice(rng.permutation(LEVELS)[:3].tolist() * 3 + LEVELS[: 3 + 30 * is_new], rows).tolist(),
        many: rng.choice(LEVELS[: None if is_new else -4], rows).tolist(),
        real: (5 + reach * rng.normal(size=rows)).round(1).tolist(),
        positive: (0.5 + rng.exponential(reach, rows)).round(1).tolist(),
        whole: rng.integers(-2, 25 * reach**2, rows).tolist(),
    }
    signal = [
        np.sin(x) * np.log(p) + (f < m) + (w % 3 - 1) * (x > 5) for f, m, x, p, w in zip(*columns.values(), strict=True)
    ]
    for name, cells in columns.items():
        share = rng.choice([0, 0.1]) if not is_new else 0.1
        columns[name] = [None if rng.random() < share else cell for cell in cells]
    return columns | {exposure: rng.uniform(0.5, 2, rows).round(2).tolist()}, np.array(signal) + rng.normal(
        0, 0.3, rows
    )


def generated_formula(rng, names):
    few, many, real, positive, whole, exposure = (f"`{name}`" for name in names)
    plain = [
        few, many, real, positive, f"log({positive})", f"log1p({positive})", f"cut({real}, 5)",
        f"cut({positive}, 30)", f"I({real}^2 - 1)", f"I(log({positive} / {exposure}) * {real})",
        f"I({positive}^-0.3)",
    ]  # fmt: skip
    splines = [f"s({real})", f"s(log({positive}), 4)", f"s({whole}, 2)"]
    terms = [
        rng.choice(["", f"C({whole})", f". - {exposure}", f". - {exposure}"]),
        rng.choice(["", f"offset(log({exposure}))"]),
    ]
    for size in rng.integers(1, 4, 3):
        factors = rng.choice(plain, size, replace=False).tolist()
        if rng.random() < 0.4:
            factors[rng.integers(size)] = rng.choice(splines)
        terms.append(rng.choice([":", "*"] if size < 3 else [":"]).join(factors))
    return "y ~ " + " + ".join(filter(None, terms)) + rng.choice(["", "", " - 1"])


@pytest.mark.parametrize("seed", [*range(8), *(pytest.param(seed, marks=pytest.mark.long) for seed in range(8, 32))])
def test_all_engines_agree_with_prediction(seed):
    rng, (learner, loss) = np.random.default_rng(seed), LEARNERS[seed % len(LEARNERS)]
    names = rng.choice(NAMES, 6, replace=False).tolist()
    (columns, signal), (new, _) = generated_table(rng, names, 500, False), generated_table(rng, names, 80, True)
    labels = signal > 0.5 if loss == "logistic" else signal if loss == "squared" else np.exp(signal / 3)
    flags = ["--type", learner, "--formula", generated_formula(rng, names), *["--loss", loss] * (learner != "logistic")]
    model = train(csv_text({"y": labels.tolist()} | columns), *flags, *["--factors", 2] * (learner == "fm"))
    new = {name: cells + columns[name][:40] for name, cells in new.items()}
    lines = predict(model, csv_text(new), *["--scores"] * (loss == "logistic")).splitlines()[-120:]
    expected = [float(line.split("\t")[-1]) for line in lines]
    assert np.std(expected) > 0.01
    for engine, answers in by_all(model, new).items():
        assert answers == pytest.approx(expected, rel=1e-5, abs=1e-5), (engine, flags)
