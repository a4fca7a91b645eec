"""TYPE=crf and TYPE=lbfgs on sentences, and what a tagger says of its confidence."""

import io
import json
import random
import re
from pathlib import Path

import numpy as np
import pytest

from perceptron.models.files import open_model
from tests.cli.tools import call, predict, refusal, scores, train, weights
from tests.data.formats.samples import conllu_row
from tests.make.runs import divided, make
from tests.support import libsvm_text, make_command, run, tagged_text, write

TRAIN, TEST = tagged_text(150), tagged_text(40, seed=1)
TEMPLATE = "U0:%x[0,0]\nU1:%x[0,1]\nU2:%x[-1,1]\nB\n"
TAGGERS = ["mp", "crf", "lbfgs"]


def tagger(type, *flags, text=TRAIN, model="model"):
    return train(text, "--type", type, "--template", write("template", TEMPLATE), *flags, model=model)


def score_table(model, text, *flags):
    header, _, rows = predict(model, text, "--scores", *flags).partition("\n")
    return header.split("\t")[1:], np.loadtxt(io.StringIO(rows), usecols=range(1, header.count("\t") + 1))


def attributes(text):
    for sentence in text.strip().split("\n\n"):
        rows = [line.split() for line in sentence.split("\n")]
        before = ["_B-1"] + [tag for _, tag, _ in rows]
        yield (
            [[f"U0:{word}", f"U1:{tag}", f"U2:{last}"] for (word, tag, _), last in zip(rows, before, strict=False)],
            [row[2] for row in rows],
        )


@pytest.mark.parametrize(("c1", "c2"), [(0, 1), (0.3, 0.05)])
def test_lbfgs_finds_the_model_of_crfsuite(c1, c2):
    pycrfsuite = pytest.importorskip("pycrfsuite")
    settings = {"c1": c1, "c2": c2, "epsilon": 1e-8, "delta": 1e-10, "feature.possible_transitions": True}
    trainer = pycrfsuite.Trainer("lbfgs", settings, verbose=False)
    for features, labels in attributes(TRAIN):
        trainer.append(features, labels)
    trainer.train("theirs")
    theirs = pycrfsuite.Tagger()
    theirs.open("theirs")
    model = tagger("lbfgs", "--l1", c1, "--l2", 2 * c2, "--tol", 1e-9)
    assert open_model(model).training.objective == pytest.approx(trainer.logparser.last_iteration["loss"], rel=1e-5)
    labels, marginals = score_table(model, TEST, "--bio=false")
    expected = []
    for features, _ in attributes(TEST):
        theirs.set(features)
        expected += [[theirs.marginal(label, token) for label in labels] for token in range(len(features))]
    assert marginals == pytest.approx(np.array(expected), abs=0.005)
    assert len(weights(model)) == pytest.approx(
        len(theirs.info().state_features) + len(theirs.info().transitions), rel=0.03
    )


@pytest.mark.parametrize("mix", ["adaptive", "uniform"])
def test_mixing_comes_near_the_exact_model(mix):
    _, exact = score_table(tagger("lbfgs"), TEST)
    make(INPUT="model.txt", TEMPLATE="template", TYPE="crf", MIX=mix, SHARD=3, ITER=25, OUTPUT="mixed")
    assert np.abs(score_table("mixed", TEST)[1] - exact).max(axis=1).mean() < (0.01 if mix == "adaptive" else 0.05)


def test_ranges_and_resuming_give_the_same_bytes():
    variables = {
        "INPUT": write("train", TRAIN),
        "TEMPLATE": write("t", TEMPLATE + "Bw:%x[0,1]"),
        "TYPE": "crf",
        "SHARD": 4,
    }
    make(**variables, ITER=3, MIN_COUNT=2, OUTPUT="whole")
    for rounds in 2, 3:
        run(*make_command(**variables, ITER=rounds, MIN_COUNT=2, OUTPUT="divided", WORK="other"), env=divided(1e-5))
    assert Path("divided").read_bytes() == Path("whole").read_bytes()


def test_crf_goes_on_from_its_own_model_as_if_it_had_not_stopped():
    halves = tagger("crf", "--iter", 2, "--init", tagger("crf", "--iter", 2, model="half"), model="halves")
    assert weights(halves) == weights(tagger("crf", "--iter", 4))


def test_each_trainer_continues_from_the_other_and_models_mix():
    exact, mixed = tagger("lbfgs", "--tol", 1e-8, model="exact"), tagger("crf", model="mixed")
    assert weights(tagger("lbfgs", "--tol", 1e-8, "--init", mixed)) == pytest.approx(weights(exact), abs=0.02)
    renamed = TRAIN.replace("-PP", "-IN")
    assert scores(renamed, "--model", tagger("crf", "--init", exact, text=renamed))["f1"] > 0.95
    call("merge-mp", "--output", "merged", mixed, tagger("crf", text=tagged_text(100, seed=2), model="other"))
    assert scores(TEST, "--model", "merged")["f1"] > 0.9
    assert "cannot continue" in refusal(
        "train-mp", "--type", "crf", "--init", tagger("mp"), "--input", "model.txt", "--output", "x"
    )


@pytest.mark.long
def test_ranks_find_the_same_minimum():
    variables = {"INPUT": write("train", TRAIN), "TYPE": "lbfgs", "SHARD": 3, "OPTS": "--l1 0.1 --tol 1e-8"}
    make(**variables, OUTPUT="one")
    make(**variables, RANKS=2, OUTPUT="two")
    assert open_model("two").training.objective == pytest.approx(open_model("one").training.objective, rel=1e-5)


@pytest.mark.parametrize("type", ["crf", "lbfgs"])
def test_class_weights_sentence_weights_and_pairs(type):
    text = "A\tx\n\n" * 6 + "B\tx\n\n" * 2 + "B\ty\n"

    def probability_of_b(text, *flags):
        return score_table(
            train(text, "--format", "crfsuite", "--type", type, "--l2", 0.001, "--iter", 200, *flags), "\tx\n\n" * 2
        )[1][0, 1]

    assert probability_of_b(text) == pytest.approx(0.25, abs=0.02)
    assert probability_of_b(text.replace("B\tx", "@weight:3\nB\tx")) == pytest.approx(0.5, abs=0.02)
    assert probability_of_b(text, "--class-weight", "A=0.2") > 0.35
    assert ("y", "A") not in weights("model")
    probability_of_b(text, "--pairs", "all")
    assert weights("model")["y", "A"] < 0


def test_rows_and_sequences_go_to_the_learner_that_suits_them():
    rows = write("rows", libsvm_text(9))
    assert "use logistic" in refusal("train-mp", "--type", "crf", "--input", rows, "--output", "x")
    assert "--pairs seen" in refusal("train-mp", "--type", "lbfgs", "--pairs", "seen", "--input", rows, "--output", "x")
    assert (
        "stopped at --max-iter=3"
        in call("train-mp", "--type", "lbfgs", "--max-iter", 3, "--input", rows, "--output", "x").stderr
    )


@pytest.mark.parametrize("type", TAGGERS)
def test_confidence_best_paths_and_log_loss_agree(type):
    model, sentence = tagger(type, "--bio", "--iter", 2), "xx XX B-NP\nyy XX I-NP\n"
    tokens = [line.split() for line in predict(model, sentence, "--confidence").splitlines()]
    paths = [each.split("\n") for each in predict(model, sentence, "--nbest", 100).strip().split("\n\n")]
    probability_of = {tuple(line.split()[-1] for line in lines): float(head.split()[-1]) for head, *lines in paths}
    assert [head.split(",")[0] for head, *_ in paths[:2]] == ["# rank = 1", "# rank = 2"]
    assert next(iter(probability_of)) == (tokens[0][3], tokens[1][3])
    assert sum(probability_of.values()) == pytest.approx(1, abs=1e-4)
    assert ("B-NP", "I-VP") not in probability_of

    def marginal(token, label):
        return sum(probability for path, probability in probability_of.items() if path[token] == label)

    assert [float(token[4]) for token in tokens] == pytest.approx(
        [marginal(0, tokens[0][3]), marginal(1, tokens[1][3])], abs=1e-4
    )
    expected = -np.log([marginal(0, "B-NP"), marginal(1, "I-NP")]).mean()
    assert scores(sentence, "--model", model)["log_loss"] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("flags", [["--type", "crf"], [], ["--mix", "uniform"]])
def test_confidence_is_near_the_accuracy(flags, corpus):
    call("train-mp", "--input", corpus("ewt/en_ewt-ud-dev.conllu.gz"), "--label", "xpos", "--output", "model", *flags)
    testing = "--model", "model", "--input", corpus("ewt/en_ewt-ud-test.conllu.gz")
    predicted = call("predict-mp", *testing, "--confidence").stdout
    confidence = np.mean(list(map(float, re.findall(r"(?m)Confidence=(\S+)$", predicted))))
    assert confidence == pytest.approx(json.loads(call("eval-mp", *testing, "--json").stdout)["accuracy"], abs=0.035)


def test_other_formats_get_confidence_and_best_paths():
    first, second = "# text\n" + conllu_row(1, "a", "X") + conllu_row(2, "b", "Y"), conllu_row(1, "b", "Y")
    model = train(first + second, "--type", "crf")
    assert re.sub(r"Confidence=0\.\d+", "_", predict(model, first + second, "--confidence")) == first + second
    best = predict(model, first + second, "--nbest", 1).split("# rank = 1")
    assert [each.partition("\n")[2] for each in best[1:]] == [first + "\n", second + "\n"]
    text = '{"tokens": ["a", "b"], "tags": ["X", "Y"]}\n{"tokens": [], "tags": []}\n'
    model = train(text, "--type", "lbfgs")
    assert [len(json.loads(line)["confidence"]) for line in predict(model, text, "--confidence").splitlines()] == [2, 0]
    best = json.loads(predict(model, text, "--nbest", 9).splitlines()[0])["nbest"]
    assert (len(best), best[0]["labels"]) == (4, ["X", "Y"])


@pytest.mark.parametrize("type", ["mp", "logistic", "forest", "lbfgs"])
def test_confidence_and_mistakes_of_rows(type):
    model, test = train(libsvm_text(200), "--type", type), libsvm_text(60, seed=1)
    rows = [line.split("\t") for line in predict(model, test, "--confidence").splitlines()]
    wrong = [
        (float(confidence), number, line)
        for number, ((label, confidence), line) in enumerate(zip(rows, test.splitlines(), strict=True), 1)
        if label != line[0]
    ]
    (worst,) = scores(test, "--model", model, "--errors", 1)["errors"]
    assert (worst["probability"], worst["line"], worst["context"]) == (
        pytest.approx(max(wrong)[0], abs=1e-5),
        *max(wrong)[1:],
    )
    assert "--nbest is for taggers" in refusal("predict-mp", "--model", model, "--input", "to-score", "--nbest", 2)


def test_the_most_confident_mistakes_of_a_tagger():
    model, lines = tagger("crf"), TEST.split("\n")
    spoiled = random.Random(0).choice([number for number, line in enumerate(lines) if line == ". . O"])
    lines[spoiled] = ". . B-VP"
    report = call("eval-mp", "--model", model, "--input", write("test", "\n".join(lines)), "--errors", 2).stdout
    first, _ = report.partition("the most confident mistakes:\n")[2].splitlines()
    assert first.startswith(f"test:{spoiled + 1}: O (0.9") and first.endswith(f" {lines[spoiled - 1].split()[0]} [.]")


def test_models_without_probabilities_say_so():
    for type in "kmeans", "pca":
        model = train(libsvm_text(20), "--type", type, "--k", 2)
        assert "no probabilities" in refusal("predict-mp", "--model", model, "--input", "model.txt", "--confidence")
