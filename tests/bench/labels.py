"""Logistic regression with many labels, with a weight for every pair of a feature and a label or only for some."""

import gzip
from pathlib import Path

from tests.bench.harness import corpus, ours, race, scores

# These mean something in the format, or in one of its labels.
SPELLED_OUT = str.maketrans({":": "colon", "|": "bar", ",": "comma", "'": "quote", "#": "hash"})


def write_rows(part):
    """A row for each token of CoNLL-2000. Its label joins its part of speech and its chunk tag."""
    rows = []
    for sentence in gzip.decompress(Path(corpus(f"conll2000/{part}.txt.gz")).read_bytes()).decode().split("\n\n"):
        tokens = [line.translate(SPELLED_OUT).split() for line in sentence.splitlines()]
        words = ["<s>", *(word.lower() for word, _, _ in tokens), "</s>"]
        for position, (word, tag, chunk) in enumerate(tokens):
            features = f"w={word} before={words[position]} after={words[position + 2]} end={word[-3:]}"
            rows.append(f"{tag}/{chunk} | {features}\n")
    Path(f"{part}.vw").write_text("".join(rows))


def many_labels():
    """TYPE=logistic on the tokens of CoNLL-2000, with 319 labels"""
    write_rows("train")
    write_rows("test")

    def with_pairs(pairs):
        def score():
            found = scores("--model", pairs, "--input", "test.vw")
            return f"accuracy {100 * found['accuracy']:.2f}, model {Path(pairs).stat().st_size / 1e6:.0f} MB"

        variables = {"INPUT": "train.vw", "FORMAT": "vw", "TYPE": "logistic", "OPTS": f"--pairs {pairs}"}
        return ours(f"make OPTS='--pairs {pairs}'", score, **variables, OUTPUT=pairs)

    race(with_pairs("seen"), with_pairs("all"))
