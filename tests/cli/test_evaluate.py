from pathlib import Path

import pytest

from tests.cli.tools import call, predict, refusal, scores, train
from tests.support import libsvm_text, tagged_text, write


def test_the_report_is_that_of_conlleval(corpus):
    printed = call("eval-mp", "--input", corpus("conlleval/output.txt")).stdout
    assert printed == Path(corpus("conlleval/result.txt")).read_text()


def test_a_model_scores_as_its_predictions_do():
    model, test = train(tagged_text(5), "--iter", 1), tagged_text(40, seed=1)
    direct = scores(test, "--model", model)
    assert scores(predict(model, test)).items() <= direct.items()
    assert 0.63 < direct["f1"] < 1


@pytest.mark.parametrize(
    ("text", "kind", "keys"),
    [
        (tagged_text(9), "mp", {"precision", "recall", "f1", "log_loss"}),
        ("a DT\nb NN\n", "mp", {"log_loss"}),
        (libsvm_text(30), "mp", set()),
        (libsvm_text(30), "logistic", {"log_loss", "auc"}),
        (libsvm_text(30, classes=3), "logistic", {"log_loss"}),
    ],
    ids=["chunks", "tags", "rows", "binary", "multinomial"],
)
def test_json_has_each_key_where_it_applies(text, kind, keys):
    found = scores(text, "--model", train(text, "--type", kind))
    assert found.keys() & {"precision", "recall", "f1", "log_loss", "auc"} == keys
    assert found["labels"] and all(0 < found[key] <= 1 for key in {"accuracy", *keys})


@pytest.mark.parametrize("classes", [2, 3])
def test_figures_agree_with_scikit_learn_on_the_printed_scores(classes):
    from sklearn import metrics

    model = train(libsvm_text(200, classes=classes), "--type=logistic")
    test = libsvm_text(200, seed=1, classes=classes)
    gold = [line.split()[0] for line in test.splitlines()]
    rows = [line.split() for line in predict(model, test, "--scores").splitlines()[1:]]
    odds = [list(map(float, row[1:])) for row in rows]
    expected = {"accuracy": metrics.accuracy_score(gold, [row[0] for row in rows])}
    expected["log_loss"] = metrics.log_loss(gold, [[p / sum(row) for p in row] for row in odds])
    if classes == 2:
        expected["auc"] = metrics.roc_auc_score(gold, [row[1] for row in odds])
    found = scores(test, "--model", model)
    assert {name: found[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("kind", ["mp", "logistic"])
def test_an_unseen_label_counts_as_wrong_with_one_warning(kind):
    model = train("a 1:1\nb 2:1\n", "--type", kind)
    found = scores("a 1:1\nb 2:1\nz 1:1\nz 2:1\n", "--model", model)
    assert (found["accuracy"], found["labels"]["z"]["recall"], found["labels"]["z"]["support"]) == (0.5, 0, 2)
    (warning,) = call("eval-mp", "--model", model, "--input", "to-score").stderr.splitlines()
    assert warning.endswith("count as wrong: z")


def test_document_markers_are_not_scored():
    text = "-DOCSTART- O\nOslo B-LOC\nvotes O\n"
    model = train(text)
    assert scores(text, "--model", model)["examples"] == scores(predict(model, text))["examples"] == 2


def test_input_without_the_models_labels_is_refused():
    words = "eval-mp", "--model", train("a X\nb Y\n"), "--input", "-"
    assert "and then the label" in refusal(*words, stdin="a\nb\n")
    assert "are not the model's" in refusal(*words, stdin="a P\nb Q\n")


@pytest.mark.parametrize(
    "text",
    [
        tagged_text(9),
        "".join(f"X word{number}\n\n" for number in range(5000)),
        "O O\n\n" + "".join(f"word{number} O\n\n" for number in range(500)),
        "1\ta\t_\tDET\t_\t_\t0\troot\t_\t_\n",
        "1 1:1 2:1\n0 2:1 2:1\n",
        "1\n0\n",
    ],
    ids=["raw", "many last cells", "a word like a label", "conllu", "libsvm", "one column"],
)
def test_without_a_model_a_file_with_no_predictions_is_refused(text):
    assert "--model" in refusal("eval-mp", "--input", write("raw", text))


def test_labels_that_look_like_another_format_are_scored_as_conll_when_told():
    assert scores("a\tCase=Nom\tCase=Nom\nb\tCase=Acc\tCase=Nom\n", "--format", "conll")["accuracy"] == 0.5


def test_pasted_columns_of_row_labels_are_scored():
    assert scores("1\t1\n-1\t1\n" * 300)["accuracy"] == 0.5
