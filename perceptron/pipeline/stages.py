"""What each kind of job does. A job's kind and numbers are in the name of its target."""

from __future__ import annotations

import os

from perceptron import store
from perceptron.errors import UserError
from perceptron.files import NewFolder, remove
from perceptron.pipeline.run import Run, signature
from perceptron.store import Bundle

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from perceptron.formats.blocks import Block
    from perceptron.formats.reader import Reader
    from perceptron.formats.sources import Source
    from perceptron.pipeline.logs import Log


class Job:
    def __init__(self, target: str, init: str | None, changes: list[str]) -> None:
        self.target = target
        self.init = init or ""
        self.changes = changes
        kind, *self.numbers = os.path.basename(target).split(".")
        self.kind = "merge" if changes else kind.partition("-")[0]

    @property
    def number(self) -> int:
        return int(self.numbers[-1])

    def is_done(self, run: Run) -> bool:
        merged = self.kind in ("change", "merge") and os.path.exists(
            run.path(run.of_round("state", int(self.numbers[0])))
        )
        return merged or os.path.exists(run.path(self.target))


def _check_unchanged(run: Run, role: str) -> None:
    for file in run.plan["files"][role]:
        if not os.path.exists(file["path"]):
            raise UserError(f"this host cannot see {file['path']}; every host needs it at the same path")
        if signature(os.stat(file["path"])) != file["signature"]:
            raise UserError(f"{file['path']} changed after the run began; run make again")


def _sources(run: Run, role: str) -> list[Source]:
    from perceptron.formats.sources import Source

    _check_unchanged(run, role)
    return [Source(file["path"], run.plan["encoding"], file["name"]) for file in run.plan["files"][role]]


def _init(run: Run) -> Bundle | None:
    from perceptron.models import read_start

    files = {role: run.plan["files"][role] for role in ("init", "prior")}
    try:
        return read_start(*(group[0]["path"] if group else None for group in files.values()))
    finally:
        for role in files:
            _check_unchanged(run, role)


def _shards(run: Run, kind: str = "shard") -> Iterator[Bundle]:
    return (run.load(run.shard(number, kind)) for number in range(1, run.plan["shard"] + 1))


def _reader(run: Run, whole: bool) -> Reader:
    """Its spec is `whole` once any survey is done."""
    from perceptron.formats import reader_for

    return reader_for(run.load(run.types).meta if whole and run.plan["surveyed"] else run.plan["input"])


def _piece(run: Run, job: Job, reader: Reader) -> Iterator[Block]:
    from perceptron.pipeline.pieces import read_piece

    files = run.plan["files"]["input"]
    if reader.dense:
        dialects = [file["dialect"] for file in files]
        yield from reader.share(_sources(run, "input"), dialects, job.number, run.plan["shard"])
        _check_unchanged(run, "input")
    else:
        yield from read_piece(run.path(f"{run.pieces}/{job.number}"), reader, files)


def split(run: Run, job: Job) -> None:
    from perceptron.formats import splitting
    from perceptron.pipeline.pieces import write_pieces

    shards, dialects = run.plan["shard"], [file["dialect"] for file in run.plan["files"]["input"]]
    reader, sources = _reader(run, whole=False), _sources(run, "input")
    with NewFolder(run.path(job.target)) as folder:
        if not reader.dense:
            write_pieces(folder, shards, sources, splitting.split(reader, sources, dialects, shards, run.plan["seed"]))
        _check_unchanged(run, "input")


def survey(run: Run, job: Job) -> None:
    reader = _reader(run, whole=False)
    store.save(run.path(job.target), reader.survey(_piece(run, job, reader)))


def decide_types(run: Run, job: Job) -> None:
    store.save(run.path(job.target), Bundle(_reader(run, whole=False).surveyed(_shards(run, "survey")).spec))


def prepare(run: Run, job: Job) -> None:
    from perceptron import dataset

    reader = _reader(run, whole=True)
    store.save(run.path(job.target), dataset.prepare(reader, _piece(run, job, reader)))


def gather_schema(run: Run, job: Job) -> None:
    from perceptron import dataset

    schema = dataset.build_schema(_reader(run, whole=True), _shards(run), run.plan["min_count"], _init(run))
    name = run.plan["files"]["input"][0]["name"]
    if not any(schema.meta["shard_sizes"]):
        raise UserError(f"{name}: has no labelled examples; there is nothing to train on")
    with NewFolder(run.path(job.target)) as folder:
        store.save(f"{folder}/all", schema)
        for number, shard in enumerate(_shards(run), 1):
            store.save(f"{folder}/{number}", dataset.index(shard, schema))


def start(run: Run, job: Job) -> None:
    store.save(run.path(job.target), run.learner.start(run.load(f"{run.schema}/all"), _init(run)))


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
    from perceptron.ranks import Ranks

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

    init = _init(run)
    state, schema = run.load(run.of_round("state", job.number)), run.load(f"{run.schema}/all")
    store.save(run.path(job.target), run.learner.finish(state, schema, chain(_shards(run), [init] if init else [])))


def score(run: Run, job: Job) -> None:
    from perceptron.evaluation import evaluate
    from perceptron.models import model_for

    if job.kind == "dev":  # scoring needs no names
        model = run.learner.finish(run.load(run.of_round("state", job.number)), run.load(f"{run.schema}/all"), [])
    else:
        model = run.load(run.of_round("model", job.number))
    scores = evaluate(model_for(model), _sources(run, job.kind))
    _check_unchanged(run, job.kind)
    store.save(run.path(job.target), Bundle(scores))


def clear_up(run: Run, job: Job, log: Log) -> None:
    """Removes what a merge has taken in, and stops the run if this job has shown that it should end."""
    for change in job.changes:
        log.take_over(run.path(change))
        remove(run.path(change))
    ends_round = job.kind == "dev" or (job.kind == "merge" and len(job.numbers) == 1)
    if ends_round and run.may_end_early and run.ends_after(run.finished_rounds()):
        store.save(run.path(run.stop), Bundle({}))


STAGES: dict[str, Callable[[Run, Job], None]] = {
    "pieces": split,
    "survey": survey,
    "types": decide_types,
    "shard": prepare,
    "schema": gather_schema,
    "state": start,
    "change": step,
    "merge": merge,
    "solve": solve,
    "model": finish,
    "dev": score,
    "test": score,
}
