"""Training inside one process: the operations of the make graph, in its order, with nothing on disk."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from perceptron.core.errors import warn
from perceptron.core.ranks import Ranks
from perceptron.core.store import Bundle, Meta
from perceptron.data.dataset import build_schema, index, prepare
from perceptron.data.formats.blocks import Block
from perceptron.data.formats.reader import Reader
from perceptron.data.formats.sources import CHUNK_BYTES, Source
from perceptron.learning.learner import FAN_IN, Learner, Plan
from perceptron.registry import learner_class

Map = Callable[[Callable[..., Any], Iterable[Any]], Iterable[Any]]


def new_learner(kind: str, options: Meta, seed: int, mix: str, init: Bundle | None) -> Learner:
    """Options that are not given are those of the model to continue from, and then the defaults."""
    given = {name: value for name, value in options.items() if value is not None}
    return learner_class(kind)(kind, (init.meta["options"] if init else {}) | given, seed, mix)


def read_as_one_shard(reader: Reader, sources: list[Source]) -> tuple[Reader, Bundle]:
    """(the reader with its whole spec, the shard)."""
    dialects = [reader.dialect(source, True) for source in sources]

    def read() -> Iterator[Block]:
        for source, dialect in zip(sources, dialects, strict=True):
            yield from reader.blocks(source, dialect, CHUNK_BYTES)

    if not reader.needs_survey:
        return reader, prepare(reader, read())
    kept = list(read()) if any(source.is_stream for source in sources) else None
    reader = reader.surveyed([reader.survey(read() if kept is None else kept)])
    return reader, prepare(reader, read() if kept is None else kept)


def train(
    learner: Learner,
    reader: Reader,
    shards: list[Bundle],
    rounds: int,
    min_count: int = 1,
    init: Bundle | None = None,
    on_round: Callable[[int, Bundle], None] = lambda number, state: None,
    each: Map = map,
    threads: int = 0,
) -> Bundle:
    """The model. `each` is a `map` that may use threads; a learner that solves starts its own `threads`."""
    schema = build_schema(reader, shards, min_count, init)
    shards = list(each(lambda shard: shard | index(shard, schema), shards))
    plan = learner.plan(len(shards), rounds)
    state = learner.start(schema, init)
    if any(schema.meta["shard_sizes"]):
        if plan.solves:
            states = learner.solve(state, shards, Ranks(threads=threads))
        else:
            states = _rounds(learner, plan, state, shards, each)
        for number, state in zip(range(1, plan.rounds + 1), states, strict=False):
            on_round(number, state)
            if state.meta.get("converged"):
                break
        if note := learner.shortfall(state.meta):
            warn(note)
    return learner.finish(state, schema, shards + ([init] if init else []))


def _rounds(learner: Learner, plan: Plan, state: Bundle, shards: list[Bundle], each: Map) -> Iterator[Bundle]:
    def step(state: Bundle, job: int) -> Bundle:
        return learner.step_on_all(state, shards, job) if plan.reads_all else learner.step(state, shards[job - 1], job)

    while True:
        changes = list(each(partial(step, state), range(1, plan.jobs + 1)))
        while len(changes) > FAN_IN:
            changes = list(each(learner.combine, [changes[i : i + FAN_IN] for i in range(0, len(changes), FAN_IN)]))
        state = learner.advance(state, learner.combine(changes))
        yield state
