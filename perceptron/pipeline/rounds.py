"""The jobs that train, merge, score and finish a model."""

from __future__ import annotations

from perceptron.core import store
from perceptron.core.files import remove
from perceptron.core.store import Bundle
from perceptron.pipeline import inputs
from perceptron.pipeline.run import Job, Run

TYPE_CHECKING = False
if TYPE_CHECKING:
    from perceptron.pipeline.logs import Log


def start(run: Run, job: Job) -> None:
    store.save(run.path(job.target), run.learner.start(run.load(f"{run.schema}/all"), inputs.start(run)))


def _indexed_shard(run: Run, number: int) -> Bundle:
    return run.load(run.shard(number)) | run.load(f"{run.schema}/{number}")


def _indexed_shards(run: Run, numbers: range) -> list[Bundle]:
    import resource

    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)  # each mapped file keeps a descriptor
    resource.setrlimit(resource.RLIMIT_NOFILE, (1 << 16 if most < 0 else most, most))
    return [_indexed_shard(run, number) for number in numbers]


def step(run: Run, job: Job) -> None:
    learner, state, shards = run.learner, run.load(job.init), run.plan["shard"]
    if learner.plan(shards, run.plan["rounds"]).reads_all:
        change = learner.step_on_all(state, _indexed_shards(run, range(1, shards + 1)), job.number)
    else:
        change = learner.step(state, _indexed_shard(run, job.number), job.number)
    store.save(run.path(job.target), change)


def solve(run: Run, job: Job) -> None:
    """The first rank alone reads how far the run has come and writes each round, so all ranks stop together."""
    from perceptron.core.ranks import Ranks

    ranks = Ranks(run.plan["ranks"])
    shards = _indexed_shards(run, range(1 + ranks.number, 1 + run.plan["shard"], ranks.count))
    rounds = run.finished_rounds() if ranks.number == 0 else []
    last, ended = ranks.as_the_first_says((len(rounds), run.ends_after(rounds)))
    if ended:
        return
    for number, state in enumerate(run.learner.solve(run.load(run.of_round("state", last)), shards, ranks), last + 1):
        if ranks.number == 0:
            store.save(run.path(run.of_round("state", number)), state)
            if "dev" in run.names:
                score(run, Job(run.of_round("dev", number), None, []))
            rounds = run.finished_rounds(rounds)
        if ranks.as_the_first_says(run.ends_after(rounds)):
            return


def merge(run: Run, job: Job) -> None:
    result = run.learner.combine([run.load(change) for change in job.changes])
    if len(job.numbers) == 1:  # the root of the tree
        result = run.learner.advance(run.load(job.init), result)
    store.save(run.path(job.target), result)


def finish(run: Run, job: Job) -> None:
    from itertools import chain

    init = inputs.start(run)
    state, schema = run.load(run.of_round("state", job.number)), run.load(f"{run.schema}/all")
    store.save(run.path(job.target), run.learner.finish(state, schema, chain(run.each_shard(), [init] if init else [])))


def score(run: Run, job: Job) -> None:
    from perceptron.learning.model_files import model_for
    from perceptron.learning.prediction import evaluate

    if job.kind == "dev":  # scoring needs no names
        model = run.learner.finish(run.load(run.of_round("state", job.number)), run.load(f"{run.schema}/all"), [])
    else:
        model = run.load(run.of_round("model", job.number))
    scores = evaluate(model_for(model), inputs.sources(run, job.kind))
    inputs.check_unchanged(run, job.kind)
    store.save(run.path(job.target), Bundle(scores))


def clear_up(run: Run, job: Job, log: Log) -> None:
    """Removes what a merge has taken in, and stops the run if this job has shown that it should end."""
    for change in job.changes:
        log.take_over(run.path(change))
        remove(run.path(change))
    ends_round = job.kind == "dev" or (job.kind == "merge" and len(job.numbers) == 1)
    if ends_round and run.may_end_early and run.ends_after(run.finished_rounds()):
        store.save(run.path(run.stop), Bundle({}))


STAGES = {"state": start, "change": step, "merge": merge, "solve": solve, "model": finish, "dev": score, "test": score}
