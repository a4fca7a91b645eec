import random
from collections import Counter

import pytest

from perceptron.core.errors import UserError
from perceptron.data.formats.tables import formula

COLUMNS = ["y", "a", "b", "c", "d e"]


def column(name):
    if name not in COLUMNS:
        raise UserError(f"no column {name}")
    return name


def parse(text):
    return formula.parse(text, column, COLUMNS)


@pytest.mark.parametrize(
    ("text", "terms"),
    {
        "y ~ a + b + a:b": "a,b,a:b",
        "y~a*b*c": "a,b,a:b,c,a:c,b:c,a:b:c",
        "y ~ a:b*c": "a:b,c,a:b:c",
        "y ~ (a + b):c": "a:c,b:c",
        "y ~ (a + b + c)^2": "a,b,c,a:b,a:c,b:c",
        "y ~ a*b - b:a": "a,b",
        "y ~ a + a + 1": "a",
        "y ~ . - a": "b,c,d e",
        "y ~ . - (a + `d e`) + a": "b,c,a",
        "y ~ a:.": "a,a:b,a:c,a:d e",
        "~ .": "y,a,b,c,d e",
    }.items(),
)
def test_a_formula_expands_to_its_terms(text, terms):
    assert ",".join(map(":".join, parse(text).terms)) == terms


def test_c_marks_a_feature_as_a_category():
    parsed = parse("C(y) ~ C(a):b + C(`d e`)")
    assert (parsed.label, parsed.comparison) == ("y", None)
    assert parsed.terms == [("a", "b"), ("d e",)]
    assert parsed.categories == {"y", "a", "d e"}


@pytest.mark.parametrize(
    ("left", "comparison"),
    {
        "y > 60": (">", 60),
        "(y<=-1.5)": ("<=", -1.5),
        "y >= 1e+3": (">=", 1000),
        "y < 2e-1": ("<", 0.2),
        'y == ">50K"': ("==", ">50K"),
        "y != late": ("!=", "late"),
    }.items(),
)
def test_a_label_may_be_a_comparison(left, comparison):
    parsed = parse(f"{left} ~ a")
    assert (parsed.label, parsed.comparison) == ("y", comparison)


@pytest.mark.parametrize(
    ("text", "cause"),
    {
        "y": "expected label ~ features",
        "y ~": "expected a column, found its end",
        "y ~ a b": "backticks",
        "y ~ (a": "expected \\)",
        "y ~ a + y": "cannot also be a feature",
        "y ~ a - a": "no feature is left",
        "y ~ sqrt(a)": "is not known here",
        "y ~ __import__('os')": "is not known here",
        "y ~ a^2": "squares a number",
        "y ~ a:a": "does not square it",
        "y ~ a * (b - 1)": "stands by itself",
        "y > a ~ b": "expected a number",
        "y > 1 2 ~ b": "expected a number",
        'y == " ~ b': "a text in quotes",
        "y == '\udcff' ~ b": "not UTF-8",
        "y ~ " + "(" * 60 + "a": "nested",
    }.items(),
    ids=ascii,
)
def test_a_bad_formula_is_refused_with_its_cause(text, cause):
    with pytest.raises(UserError, match=cause):
        parse(text)


def test_too_many_terms_are_refused_before_they_are_made():
    with pytest.raises(UserError, match="more than 200,000 terms"):
        formula.parse("~ .:.", str, [f"g{n}" for n in range(5000)])


def test_any_text_gives_a_formula_or_a_message():
    rng, outcomes = random.Random(0), Counter()
    pieces = [*"abcy.~+-*:^()012`'\"<>=!, \né", "C(", "`d e`", "==", "1e9"]
    for _ in range(5000):
        words = rng.choice(["y ~ a * ( b + c ) ^ 2 - a", "( y > 1 ) ~ C( a ) : .", "y == 'p' ~ a"]).split()
        for _ in range(rng.randint(1, 3)):
            at = rng.randint(0, len(words))
            words[at : at + rng.randrange(2)] = rng.choices(pieces, k=rng.randrange(2))
        try:
            parsed = parse(" ".join(words))
            assert all(term and set(term) <= set(COLUMNS) - {parsed.label} for term in parsed.terms)
            outcomes["read"] += 1
        except UserError:
            outcomes["refused"] += 1
    assert min(outcomes["read"], outcomes["refused"]) > 500
