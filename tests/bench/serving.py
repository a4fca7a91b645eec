"""A trained model in use, beside python-crfsuite."""

import sys
from pathlib import Path
from statistics import median

from tests.bench.harness import Contender, corpus, peer, race
from tests.bench.tagging import TEMPLATE, crfsuite, f1
from tests.support import make, run, tool


def serving():
    """CoNLL-2000: a model's size, its first answer from a cold start, and then one sentence at a time"""
    train, test = corpus("conll2000/train.txt.gz"), corpus("conll2000/test.txt.gz")
    make(INPUT=train, TEMPLATE=TEMPLATE, OUTPUT="full")
    tool("dump-mp", "--model", "full", "--compact", "--output", "compact")
    run(*peer("crfsuite", "column", "train", TEMPLATE, train, "theirs"))
    run(*peer("crfsuite", "column", "tag", TEMPLATE, test, "theirs", "tagged"))
    for model in "full", "compact", "theirs":
        scored = ["--input", "tagged"] if model == "theirs" else ["--model", model, "--input", test]
        print(f"{model}: {Path(model).stat().st_size / 1e6:.2f} MB, {f1(*scored)}")

    def python(name, script):
        return Contender(name, [sys.executable, "-I", "-c", script])

    answer = "import perceptron; perceptron.Predictor({!r}).predict([[('Dogs', 'NNS'), ('bark', 'VBP')]])"
    race(
        python("import numpy", "import numpy"),
        *(python(f"Predictor, {model}", answer.format(model)) for model in ("full", "compact")),
        Contender("python-crfsuite", peer("crfsuite", "token", "first", TEMPLATE, test, "theirs")),
    )
    openings = ("Predictor", "full"), ("Predictor", "compact"), ("load", "full")
    contenders = [Contender(", ".join(words), peer("predictor", *words, test)) for words in openings]
    contenders += crfsuite("time", TEMPLATE, test, "theirs", score=str)
    for each in contenders:
        each.score = lambda each=each: f"{median(map(float, each.outputs)):.0f} microseconds a sentence"
    race(*contenders)
