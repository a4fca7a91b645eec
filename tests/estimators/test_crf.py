"""perceptron.CRF as a script for sklearn-crfsuite uses it, and what SequenceTagger shares with it."""

import pickle

import pytest
from scipy import stats
from sklearn.metrics import make_scorer
from sklearn.model_selection import RandomizedSearchCV

import perceptron
from tests.support import tagged_text


def data(count, seed):
    sentences = [[line.split() for line in each.split("\n")] for each in tagged_text(count, seed).strip().split("\n\n")]
    X = [
        [{"bias": 1.0, "word": word, "tag": tag, "long": len(word) > 3} for word, tag, _ in each] for each in sentences
    ]
    return X, [[label for *_, label in each] for each in sentences]


X, Y = data(80, 0)
X_TEST, Y_TEST = data(20, 1)


def test_the_tutorial_of_sklearn_crfsuite_gives_its_model(capsys):
    sklearn_crfsuite = pytest.importorskip("sklearn_crfsuite")
    settings = {"algorithm": "lbfgs", "c1": 0.1, "c2": 0.1, "max_iterations": 300, "all_possible_transitions": True}
    ours, theirs = (
        kind(**settings, delta=1e-9, epsilon=1e-9).fit(X, Y) for kind in (perceptron.CRF, sklearn_crfsuite.CRF)
    )
    assert ours.get_params().keys() >= theirs.get_params().keys()
    assert ours.predict(X_TEST) == [list(labels) for labels in theirs.predict(X_TEST)]
    assert ours.predict_single(X_TEST[0]) == theirs.predict_single(X_TEST[0])
    assert ours.score(X_TEST, Y_TEST) == pytest.approx(theirs.score(X_TEST, Y_TEST))
    assert sorted(ours.classes_) == sorted(theirs.classes_)
    for mine, expected in (
        (ours.state_features_, theirs.state_features_),
        (ours.transition_features_, theirs.transition_features_),
    ):
        assert max(abs(mine.get(key, 0) - expected.get(key, 0)) for key in mine | expected) < 0.02
    assert len(set(ours.attributes_) ^ set(theirs.attributes_)) <= 1  # a weight on the edge of the L1 penalty
    assert ours.num_attributes_ == len(ours.attributes_)
    for mine, expected in zip(
        ours.predict_marginals_single(X_TEST[0]), theirs.predict_marginals_single(X_TEST[0]), strict=True
    ):
        assert mine == pytest.approx(expected, abs=0.005)
    assert capsys.readouterr().err == ""


def test_lists_generators_pickles_and_files():
    lists = [[[f"{name}:{token[name]}" for name in ("word", "tag")] for token in each] for each in X]
    crf = perceptron.CRF(max_iterations=15, model_filename="saved").fit(map(iter, lists), iter(Y))
    expected = crf.predict_marginals(iter(lists))
    for copy in pickle.loads(pickle.dumps(crf)), perceptron.CRF(model_filename="saved"), perceptron.load("saved"):
        assert copy.predict_marginals(lists) == expected
    assert (crf.predict([[]]), crf.predict([]), crf.size_ > 0) == ([[]], [], True)


@pytest.mark.parametrize(("algorithm", "type"), [("l2sgd", "crf"), ("ap", "mp"), ("pa", "mp"), ("arow", "mp")])
def test_other_algorithms_say_what_they_come_to(algorithm, type, capsys):
    with pytest.warns(UserWarning, match=f"TYPE={type}"):
        crf = perceptron.CRF(algorithm, min_freq=2, max_iterations=6, verbose=True).fit(
            X, Y, X_dev=X_TEST, y_dev=Y_TEST
        )
    assert crf.score(X_TEST, Y_TEST) > 0.9
    assert capsys.readouterr().out.count("round") == len(crf.dev_scores_) == 6


def test_a_randomised_search():
    def share_of_sentences_right(gold, predicted):
        return sum(map(list.__eq__, gold, predicted)) / len(gold)

    space = {"c1": stats.expon(scale=0.5), "c2": stats.expon(scale=0.05)}
    scorer = make_scorer(share_of_sentences_right)
    search = RandomizedSearchCV(
        perceptron.CRF(max_iterations=20), space, cv=2, n_iter=2, scoring=scorer, error_score="raise", random_state=0
    )
    assert search.fit(X, Y).best_score_ > 0.7 and search.best_estimator_.c1 == search.best_params_["c1"]


def test_the_tagger_keeps_the_best_round():
    tagger = perceptron.SequenceTagger(n_iter=6).fit(X, Y, X_dev=X_TEST, y_dev=Y_TEST)
    best_round = 1 + tagger.dev_scores_.index(max(tagger.dev_scores_))
    assert tagger.score(X_TEST, Y_TEST) == max(tagger.dev_scores_)
    assert tagger.predict_marginals(X) == perceptron.SequenceTagger(n_iter=best_round).fit(X, Y).predict_marginals(X)


def test_a_warm_start_goes_on():
    warm = perceptron.SequenceTagger(n_iter=2, warm_start=True).fit(X, Y).fit(X, Y)
    assert warm.predict_marginals(X_TEST) == perceptron.SequenceTagger(n_iter=4).fit(X, Y).predict_marginals(X_TEST)


def test_the_class_weights_of_the_tagger():
    sentences, labels = [["x"]] * 9, [["A"]] * 6 + [["B"]] * 3
    assert perceptron.SequenceTagger(n_shards=1).fit(sentences, labels).predict([["x"]]) == [["A"]]
    assert perceptron.SequenceTagger(n_shards=1, class_weight={"A": 0.1}).fit(sentences, labels).predict([["x"]]) == [
        ["B"]
    ]
