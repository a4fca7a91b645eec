"""The jobs that turn the input into prepared shards and their schema."""

from __future__ import annotations

from perceptron.core import store
from perceptron.core.errors import UserError
from perceptron.core.files import NewFolder
from perceptron.core.store import Bundle
from perceptron.data import dataset
from perceptron.data.formats import reader_for
from perceptron.pipeline import inputs
from perceptron.pipeline.pieces import read_piece, write_pieces

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from perceptron.data.formats.blocks import Block
    from perceptron.data.formats.reader import Reader
    from perceptron.pipeline.run import Job, Run


def _reader(run: Run, whole: bool) -> Reader:
    """Its spec is `whole` once any survey is done."""
    return reader_for(run.load(run.types).meta if whole and run.plan["surveyed"] else run.plan["input"])


def _piece(run: Run, job: Job, reader: Reader) -> Iterator[Block]:
    files = run.plan["files"]["input"]
    if reader.dense:
        dialects = [file["dialect"] for file in files]
        yield from reader.share(inputs.sources(run, "input"), dialects, job.number, run.plan["shard"])
        inputs.check_unchanged(run, "input")
    else:
        yield from read_piece(run.path(f"{run.pieces}/{job.number}"), reader, files)


def split(run: Run, job: Job) -> None:
    from perceptron.data.formats import splitting

    shards, dialects = run.plan["shard"], [file["dialect"] for file in run.plan["files"]["input"]]
    reader, sources = _reader(run, whole=False), inputs.sources(run, "input")
    with NewFolder(run.path(job.target)) as folder:
        if not reader.dense:
            write_pieces(folder, shards, sources, splitting.split(reader, sources, dialects, shards, run.plan["seed"]))
        inputs.check_unchanged(run, "input")


def survey(run: Run, job: Job) -> None:
    reader = _reader(run, whole=False)
    store.save(run.path(job.target), reader.survey(_piece(run, job, reader)))


def decide_types(run: Run, job: Job) -> None:
    store.save(run.path(job.target), Bundle(_reader(run, whole=False).surveyed(run.each_shard("survey")).spec))


def prepare(run: Run, job: Job) -> None:
    reader = _reader(run, whole=True)
    store.save(run.path(job.target), dataset.prepare(reader, _piece(run, job, reader)))


def gather_schema(run: Run, job: Job) -> None:
    schema = dataset.build_schema(_reader(run, whole=True), run.each_shard(), run.plan["min_count"], inputs.start(run))
    name = run.plan["files"]["input"][0]["name"]
    if not any(schema.meta["shard_sizes"]):
        raise UserError(f"{name}: has no labelled examples; there is nothing to train on")
    with NewFolder(run.path(job.target)) as folder:
        store.save(f"{folder}/all", schema)
        for number, shard in enumerate(run.each_shard(), 1):
            store.save(f"{folder}/{number}", dataset.index(shard, schema))


STAGES = {"pieces": split, "survey": survey, "types": decide_types, "shard": prepare, "schema": gather_schema}
