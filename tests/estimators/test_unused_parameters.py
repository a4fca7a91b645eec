"""A parameter is either used or refused."""

import numpy as np
import pytest

from perceptron import CRF, KMeans, LinearRegression, LogisticRegression, SequenceTagger
from tests.support import write

SENTENCES = [["a", "b"]], [["A", "B"]]


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (LogisticRegression(solver="tron", pairs="seen"), "pairs"),
        (LogisticRegression(solver="lbfgs", mix="uniform"), "mix"),
        (LogisticRegression(max_iter=500), "max_iter"),
        (LinearRegression(tol=1e-9), "tol"),
        (LinearRegression(solver="tron", mix="uniform"), "mix"),
        (KMeans(2, init="random"), "init"),
    ],
)
def test_of_rows(estimator, name):
    with pytest.raises(ValueError, match=f"^{name}"):
        estimator.fit(np.eye(4), [0, 1, 0, 1])


@pytest.mark.parametrize(
    ("algorithm", "name", "value"),
    [
        ("ap", "c2", 0.1),
        ("ap", "all_possible_states", False),
        ("l2sgd", "c1", 0.1),
        ("l2sgd", "delta", 0.1),
        ("pa", "c", 2),
        ("lbfgs", "all_possible_transitions", False),
    ],
)
def test_of_the_crf(algorithm, name, value):
    with pytest.raises(ValueError, match=f"^{name}={value} would have no effect"):
        CRF(algorithm, **{name: value}).fit([[{"a": 1}]], [["A"]])


def test_a_warm_start_takes_only_the_template_and_lexicon_that_it_has():
    tagger = SequenceTagger(template=write("own", "U:%x[0,0]\n"), warm_start=True).fit(*SENTENCES).fit(*SENTENCES)
    with pytest.raises(ValueError, match="another template"):
        tagger.set_params(template=write("other", "U:%x[1,0]\n")).fit(*SENTENCES)
    with pytest.raises(ValueError, match="another template or lexicon"):
        tagger.set_params(template=None, lexicon=write("names", "a\tA\n")).fit(*SENTENCES)
