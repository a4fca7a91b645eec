"""Any bytes give a result or a UserError, and a result is one that the kernels can index safely."""

import os
import random
from collections import Counter

import numpy as np
import pytest

from perceptron.core.errors import UserError
from perceptron.data.io.sources import Source
from perceptron.data.kernels.records import splice
from perceptron.executors.memory.prepared import InMemory
from perceptron.learning.learner import new_learner
from perceptron.models.files import open_model
from perceptron.prediction.predictor import predictor_for
from tests.data.formats.samples import SAMPLES, trained
from tests.support import read_shard, write

PIECES = [bytes([byte]) for byte in b" \t\n\r:|#'\\-+.,e019a_\0\xff\xc3"]
PIECES += [
    piece.encode() for piece in ("\n\n", "\ufeff", "語", "😀", "-DOCSTART-", "qid:", "1e99", "9" * 25, "\t_" * 9)
]


def mangled(rng, sample):
    if rng.random() < 0.05:
        return rng.randbytes(rng.randrange(60))
    if rng.random() < 0.3:
        return b"".join(rng.choices(PIECES, k=rng.randrange(20)))
    data = bytearray(sample[: rng.choice([None, rng.randrange(len(sample))])])
    for _ in range(rng.randint(1, 3)):
        at = rng.randint(0, len(data))
        data[at : at + rng.choice([0, 1, 5])] = rng.choice([b"", *PIECES])
    return bytes(data)


def check_arrays(shard):
    offsets = np.asarray(shard.offsets).astype(int)
    assert len(offsets) == len(shard.labels) + 1 == shard.example_count + 1
    assert offsets[-1] == len(shard.features)
    assert (np.diff(offsets) >= 0).all()
    assert (np.asarray(shard.features) < len(shard.keys)).all()
    for numbers, count in (shard.values, len(shard.features)), (shard.weights, len(shard.labels)):
        if numbers is not None:
            assert len(numbers) == count
            assert np.isfinite(numbers).all()
    if shard.bounds is not None:
        assert shard.bounds[-1] == len(shard.labels)
        assert (np.diff(shard.bounds.tolist()) > 0).all()


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.long
def test_training_and_predicting_on_mangled_files(name):
    rng, outcomes = random.Random(name), Counter()
    predictor = predictor_for(open_model(trained(SAMPLES[name])))

    def learn(data):
        reader, shard = read_shard(data, format=rng.choice([name, None]))
        check_arrays(shard)
        with_none = shard.rows_without_label if reader.spec.format == "libsvm" else 0
        assert sum(label >= len(shard.label_names) for label in shard.labels) == with_none
        if shard.example_count:
            InMemory(new_learner("mp", {}, 0, "adaptive"), reader.spec, [shard], 1).train()

    def predict(data):
        source = Source(write("test", data))
        for block in predictor.reader.blocks(source, predictor.reader.dialect(source, False), 200):
            shard = predictor.reader.prepare([block], training=False)
            check_arrays(shard)
            labels = predictor.predict(shard, False).labels
            if predictor.reader.spec.has_sequences:
                assert len(shard.spans) == 3 * len(labels)
                tagged = splice(block.text, shard.spans, labels, [label.encode() for label in predictor.labels])
                assert bytes(tagged).decode().count("\n") == bytes(block.text).count(b"\n")

    for _ in range(300):
        data = mangled(rng, SAMPLES[name].encode())
        for use in learn, predict:
            try:
                use(data)
                outcomes["read"] += 1
            except UserError:
                outcomes["refused"] += 1
        os.remove("input")  # some file systems wait for the disk when a file is overwritten
        os.remove("test")
    assert min(outcomes["read"], outcomes["refused"]) > 30
