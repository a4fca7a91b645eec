"""Prints a model's predictions: a new last column for sequences, and a line for each row."""

from functools import partial

import numpy as np

from perceptron.cli.arguments import PART, Arguments, model_of, sources_of
from perceptron.cli.dump import one_field
from perceptron.core.files import NewFile, check_output
from perceptron.core.store import Bundle
from perceptron.data.formats import COLUMNS
from perceptron.data.formats.blocks import Block
from perceptron.data.kernels.records import splice
from perceptron.learning.model import Model, Prediction
from perceptron.learning.prediction import predict_blocks
from perceptron.sequence.perceptron import BIO


def main(words: list[str]) -> None:
    parser = Arguments("predict-mp", __doc__, "--model chunker.mp --input test.txt > tagged.txt")
    parser.add_argument("--model", required=True, help="the model")
    parser.add_input()
    parser.add_argument("--output", default="-", help="where to write (default: standard output)")
    parser.add_argument("--scores", action="store_true", help="a table with each label's score or probability")
    parser.add_options([COLUMNS, BIO, PART])
    arguments = parser.parse_args(words)
    sources, model = sources_of(arguments), model_of(arguments)
    check_output(arguments.output, [arguments.model, *(source.path for source in sources)])
    scores = arguments.scores or not model.classifies
    in_place = model.reader.sequences and not scores
    render = partial(_tagged if in_place else _table if scores else _lines, model)
    with NewFile(arguments.output) as file:
        # The header waits for the first block, so that input which is refused prints nothing.
        pending = ("\t".join(map(one_field, ["prediction"] * model.classifies + model.labels)) + "\n").encode() * scores
        for source in sources:
            ending = b"\n\n"
            for text in predict_blocks(model, source, render, scores=scores, need_labels=False):
                file.write(pending)
                file.write(text)
                pending, ending = b"", (ending + bytes(text[-2:]))[-2:]
            if in_place and not ending.endswith(b"\n"):
                file.write(b"\n")
            if in_place and ending != b"\n\n" and source is not sources[-1]:
                file.write(b"\n")
        file.write(pending)


def _tagged(model: Model, block: Block, shard: Bundle, prediction: Prediction) -> memoryview:
    return splice(block.text, shard["spans"], prediction.labels, [label.encode() for label in model.labels])


def _lines(model: Model, block: Block, shard: Bundle, prediction: Prediction) -> memoryview:
    lines = np.array([one_field(label) + "\n" for label in model.labels], object)
    return memoryview("".join(lines[prediction.labels]).encode())


def _table(model: Model, block: Block, shard: Bundle, prediction: Prediction) -> memoryview:
    assert prediction.scores is not None
    names = [f"{one_field(label)}\t" * model.classifies for label in model.labels]
    pattern = "%s" + "\t".join(["%.8g"] * prediction.scores.shape[1]) + "\n"
    rows = zip(prediction.labels.tolist(), prediction.scores.tolist(), strict=True)
    lines = [pattern % (names[label], *scores) for label, scores in rows]
    for end in shard["bounds"][1:] if "bounds" in shard else []:
        lines[end - 1] += "\n"
    return memoryview("".join(lines).encode())
