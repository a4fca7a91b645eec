"""What sharding costs the perceptron. Scores are on test data, after 10 rounds, as a mean of three seeds."""

import re
from statistics import mean

from tests.bench.harness import corpus, scores
from tests.bench.tagging import TEMPLATE
from tests.support import ROOT, make

SEEDS = 0, 1, 2


def conll2000():
    return corpus("conll2000/train.txt.gz"), corpus("conll2000/test.txt.gz")


def score_of(train, test, **variables):
    make(INPUT=train, OUTPUT="model", **variables)
    figures = scores("--model", "model", "--input", test)
    make("clean")
    return 100 * figures.get("f1", figures["accuracy"])


def accuracy():
    """chunk F1 or accuracy by the number of shards"""
    ewt = corpus("ewt/en_ewt-ud-train.conllu.gz"), corpus("ewt/en_ewt-ud-test.conllu.gz")
    tasks = {
        "CoNLL-2000, window.template": (conll2000(), {"TEMPLATE": TEMPLATE}),
        "the same, MIX=uniform": (conll2000(), {"TEMPLATE": TEMPLATE, "MIX": "uniform"}),
        "CoNLL-2000, built-in templates": (conll2000(), {}),
        "EWT UPOS, built-in templates": (ewt, {}),
        "WNUT-17": ((corpus("wnut17/wnut17train.conll"), corpus("wnut17/emerging.test.annotated")), {}),
        "pendigits": ((corpus("pendigits/pendigits"), corpus("pendigits/pendigits.t")), {}),
        "dna": ((corpus("dna/dna.scale"), corpus("dna/dna.scale.t")), {}),
    }
    print(f"{'SHARD':32}{1:7}{10:7}{100:7}")
    for name, (files, variables) in tasks.items():
        means = [mean(score_of(*files, SHARD=n, SEED=seed, **variables) for seed in SEEDS) for n in (1, 10, 100)]
        print(f"{name:32}" + "".join(f"{score:7.2f}" for score in means), flush=True)


def curves():
    """draws docs/rounds.svg: CoNLL-2000 test F1 after each round, with one seed"""
    import matplotlib.pyplot as plt

    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "rounds"}
    train, test = conll2000()
    figure, axes = plt.subplots(figsize=(7, 4), layout="constrained")
    for colour, shards in enumerate([1, 10, 100]):
        for mix, style in ("adaptive", "-o"), ("uniform", "--"):
            shown = make(INPUT=train, DEV=test, TEMPLATE=TEMPLATE, SHARD=shards, MIX=mix).stdout
            by_round = [float(f1) for f1 in re.findall(r"^round .* dev F1 (\S+)", shown, re.MULTILINE)]
            axes.plot(range(1, 11), by_round, style, color=f"C{colour}", markersize=3, label=f"SHARD={shards} {mix}")
    axes.set(xlabel="round", ylabel="chunk F1", ylim=(86, 94.2), xticks=range(1, 11))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(ROOT / "docs" / "rounds.svg", metadata={"Date": None})
