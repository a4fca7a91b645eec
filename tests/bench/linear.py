"""An L1 penalty, regression and text, each beside its usual tool."""

import gzip
import re
import shutil
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from tests.bench.clicks import PARTS, write_parts
from tests.bench.generated import click_rows, write_libsvm_clicks
from tests.bench.harness import Absent, Contender, corpus, ours, peer, race, scores
from tests.bench.newton import CLICKS, loss_and_weights
from tests.support import make, run, tool, write


def lasso():
    """an L1 penalty on 3 million click rows, beside LIBLINEAR -s 6 with its default tolerance"""
    write_libsvm_clicks("train", *CLICKS)

    def outcome(model):
        loss, weights = loss_and_weights(model)
        return f"objective {loss + abs(weights).sum():,.1f}, {np.count_nonzero(weights):,} weights"

    def our(kind, more="", **variables):
        output = f"{kind}{more}{variables}"
        return ours(
            " ".join([kind, more, *(f"{name}={value}" for name, value in variables.items())]),
            lambda: outcome(tool("dump-mp", "--model", output, "--liblinear").stdout),
            INPUT="train.svm", TYPE=kind, OPTS=f"--l1 1 --l2 0 --bias 1 {more}", OUTPUT=output, **variables,
        )  # fmt: skip

    flags = "-s", "6", "-B", "1", "-q"
    commands = {"LIBLINEAR, read by Arrow": peer("liblinear_train", "train.svm", "theirs", *flags)}
    if shutil.which("liblinear-train"):
        commands["liblinear-train"] = ["liblinear-train", *flags, "train.svm", "theirs"]
    race(
        our("logistic"),
        our("lbfgs", "--max-iter 20"),
        our("lbfgs"),
        *(Contender(name, each, lambda: outcome(Path("theirs").read_text()), ()) for name, each in commands.items()),
    )


def regression():
    """TYPE=regression on the labels -1 and 1 of those rows, beside Vowpal Wabbit's squared loss"""
    write_parts("train", "test")

    def their_error():
        run(*peer("vw", "-t", "-i", "theirs", "-d", "test.vw", "-p", "predicted"))
        labels = np.concatenate([np.where(clicked, 1, -1) for clicked, _ in click_rows(*PARTS["test"])])
        return f"RMSE {np.sqrt(np.mean((np.loadtxt('predicted') - labels) ** 2)):.4f}"

    def our_error():
        return f"RMSE {scores('--model', 'ours', '--input', 'test.vw')['rmse']:.4f}"

    command = peer("vw", "-d", "train.vw", "-b22", "--passes=10", "--holdout_off", "-c", "-f", "theirs")
    race(
        ours("make TYPE=regression", our_error, INPUT="train.vw", TYPE="regression", OUTPUT="ours"),
        Contender("Vowpal Wabbit, 10 cached passes", command, their_error, ("train.vw.cache", "theirs")),
    )


def genres_and_sentences(part):
    text = gzip.decompress(Path(corpus(f"ewt/en_ewt-ud-{part}.conllu.gz")).read_bytes()).decode()
    return re.findall(r"(?m)^# sent_id = ([a-z]+)", text), re.findall(r"(?m)^# text = (.*)", text)


def genres():
    """the accuracy with which the raw sentences of EWT are given their five genres"""
    data = {part: genres_and_sentences(part) for part in ("train", "dev", "test")}
    for part, (labels, texts) in data.items():
        csv.write_csv(pa.table({"genre": labels, "note": texts}), f"{part}.csv")
        lines = [f"__label__{label} {text}\n" for label, text in zip(labels, texts, strict=True)]
        lines = np.random.default_rng(0).permutation(lines)  # fastText does not shuffle
        write(f"{part}.txt", "".join(lines))
        write(f"{part}.clean", "".join(re.sub(r"([^\w\s])", r" \1 ", line.lower()) for line in lines))

    for ending, formula in ("csv", "genre ~ text(note)"), ("csv", "genre ~ text(note, 2)"), ("txt", ""):
        make(INPUT=f"train.{ending}", FORMULA=formula, TYPE="logistic", OUTPUT="ours")
        accuracy = scores("--model", "ours", "--input", f"test.{ending}")["accuracy"]
        print(f"make TYPE=logistic, {formula or 'FORMAT=fasttext'}: {accuracy:.2%}")
    bag = make_pipeline(CountVectorizer(), LogisticRegression(max_iter=1000)).fit(*data["train"][::-1])
    print(f"scikit-learn, CountVectorizer and LogisticRegression: {bag.score(*data['test'][::-1]):.2%}")
    if not find_spec("fasttext"):
        raise Absent("fastText, which needs a C++ compiler: .venv/bin/pip install fasttext")
    import fasttext

    for ending, how in ("txt", "raw"), ("clean", "in lower case, with punctuation split off"):
        # With fewer than ten threads, it leaves most of its vectors uninitialised.
        models = {n: fasttext.train_supervised(f"train.{ending}", epoch=n, thread=12, verbose=0) for n in (5, 10, 25)}
        best = max(models, key=lambda epochs: models[epochs].test(f"dev.{ending}")[1])
        usual, tuned = (models[epochs].test(f"test.{ending}")[1] for epochs in (5, best))
        print(f"fastText, {how}: {usual:.2%}; with {best} epochs, the best on dev: {tuned:.2%}")
