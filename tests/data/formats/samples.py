"""A small clean file of each format, and short ways to read, train and predict in this process."""

from pathlib import Path

from perceptron.cli import predict, train
from tests.support import libsvm_text, read_shard, tagged_text, write


def conllu_row(number, form, upos="_", **columns):
    rest = [columns.get(name, "_") for name in ("xpos", "feats", "head", "deprel", "deps", "misc")]
    return "\t".join([str(number), form, columns.get("lemma", "_"), upos, *rest]) + "\n"


_SENTENCES = [
    [line.split() for line in each.split("\n")] for each in tagged_text(4).replace("nn", "né").split("\n\n")[:-1]
]
SAMPLES = {
    "conll": "\n".join("".join(" ".join(token) + "\n" for token in each) for each in _SENTENCES),
    "conllu": "\n".join(
        "# text = é\n" + "".join(conllu_row(number, word, tag) for number, (word, tag, _) in enumerate(each, 1))
        for each in _SENTENCES
    ),
    "crfsuite": "\n".join("".join(f"{y}\tw={word}\tt\\:{tag}:0.5\n" for word, tag, y in each) for each in _SENTENCES),
    "libsvm": libsvm_text(12),
    "vw": "1 2 'first|user age:0.5 café |ad:2 x y\n-1 |user age:0.25 |ad x z\n1 | plain w:3\n-1 |ad z\n",
}


def arrays_of(shard):
    return {name: bytes(value) for name, value in shard.field_values().items() if isinstance(value, memoryview)}


def prepared(content, **settings):
    """All that training takes from a file."""
    reader, shard = read_shard(content, **settings)
    return reader.spec, shard.field_values() | arrays_of(shard) | {
        "label_steps": [step.count for step in shard.label_steps]
    }


def sentence_lengths(content, **settings):
    bounds = read_shard(content, **settings)[1].bounds
    return [end - start for start, end in zip(bounds, bounds[1:], strict=False)]


def trained(content, *flags, model="model"):
    train.main(["--input", write("train", content), "--output", model, *flags])
    return model


def predicted(model, content, *flags):
    predict.main(["--model", model, "--input", write("test", content), "--output", "predicted", *flags])
    return Path("predicted").read_bytes().decode()
