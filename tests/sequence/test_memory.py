"""The perceptron's memory follows the weights in use, and not the number of features times the number of labels."""

import sys

import numpy as np

from perceptron.learners.perceptron.kernels.perceptron import Epoch
from perceptron.linear.kernels.table import WeightTable
from tests.kernel_shards import as_shard
from tests.support import ROOT, run, write

LABELS, TOKENS, SENTENCE_LENGTH = 300, 1000, 10
OWN_FEATURES = 2  # the bias and the transitions
TRANSITIONS_BYTES = 4 * LABELS * 304  # a row is padded to whole vectors
# A dense block costs 1,216 bytes for a feature of single labels, and 364,800 for one of pairs.
MOST_BYTES_PER_WEIGHT = 40


def shard_of_rare_words():
    """Every token has a feature of single labels and one of pairs, which no other token has."""
    tokens, feature_count = np.arange(TOKENS), OWN_FEATURES + 2 * TOKENS
    arrays = {
        "ids": range(feature_count),
        "rows": range(feature_count),
        "label_map": range(LABELS),
        "labels": np.random.default_rng(0).integers(LABELS, size=TOKENS),
        "bounds": range(0, TOKENS + 1, SENTENCE_LENGTH),
        "offsets": range(TOKENS + 1),
        "features": OWN_FEATURES + tokens,
        "pair_offsets": range(TOKENS + 1),
        "pairs": OWN_FEATURES + TOKENS + tokens,
    }
    return as_shard({name: np.array(items, np.uint32) for name, items in arrays.items()})


def test_memory_follows_the_weights_in_training_and_in_loading():
    shard = shard_of_rare_words()
    trained = WeightTable(shard, np.zeros(0, np.uint64), np.zeros(0, np.float32), LABELS, 0)
    epoch = Epoch(trained, np.ones(LABELS, np.float32), True)
    cells, _, _ = epoch.run(np.arange(shard.record_count, dtype=np.uint32), 0)
    loaded = WeightTable(shard, cells, np.ones(len(cells), np.float32), LABELS, 0)
    assert len({cell >> 32 for cell in cells}) > 1.8 * TOKENS, "nearly every feature must have weights"
    for table in trained, loaded:
        assert 4 * len(cells) < table.weight_bytes - TRANSITIONS_BYTES < MOST_BYTES_PER_WEIGHT * len(cells)


def peak_bytes(tool, *arguments):
    done = run(sys.executable, ROOT / "tests" / "bench" / "stopwatch.py", ROOT / "bin" / tool, *arguments)
    return int(done.stdout.split()[1])


def test_a_b_template_with_a_macro_adds_little_to_the_peak_of_training_and_predicting():
    lines = [f"word{token} label{token % LABELS}\n" for token in range(TOKENS)]
    sentences = ["".join(lines[first : first + SENTENCE_LENGTH]) for first in range(0, TOKENS, SENTENCE_LENGTH)]
    write("train.txt", "\n".join(sentences))

    def peaks(*templates):
        write("template", "\n".join(templates))
        training = peak_bytes("train-mp", "--input=train.txt", "--template=template", "--iter=2", "--output=model")
        predicting = peak_bytes("predict-mp", "--input=train.txt", "--model=model", "--output=predictions")
        return np.array([training, predicting])

    added = peaks("U:%x[0,0]", "B", "B1:%x[0,0]") - peaks("U:%x[0,0]", "B")
    assert added.max() < TOKENS * TRANSITIONS_BYTES / 10  # a tenth of what a dense block for each word would take
