"""The jobs that split the input. A partition is a shard's text between the split and its parsing.

A record's shard follows from its number in the whole input. So when the input has several sections, their records are
counted first. Each section is then split into messages, which are addressed to the shards.
"""

from collections.abc import Iterator
from itertools import accumulate

from perceptron.core import messages as messages
from perceptron.core.errors import UserError
from perceptron.core.records import Record
from perceptron.data.formats.reader import AnyTextReader, TextReader
from perceptron.data.formats.readers import reader_for
from perceptron.data.formats.splitting import Partition, split
from perceptron.data.io.blocks import Block
from perceptron.data.io.dialects import Dialect
from perceptron.data.io.sources import BLOCK_BYTES, Extent, Source
from perceptron.graph.jobs import COUNT, SPLIT, Job
from perceptron.workspace.base import Workspace
from perceptron.workspace.inputs import check_unchanged
from perceptron.workspace.plan import InputFile, Plan, Section


class SectionCount(Record):
    records: int = 0
    lines: int = 0  # only of a section that ends inside a file
    # False if it ends inside a quoted cell, or has a fault. The first job then splits the whole input.
    is_sound: bool = True


def _text_reader(space: Workspace) -> AnyTextReader:
    reader = reader_for(space.plan.input)
    assert isinstance(reader, TextReader)
    return reader


def count_section(space: Workspace, job: Job) -> None:
    section, following = space.plan.sections[job.number - 1 :][:2]
    if following.group != section.group:  # whose records are numbered anew
        space.save(job, SectionCount())
        return
    files = space.plan.files_of(section)
    check_unchanged(files)
    try:
        count = _counted(_text_reader(space), section, files, _sources(space.plan, section, lines_before=0))
    except UserError:  # its line number would be wrong, and a bad cut may be its only cause
        count = SectionCount(is_sound=False)
    check_unchanged(files)
    space.save(job, count)


def _counted(reader: AnyTextReader, section: Section, files: list[InputFile], sources: list[Source]) -> SectionCount:
    records, last = 0, None
    for source, file in zip(sources, files, strict=True):
        for last in reader.blocks(source, file.dialect, BLOCK_BYTES):
            records += last.record_count
    if section.end is None:
        return SectionCount(records=records)
    if last is None or last.may_end_in_quotes:
        return SectionCount(is_sound=False)
    return SectionCount(records=records, lines=last.first_line - 1 + bytes(last.text).count(b"\n"))


def split_section(space: Workspace, job: Job) -> None:
    plan, reader, position = space.plan, _text_reader(space), max(job.number - 1, 0)
    section = plan.sections[position]
    group = plan.groups[section.group]
    counted = zip(plan.sections, plan.jobs(COUNT), strict=False)
    counts = [
        (other, space.load(counting, SectionCount)) for other, counting in counted if other.group == section.group
    ]
    earlier = counts[: sum(other.group == section.group for other in plan.sections[:position])]
    if not all(count.is_sound for _, count in counts):
        section = Section(first_file=group.first_file, file_count=0 if earlier else group.file_count)
        earlier = []
    records_before = sum(count.records for _, count in earlier)
    lines_before = sum(count.lines for other, count in earlier if other.first_file == section.first_file)

    files, sources = plan.files_of(section), _sources(plan, section, lines_before)
    dialects = [file.dialect for file in files]

    def addressed_parts() -> Iterator[tuple[int, Record]]:
        check_unchanged(files)
        bytes_before = [0, *accumulate(file.size for file in files)]
        for batch in split(reader, sources, dialects, group.shard_count, plan.learner.seed, records_before, plan.share):
            yield from ((shard, part) for shard, part in zip(group.shards, batch.parts, strict=True) if len(part.lines))
            file_number = batch.origins.sources[-1]
            bytes_read = min(sources[file_number].bytes_read(), section.end or files[file_number].size) - section.start
            space.note_bytes_split(job, bytes_before[file_number] + bytes_read)
        check_unchanged(files)

    space.send(job, addressed_parts())


def _sources(plan: Plan, section: Section, lines_before: int) -> list[Source]:
    extent = Extent(section.start, section.end, lines_before)
    return [
        Source(file.path, plan.encoding, file.name, extent, partition=file.partition) for file in plan.files_of(section)
    ]


def read_partition(space: Workspace, shard: int, reader: AnyTextReader) -> Iterator[Block[Dialect]]:
    for job, section in zip(space.plan.jobs(SPLIT), space.plan.sections, strict=True):
        files = space.plan.input_files[section.first_file :]
        names = [file.name for file in files]
        with space.messages_of(job) as sent:
            for part in sent.all_for(shard, Partition):
                dialect = files[part.origins.sources[0]].dialect
                yield part.as_block(names, dialect, reader.framing(dialect))
