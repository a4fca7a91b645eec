"""The jobs that turn the input into prepared shards and their schema."""

from collections.abc import Iterator
from typing import Any

from perceptron.core.errors import UserError
from perceptron.core.kernels.buffers import zeros
from perceptron.core.kernels.sorted_keys import put_rows
from perceptron.core.records import Record, replace
from perceptron.data.fields import renumbered_fields
from perceptron.data.formats.reader import AnyReader, InPlaceReader, Surveyor, TextReader
from perceptron.data.formats.readers import reader_for
from perceptron.data.history import History, pooled, shared_records
from perceptron.data.label_checks import nothing_to_train_on
from perceptron.data.schema import add_totals, count_features, training_rows
from perceptron.data.specs import InputSpec
from perceptron.graph.jobs import SURVEY, TYPES, Job
from perceptron.jobs.split import read_partition
from perceptron.workspace import inputs
from perceptron.workspace.base import Workspace
from perceptron.workspace.schema import FEATURES_ADDRESS, RangeFeatures
from perceptron.workspace.teams import SelectedRows

_MOST_SEEN_OF_HELD_OUT = 0.1  # below this, an estimate of the share may be noise


def _blocks_of_shard(space: Workspace, reader: AnyReader, shard: int) -> Iterator[Any]:
    """Reads the shard's partition of the input or, for a format that needs no split, the input itself."""
    plan = space.plan
    if isinstance(reader, TextReader):
        yield from read_partition(space, shard, reader)
    else:
        assert isinstance(reader, InPlaceReader)
        group = next(group for group in plan.groups if shard in group.shards)
        files, place = plan.files_of(group), 1 + group.shards.index(shard)
        dialects = [file.dialect for file in files]
        yield from reader.blocks_of_shard(inputs.sources(plan, files), dialects, place, group.shard_count)
        inputs.check_unchanged(files)


def survey(space: Workspace, job: Job) -> None:
    reader = reader_for(space.plan.input)
    blocks = _blocks_of_shard(space, reader, job.number)
    assert isinstance(reader, Surveyor)
    space.save(job, reader.survey(blocks))


def decide_types(space: Workspace, job: Job) -> None:
    reader = reader_for(space.plan.input)
    assert isinstance(reader, Surveyor)
    surveys = (space.load(each, reader.survey_type) for each in space.plan.jobs(SURVEY))
    space.save(job, reader.completed_spec(surveys))


def _complete_spec(space: Workspace) -> InputSpec:
    return space.load(Job(TYPES), InputSpec) if space.plan.needs_survey else space.plan.input


def prepare(space: Workspace, job: Job) -> None:
    reader = reader_for(_complete_spec(space))
    space.save_shard(job.number, reader.prepare(_blocks_of_shard(space, reader, job.number)))


def _refuse_if_seen(space: Workspace, history: History, training_digest: int) -> None:
    """Held-out records that the starting model has learned from would flatter it."""
    shards = [space.shard(number) for number in space.plan.held_out_shards]
    digest = (training_digest + sum(shard.digest for shard in shards)) % 2**64
    share_seen = shared_records(history.all_records(), pooled(shard.sample for shard in shards)).of_new
    if history.has_data(digest) or share_seen > _MOST_SEEN_OF_HELD_OUT:
        raise UserError(
            f"INIT has already learned from records of {space.plan.input_files[0].name}, so a score on some that are "
            "held out would flatter it; give DEV a file that it has not seen, or leave out INIT"
        )


def add_up(space: Workspace, job: Job) -> None:
    plan = space.plan
    shards = (space.shard(number) for number in plan.training_shards)
    init = space.starting_model()
    totals = add_totals(_complete_spec(space), shards, plan.min_count, init, plan.is_step_of_mixing)
    if plan.input_files and not totals.example_count:  # in memory, an empty shard gives a model to mix
        raise nothing_to_train_on(totals.input, plan.input_files[0].name)
    if init and plan.held_out_shards:
        _refuse_if_seen(space, init.known_history(), totals.digest)
    held_out = {label for number in plan.held_out_shards for label in space.shard(number).label_names}
    space.save(job, replace(totals, held_out_labels=sorted(held_out.difference(totals.labels))))


def gather_schema(space: Workspace, job: Job) -> None:
    shards, key_range = space.plan.training_shards, space.key_range(job)
    features = [space.features(number, key_range) for number in shards]
    tables = ((each.keys, each.counts) for each in features)
    keys, counts = count_features(space.totals, tables, space.starting_model(), key_range)

    fields, positions = zeros("I", len(keys)), {name: at for at, name in enumerate(space.totals.field_names)}

    def records() -> Iterator[tuple[int, Record]]:
        for number, each in zip(shards, features, strict=True):
            rows = training_rows(space.totals, keys, each.keys)
            if len(positions) > 1:
                put_rows(fields, rows, renumbered_fields(each.fields, each.field_names, positions))
            yield number, SelectedRows(rows=rows, first=each.first, range_size=len(keys))
        yield FEATURES_ADDRESS, RangeFeatures(keys=keys, counts=counts, fields=fields)

    space.send(job, records())
