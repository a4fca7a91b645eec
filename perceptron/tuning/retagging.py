"""Tagging a tagger's own training data by cross-validation."""

from typing import Any

from perceptron.core.errors import UserError
from perceptron.core.kernels.buffers import array_of
from perceptron.core.options import MIN_COUNT, MIX
from perceptron.core.records import replace
from perceptron.core.threads import map_in_order
from perceptron.data.formats.readers import reader_for
from perceptron.data.io.blocks import Block
from perceptron.data.io.sources import BLOCK_BYTES, Source
from perceptron.executors.memory.prepared import InMemory
from perceptron.learning.learner import new_learner
from perceptron.models.model import Model
from perceptron.prediction.predictor import predictor_for
from perceptron.prediction.printer import Wanted


def retagged(tagger: Model, sources: list[Source], fold_count: int, seed: int) -> bytes:
    """A fold is a run of sentences, since those of one document share words that new text would not have."""
    reader = reader_for(tagger.input)
    dialects = [reader.dialect(source, need_labels=True) for source in sources]
    if any(dialect != dialects[0] for dialect in dialects):
        raise UserError("the files have different columns; retag each by itself")
    blocks = [block for source in sources for block in reader.blocks(source, dialects[0], BLOCK_BYTES)]
    if (count := sum(block.record_count for block in blocks)) < fold_count:
        raise UserError(f"{sources[0].name}: has fewer sentences than the {fold_count} folds")
    folds = [
        _between(blocks, count * fold // fold_count, count * (fold + 1) // fold_count) for fold in range(fold_count)
    ]

    def tagged(fold: int) -> bytes:
        shard = reader.prepare(block for other, own in enumerate(folds) if other != fold for block in own)
        if not shard.example_count:
            raise UserError(f"{sources[0].name}: too few of its sentences have labels to train on")
        learner = new_learner(tagger.type, tagger.options, seed, MIX.default)
        model = InMemory(learner, tagger.input, [shard], None, MIN_COUNT.default, None).train()
        printer = predictor_for(model).printer(Wanted(scores=False, confidence=False, nbest=None))
        return b"".join(bytes(printer.text_of(block)).rstrip(b"\n") + b"\n\n" for block in folds[fold])

    return b"".join(map_in_order(tagged, range(fold_count)))


def _between(blocks: list[Block[Any]], first: int, end: int) -> list[Block[Any]]:
    """Some consecutive records, by their numbers among those of all the blocks."""
    parts = []
    for block in blocks:
        if own := range(block.record_count)[max(first, 0) : max(end, 0)]:
            start, records = block.starts[own[0]], slice(own.start, own.stop)
            starts, ends = (array_of("I", [at - start for at in each[records]]) for each in (block.starts, block.ends))
            text = block.text[start : block.ends[own[-1]] + 1]
            parts.append(replace(block, text=text, starts=starts, ends=ends, lines=block.lines[records]))
        first, end = first - block.record_count, end - block.record_count
    return parts
