"""Arguments and features as users of scikit-learn and sklearn-crfsuite write them."""

import numpy as np
import pandas as pd
import pytest
from sklearn import decomposition, linear_model

import perceptron
from tests.cli.tools import weights

X = np.random.default_rng(0).normal(size=(60, 12))
Y = (X[:, 0] + X[:, 1] > 0).astype(int)


def tagger_weights(*tokens):
    perceptron.SequenceTagger(n_shards=1).fit([list(tokens)], [["A", "B"]]).save("model")
    return weights("model")


@pytest.mark.parametrize("vector", [list, tuple, np.array, lambda values: list(np.float32(values))])
def test_a_vector_is_the_values_of_numbered_features(vector):
    expected = tagger_weights({"v:0": 0.75, "v:1": 0.25}, {"v:1": -1})
    assert tagger_weights({"v": vector([0.75, 0.25])}, {"v": vector([0, -1])}) == expected


def test_a_list_of_strings_is_still_names():
    assert tagger_weights({"v": ["a", "b"]}, {"v": np.array(["c"])}) == tagger_weights({"v:a": 1, "v:b": 1}, {"v:c": 1})


@pytest.mark.parametrize(
    "tokens",
    [
        [["bias", "w=Dogs"], ["bias", "w=bark"]],
        [["w=Dogs", "title"], ["w=bark"]],
        [np.array([0.5, 1]), np.array([0.1, 2])],
    ],
)
def test_lists_of_features_are_not_taken_for_columns(tokens):
    with pytest.raises(ValueError, match="look like features"):
        tagger_weights(*tokens)


def test_columns_with_signs_are_columns():
    assert ("Uword[0]:Dogs", "A") in tagger_weights(("Dogs", "Number=Plur"), ("9:30", "NumType=Card"))


def test_pca_keeps_all_components():
    expected = decomposition.PCA(None).fit(X).explained_variance_
    assert perceptron.PCA(None).fit(X).explained_variance_ == pytest.approx(expected)


@pytest.mark.parametrize(("given", "count"), [("sqrt", 3), ("log2", 3), (0.5, 6), (1.0, 12), (None, 12)])
def test_max_features(given, count):
    forests = [perceptron.RandomForest(5, max_features=each).fit(X, Y) for each in (given, count)]
    assert np.array_equal(forests[0].predict_proba(X), forests[1].predict_proba(X))


def test_balanced_classes_count_the_rows_weights():
    given = np.where(Y == 1, 1, 10) * np.random.default_rng(1).uniform(size=len(Y))
    balanced = given * given.sum() / (2 * np.bincount(Y, given))[Y]
    ours = perceptron.LogisticRegression(C=1, solver="tron", tol=1e-8, class_weight="balanced").fit(X, Y, given)
    theirs = linear_model.LogisticRegression(tol=1e-10).fit(X, Y, balanced)
    assert ours.predict_proba(X) == pytest.approx(theirs.predict_proba(X), abs=1e-4)


def test_the_usual_start_by_its_name():
    assert np.array_equal(perceptron.KMeans(3, init="k-means++").fit(X).labels_, perceptron.KMeans(3).fit(X).labels_)


def test_codes_stay_apart():
    codes = np.array(["042", "42"])[Y]
    perceptron.Perceptron().fit(X, codes).save("model")
    assert list(perceptron.load("model").classes_) == ["042", "42"]


def test_a_frame_whose_levels_are_unknown_gets_a_warning():
    model = perceptron.LogisticRegression().fit(pd.DataFrame({"city": ["Paris", "Lyon"]}), [0, 1])
    with pytest.warns(UserWarning, match="values of city are unknown to the model"):
        model.predict(pd.DataFrame({"city": ["PARIS"]}))
