"""dump-mp --compact."""

from pathlib import Path

import numpy as np
import pytest

import perceptron
from perceptron.core import store
from perceptron.models.files import _Packed
from tests.cli.tools import call, predict, refusal, scores, train, weights
from tests.make.runs import make
from tests.models.release import RELEASED, scoring_flags
from tests.support import CORPORA, ROOT, libsvm_text, write


def compact(model, *flags):
    call("dump-mp", "--model", model, "--compact", "--output", "small", *flags)
    return "small"


def size(path):
    return Path(path).stat().st_size


@pytest.mark.parametrize(
    "model", sorted(RELEASED.glob("*/*.model")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_a_model_with_few_weights_loses_none(model):
    words = "--input", model.with_name("input" + Path(model.stem).suffix), *scoring_flags(model.stem)
    expected = call("predict-mp", "--model", model, *words).stdout
    assert call("predict-mp", "--model", compact(model), *words).stdout == expected
    if not model.stem.endswith((".topics", ".treebank")):  # which no estimator reads
        perceptron.load("small").save("again")
        assert Path("again").read_bytes() == Path("small").read_bytes()


@pytest.mark.long
def test_a_chunker_shrinks_to_a_quarter_and_scores_as_well():
    corpus = CORPORA / "conll2000"
    if not corpus.exists():
        pytest.skip("needs CoNLL-2000 in CORPORA")
    make(INPUT=corpus / "train.txt.gz", TEMPLATE=ROOT / "data" / "window.template", OUTPUT="model")
    test = (corpus / "test.txt.gz").read_bytes()
    assert 4 * size(compact("model")) < size("model")
    assert scores(test, "--model", "small")["f1"] == pytest.approx(scores(test, "--model", "model")["f1"], abs=0.0005)


def test_a_small_weight_of_a_feature_with_large_values_is_kept():
    rng = np.random.default_rng(0)
    amounts = rng.normal(0, 1e6, 15_000)
    text = "".join(f"{int(x / 3e5 > rng.logistic())} | amount:{x:.0f} id{n}\n" for n, x in enumerate(amounts))
    model = train(text, "--type", "tron", "--c", 0.01)
    full, small = weights(model), weights(compact(model))
    assert small != full and small["amount", "1"] == full["amount", "1"] < 1e-5
    assert scores(text, "--model", "small")["log_loss"] == pytest.approx(
        scores(text, "--model", model)["log_loss"], 0.01
    )


@pytest.mark.parametrize("type", ["mp", "logistic", "crf"])
@pytest.mark.long
def test_rare_features_that_decide_their_rows_are_kept(type):
    rng = np.random.default_rng(0)
    layout = "id{0} c{1} c{2} {3}\n\n" if type == "crf" else "{3} | id{0} c{1} c{2}\n"
    text = "".join(layout.format(*row, row[0] % 2) for row in rng.integers(0, [15_000, 100, 100], (40_000, 3)))
    flags = ["--template", write("template", "U0:%x[0,0]\nU1:%x[0,1]\nU2:%x[0,2]\n")] if type == "crf" else []
    model = train(text, "--type", type, *flags)
    assert weights(compact(model)) == pytest.approx(weights(model), rel=0.004)
    full, small = (scores(text, "--model", each)["accuracy"] for each in (model, "small"))
    assert small == pytest.approx(full, abs=0.001)


def test_top_keeps_the_largest():
    model = train(libsvm_text(100, classes=3), "--type", "logistic")
    largest = call("dump-mp", "--model", model, "--top", 7).stdout
    assert call("dump-mp", "--model", compact(model, "--top", 7)).stdout == largest
    assert predict("small", "1:1\n")


def test_it_cannot_be_trained_further():
    compact(train(libsvm_text(50), "--type", "tron"))
    data = "--input", "model.txt", "--output", "new"
    messages = [
        refusal("train-mp", *data, "--init", "small"),
        refusal("train-mp", *data, "--type", "tron", "--prior", "small"),
        refusal("merge-mp", "--output", "new", "model", "small"),
        make(INPUT="model.txt", TYPE="tron", INIT="small", status=2).stderr,
    ]
    assert all("small: is compact, so it lacks what training needs" in message for message in messages)
    assert "lacks some" in refusal("dump-mp", "--model", "small", "--summary")
    assert "overwrite" in refusal("dump-mp", "--model", "model", "--compact", "--output", "model")
    tagger = perceptron.load(compact(RELEASED / "2" / "mp.conllu.model")).set_params(warm_start=True)
    with pytest.raises(ValueError, match="is compact"):
        tagger.fit([["a"]], [["NOUN"]])


def test_damage_inside_is_told():
    packed = store.load(compact(train(libsvm_text(50))), _Packed).packed
    store.save("small", _Packed(packed=packed[:-9]))
    assert "small: damaged" in refusal("predict-mp", "--model", "small", "--input", write("rows", "1:1\n"))
