import pickle
from pathlib import Path

import pytest
from seqeval.metrics import f1_score
from sklearn.model_selection import GridSearchCV

import perceptron
from perceptron import SequenceTagger
from tests.cli.tools import call, predict, train, weights
from tests.make.runs import make
from tests.support import ROOT, tagged_text, write

TEMPLATE = ROOT / "data" / "window.template"


def sentences_of(text):
    rows = [[line.split() for line in block.splitlines()] for block in text.strip().split("\n\n")]
    return [[tuple(row[:-1]) for row in each] for each in rows], [[row[-1] for row in each] for each in rows]


X, Y = sentences_of(tagged_text(120))
TEST = tagged_text(40, seed=1)
TEST_X, TEST_Y = sentences_of(TEST)


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_it_writes_the_same_file_as_make(n_jobs):
    make(INPUT=write("train.txt", tagged_text(120)), TEMPLATE=TEMPLATE, SHARD=3, ITER=2, SEED=7, OUTPUT="made")
    tagger = SequenceTagger(template=TEMPLATE, n_shards=3, n_iter=2, random_state=7, n_jobs=n_jobs)
    tagger.fit([[], *X], [[], *Y]).save("saved")
    assert Path("saved").read_bytes() == Path("made").read_bytes()
    assert perceptron.load("made").predict(TEST_X) == tagger.predict(TEST_X) == sentences_of(predict("saved", TEST))[1]


def test_feature_dicts_are_named_as_in_crfsuite_files():
    first = {"w": "a:b", "upper": True, "off": False, "length": 2.5, "prev": {"w": "x"}, "parts": ["p", "q"]}
    SequenceTagger(n_shards=1).fit([[first, {"w": "c"}]], [["A", "B"]]).save("saved")
    text = "A\tw\\:a\\:b\tupper\tlength:2.5\tprev\\:w\\:x\tparts\\:p\tparts\\:q\nB\tw\\:c\n"
    assert weights("saved") == weights(train(text, "--format", "crfsuite"))
    assert perceptron.load("model").predict([[first, ["w:c"]]]) == [["A", "B"]]


def test_any_string_is_a_token():
    words, labels = [["\t", "a b", "", "\n", "-DOCSTART-", "語"]], [["A", "B", "C", "D", "E", "F"]]
    assert SequenceTagger(n_shards=2).fit(words, labels).predict([[], *words, []]) == [[], *labels, []]


def test_a_conllu_model_tags_lists_of_words():
    text = "1\tdogs\t_\tNOUN\t_\t_\t_\t_\t_\t_\n2\tbark\t_\tVERB\t_\t_\t_\t_\t_\t_\n"
    call("train-mp", "--input", write("a.conllu", text), "--output", "model")
    assert perceptron.load("model").predict([["dogs", "bark"]]) == [["NOUN", "VERB"]]


def test_it_scores_chunks_pickles_and_works_in_a_grid_search():
    search = GridSearchCV(SequenceTagger(n_shards=2), {"n_iter": [1, 5]}, cv=2).fit(X, Y)
    tagger = pickle.loads(pickle.dumps(search.best_estimator_))
    assert tagger.score(TEST_X, TEST_Y) == pytest.approx(f1_score(TEST_Y, tagger.predict(TEST_X)))
    assert tagger.score(TEST_X, TEST_Y) > 0.98


@pytest.mark.parametrize(
    ("settings", "sentences", "labels", "message"),
    [
        ({}, ["a b"], [["A", "B"]], "list of sentences"),
        ({}, [["a", "b"]], [["A"]], "sentence 0 has 2 tokens and 1 labels"),
        ({}, [["a"]], [], "1 sentences, and y has 0"),
        ({}, [[]], [[]], "no tokens"),
        ({}, [[("a", "X"), ("b",)]], [["A", "B"]], "must have 2 columns"),
        ({}, [[{"a": None}]], [["A"]], "is None"),
        ({}, [[{"a": float("nan")}]], [["A"]], "out of range"),
        ({}, [["a", float("nan")]], [["A", "B"]], "not nan"),
        ({}, [[1]], [["A"]], "a token must be"),
        ({"n_shards": 0}, [["a"]], [["A"]], "n_shards=0: expected a whole number"),
        ({"template": TEMPLATE}, [["a"]], [["A"]], "out of reach"),
    ],
)
def test_bad_input_is_a_value_error(settings, sentences, labels, message):
    with pytest.raises(ValueError, match=message):
        SequenceTagger(**settings).fit(sentences, labels)
