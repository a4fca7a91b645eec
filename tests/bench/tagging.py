"""Chunking beside CRFsuite's averaged perceptron, with the same features and ten epochs."""

import gzip
from pathlib import Path
from statistics import median

from tests.bench.harness import Contender, corpus, one_process, ours, peer, race, scores
from tests.support import ROOT, make, run

TEMPLATE = ROOT / "data" / "window.template"


def ten_times(path):
    Path("large.txt").write_bytes(10 * gzip.decompress(Path(path).read_bytes()))
    return "large.txt"


def f1(*arguments):
    return f"F1 {100 * scores(*arguments)['f1']:.2f}"


def crfsuite(*arguments, score):
    """Its time depends much on how Python makes the features, so it runs in both ways."""
    return [
        Contender(f"python-crfsuite, features by {style}", peer("crfsuite", style, *arguments), score)
        for style in ("token", "column")
    ]


def training(train):
    test = corpus("conll2000/test.txt.gz")

    def peer_score():
        run(*peer("crfsuite", "column", "tag", TEMPLATE, test, "model.crf", "tagged"))
        return f1("--input", "tagged")

    def make_with(mix):
        variables = {"INPUT": train, "TEMPLATE": TEMPLATE, "MIX": mix, "OUTPUT": mix}
        return ours(f"make SHARD=10 MIX={mix}", lambda: f1("--model", mix, "--input", test), **variables)

    race(
        make_with("adaptive"),
        make_with("uniform"),
        one_process("--input", train, "--template", TEMPLATE, score=lambda: f1("--model", "one", "--input", test)),
        *crfsuite("train", TEMPLATE, train, "model.crf", score=peer_score),
    )


def chunking():
    """train on CoNLL-2000, from the raw file"""
    training(corpus("conll2000/train.txt.gz"))


def chunking_large():
    """train on ten copies of CoNLL-2000"""
    training(ten_times(corpus("conll2000/train.txt.gz")))


def fitting():
    """SequenceTagger on CoNLL-2000: the whole process, and then `fit` alone"""
    train = corpus("conll2000/train.txt.gz")
    fit = Contender("SequenceTagger", peer("tagger", TEMPLATE, train))
    fit.score = lambda: f"fit alone {median(map(float, fit.outputs)):.2f} s"
    race(fit, *crfsuite("train", TEMPLATE, train, "model.crf", score=str))


def predicting():
    """tag ten copies of CoNLL-2000's training text; the scores are on that text"""
    train = corpus("conll2000/train.txt.gz")
    large = ten_times(train)
    make(INPUT=train, TEMPLATE=TEMPLATE, OUTPUT="model.mp")
    run(*peer("crfsuite", "column", "train", TEMPLATE, train, "model.crf"))
    predict = [ROOT / "bin" / "predict-mp", "--model", "model.mp", "--input", large, "--output", "ours"]
    race(
        Contender("predict-mp", predict, lambda: f1("--input", "ours"), ("ours",)),
        Contender(
            "predict-mp, on a pipe", ["sh", "-c", f'cat {large} | "$0" --model model.mp --input - >piped', predict[0]]
        ),
        *crfsuite("tag", TEMPLATE, large, "model.crf", "theirs", score=lambda: f1("--input", "theirs")),
    )
