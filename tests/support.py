"""What the tests and benchmarks share: running the product as a user does, and making data."""

import os
import random
import subprocess
from functools import cache
from pathlib import Path

import numpy as np

from perceptron.core.kernels.names import split_names
from perceptron.data.description import Description, LearnerNeeds
from perceptron.data.formats.readers import reader_for
from perceptron.data.formats.training_input import read_as_one_shard, training_spec
from perceptron.data.io.sources import Source
from perceptron.data.specs import CENTRED, STANDARDISED
from perceptron.executors.memory.prepared import InMemory
from perceptron.learning.learner import new_learner
from perceptron.workspace.schema import indexed_shard, load_schema

ROOT = Path(__file__).resolve().parent.parent
CORPORA = Path(os.environ.get("CORPORA") or ROOT / "data" / "corpora").resolve()
# As at a user's prompt, and not inside the make that runs the tests.
ENVIRONMENT = {
    name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "MFLAGS", "PERCEPTRON"))
}


def run(*command, status=0, stdin=None, **options):
    options.setdefault("env", ENVIRONMENT)
    done = subprocess.run([*map(str, command)], capture_output=True, input=stdin, encoding="utf-8", **options)
    assert done.returncode == status, f"exit {done.returncode}\n{done.stdout}{done.stderr}"
    assert "Traceback" not in done.stderr, done.stderr
    return done


def tool(name, *arguments, **options):
    return run(ROOT / "bin" / name, *arguments, **options)


def make_command(*words, **variables):
    return ["make", "-f", str(ROOT / "Makefile"), *words, *(f"{name}={value}" for name, value in variables.items())]


def make(*words, status=0, **variables):
    """Our Makefile, run in the current folder."""
    return run(*make_command(*words, **variables), status=status)


def write(path, content):
    Path(path).write_bytes(content.encode() if isinstance(content, str) else content)
    return str(path)


def read_shard(content, name="input", supervised=True, encoding="utf-8", **description):
    """(reader, shard) for training on this text, which is saved in the current folder."""
    sources = [Source(write(name, content), encoding)]
    needs = LearnerNeeds(supervised=supervised, numbers=STANDARDISED if supervised else CENTRED)
    spec, shard = read_as_one_shard(training_spec(sources, Description(**description), needs), sources)
    return reader_for(spec), shard


def examples_of(shard):
    """[(label, {feature name: value})]."""
    names = np.array(split_names(shard.names, shard.name_ends), object)[np.argsort(shard.ids)]
    examples = []
    for label, start, end in zip(shard.labels, shard.offsets, shard.offsets[1:], strict=False):
        features = {}
        for entry in range(start, end):
            name = names[shard.features[entry]]
            features[name] = features.get(name, 0) + (1 if shard.values is None else shard.values[entry])
        examples.append((shard.label_names[label] if label < len(shard.label_names) else None, features))
    return examples


@cache
def tagged_text(sentences, seed=0):
    """Word, tag and chunk label, from a tiny grammar with some noise."""
    rng = random.Random(seed)
    phrases = {"NP": [["DT", "NN"], ["DT", "JJ", "NN"], ["NN"]], "VP": [["VB"], ["MD", "VB"]], "PP": [["IN"]]}
    lines = []
    for _ in range(sentences):
        for kind in ["NP", "VP", "NP", "PP", "NP"][: rng.choice([2, 3, 5])]:
            for position, tag in enumerate(rng.choice(phrases[kind])):
                word, seen = f"{tag.lower()}{rng.randrange(30)}", tag if rng.random() > 0.1 else "XX"
                lines.append(f"{word} {seen} {'I' if position else 'B'}-{kind}")
        lines += [". . O", ""]
    return "\n".join(lines) + "\n"


@cache
def libsvm_text(rows, seed=0, classes=2, width=40):
    """Rows whose label follows, with noise, from one hidden linear model that no seed changes."""
    truth, rng = np.random.default_rng(99).normal(size=(width, classes)), np.random.default_rng(seed)
    lines = []
    for _ in range(rows):
        indices, values = np.sort(rng.choice(width, 6, replace=False)), rng.uniform(0.5, 1.5, 6).round(2)
        label = np.argmax(values @ truth[indices] + 0.3 * rng.gumbel(size=classes))
        lines.append(f"{label} " + " ".join(f"{index}:{value}" for index, value in zip(indices, values, strict=True)))
    return "\n".join(lines) + "\n"


def indexed(spec, shards, min_count=1):
    """The schema that the jobs make of these shards, and the shards as a step gets them."""
    space = InMemory(new_learner("mp", {}, 0, "adaptive"), spec, shards, min_count=min_count)
    space.prepare()
    return load_schema(space, 0), [indexed_shard(space, number) for number in space.plan.training_shards]
