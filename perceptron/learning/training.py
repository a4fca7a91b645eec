"""Training inside one process: the operations of the make graph, in its order, with nothing on disk."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from perceptron.core.errors import warn
from perceptron.core.ranks import Ranks
from perceptron.core.records import Record, replace
from perceptron.core.threads import Map
from perceptron.data.schema import Schema, build_schema, training_index
from perceptron.data.shard import Shard
from perceptron.data.specs import InputSpec
from perceptron.evaluation.metrics import Figure
from perceptron.learning.learner import NOTHING_TO_LEARN, RoundLearner, Solver, State
from perceptron.learning.memory import check_fits
from perceptron.learning.model import Model
from perceptron.learning.rounds import combined, finished_model, first_state, merged_spans, model_without_names

if TYPE_CHECKING:
    from perceptron.learning.learner import AnyLearner, AnyRoundLearner

# A script that mixes by hand gives each shard the mixed model, for a pass or a few.
_MOST_ROUNDS_BETWEEN_MIXES = 5


def train(
    learner: AnyLearner,
    spec: InputSpec,
    shards: list[Shard],
    rounds: int,
    min_count: int = 1,
    init: Model | None = None,
    on_round: Callable[[int, State], None] = lambda number, state: None,
    parallel_map: Map = map,
    threads: int = 0,
    on_schema: Callable[[Schema], None] = lambda schema: None,
    judge: Callable[[Model], Figure] | None = None,
    warns_of_state: bool = True,
    most_rounds: int | None = None,
) -> Model:
    """Steps run through `parallel_map`. A solver starts its own `threads`, and 0 means one for each core.

    A `judge` scores each round and chooses the best, as DEV does, unless the learner converges.
    A solver has its own limit in place of `rounds`, but `most_rounds` binds every learner.
    """
    asked_rounds = most_rounds if isinstance(learner, Solver) else rounds
    is_step_of_mixing = len(shards) == 1 and asked_rounds is not None and asked_rounds <= _MOST_ROUNDS_BETWEEN_MIXES
    schema = build_schema(spec, shards, min_count, init, is_step_of_mixing)
    if init and learner.has_nothing_to_learn(schema):
        warn(NOTHING_TO_LEARN)
        return init
    for data_warning in learner.check_data(schema):
        warn(data_warning)
    on_schema(schema)
    memory = learner.memory_per_feature(schema, schema.key_count)
    check_fits(memory.training * schema.key_count, schema, schema.key_count, memory.remedy)
    shards = list(parallel_map(lambda shard: replace(shard, index=training_index(schema, shard)), shards))
    state = first_state(learner, schema, init)
    if schema.example_count:
        if isinstance(learner, Solver):
            later_states = learner.solve(state, shards, Ranks(threads=threads))
        else:
            assert isinstance(learner, RoundLearner)
            later_states = _later_states(learner, state, shards, parallel_map)
        best: tuple[Figure, State] | None = None
        limit = learner.round_limit(rounds)
        for number in range(1, min(limit, most_rounds or limit) + 1):
            state = next(later_states)
            on_round(number, state)
            if judge:
                figure = judge(model_without_names(learner, state, schema))
                best = (figure, state) if best is None or figure.is_better_than(best[0]) else best
            if state.finished:
                break
        if warns_of_state and (warning := learner.last_warning(state, number)):
            warn(warning)
        state = best[1] if best and not learner.may_finish_early else state
    return finished_model(learner, state, schema, shards, init)


def _later_states(learner: AnyRoundLearner, state: State, shards: list[Shard], parallel_map: Map) -> Iterator[State]:
    loaders = [partial(shards.__getitem__, position) for position in range(len(shards))]
    jobs = range(1, learner.job_count(len(shards)) + 1)
    while True:
        changes = dict(zip(jobs, parallel_map(partial(learner.run_job, state, shards=loaders), jobs), strict=True))
        state = learner.advance(state, _sum_of(learner, changes, jobs, parallel_map))
        yield state


def _sum_of(learner: AnyRoundLearner, changes: dict[int, Record], jobs: range, parallel_map: Map) -> Record:
    """As `combined`, with the branches of the tree side by side."""
    spans = merged_spans(jobs)
    if len(spans) == len(jobs):
        return combined(learner, changes.__getitem__, jobs)
    return learner.combine(list(parallel_map(partial(combined, learner, changes.__getitem__), spans)))
