"""The split's jobs. A piece is a shard's text between the split and its parsing.

A record's shard follows from its number in the whole input. So when the input has several sections, their records are
counted first. Each section is then split into a file of parcels, which are addressed to the shards.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import accumulate
from typing import TYPE_CHECKING

from perceptron.core import parcels, store
from perceptron.core.errors import UserError
from perceptron.core.records import Record
from perceptron.data.formats.sources import BLOCK_BYTES, Extent, Source
from perceptron.data.formats.splitting import Deal, DealtText, split
from perceptron.pipeline.inputs import check_unchanged
from perceptron.pipeline.jobs import COUNT, SPLIT, Job
from perceptron.pipeline.plan import InputFile, Plan, Section
from perceptron.pipeline.visibility import names_in

if TYPE_CHECKING:
    from perceptron.data.formats.blocks import Block
    from perceptron.data.formats.dialects import Dialect
    from perceptron.data.formats.reader import AnyTextReader
    from perceptron.pipeline.run import Run

# Such a file, beside the pieces, says how many bytes of a section have been split, for the progress bar.
_PROGRESS = "progress."


class SectionCount(Record):
    records: int = 0
    lines: int = 0  # only of a section that ends inside a file
    # False if it ends inside a quoted cell, or has a fault. The first job then splits the whole input.
    is_sound: bool = True


def count_section(run: Run, job: Job, reader: AnyTextReader) -> None:
    section = run.plan.sections[job.number - 1]
    files = _files_of(run.plan, section)
    check_unchanged(files)
    try:
        count = _counted(reader, section, files, _sources(run.plan, section, lines_before=0))
    except UserError:  # its line number would be wrong, and a bad cut may be its only cause
        count = SectionCount(is_sound=False)
    check_unchanged(files)
    store.save(run.path(job), count)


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


def split_section(run: Run, job: Job, reader: AnyTextReader) -> None:
    plan, position = run.plan, max(job.number - 1, 0)
    counts = [run.load(Job(stage=COUNT, number=number), SectionCount) for number in range(1, len(plan.sections))]
    if all(count.is_sound for count in counts):
        section = plan.sections[position]
        earlier = list(zip(plan.sections[:position], counts, strict=False))
    else:
        section = Section(first_file=0, file_count=0 if position else len(plan.input_files))
        earlier = []
    records_before = sum(count.records for _, count in earlier)
    lines_before = sum(count.lines for other, count in earlier if other.first_file == section.first_file)

    files, sources = _files_of(plan, section), _sources(plan, section, lines_before)
    dialects = [file.dialect for file in files]

    def addressed_parts() -> Iterator[tuple[int, Record]]:
        check_unchanged(files)
        deals = split(reader, sources, dialects, plan.shard_count, plan.learner.seed, records_before, plan.share)
        progress_path = os.path.join(run.folder_path(plan.folders.split), f"{_PROGRESS}{job.number}")
        for deal in _noting_progress(deals, sources, progress_path):
            yield from ((shard, part) for shard, part in enumerate(deal.parts, 1) if len(part.lines))
        check_unchanged(files)

    parcels.save(run.path(job), addressed_parts())


def _files_of(plan: Plan, section: Section) -> list[InputFile]:
    return plan.input_files[section.first_file :][: section.file_count]


def _sources(plan: Plan, section: Section, lines_before: int) -> list[Source]:
    extent = Extent(section.start, section.end, lines_before)
    return [
        Source(file.path, plan.encoding, file.name, extent, partition=file.partition)
        for file in _files_of(plan, section)
    ]


def _noting_progress(deals: Iterable[Deal], sources: list[Source], path: str) -> Iterator[Deal]:
    bytes_before = [0, *accumulate(os.path.getsize(source.path) for source in sources)]
    with open(path, "wb", buffering=0) as note:
        for deal in deals:
            position = deal.origins.sources[-1]
            source = sources[position]
            bytes_read = min(source.bytes_read(), source.extent.end or source.bytes_read()) - source.extent.start
            os.pwrite(note.fileno(), b"%20d" % (bytes_before[position] + bytes_read), 0)
            yield deal


def bytes_split(run: Run) -> int:
    folder, total = run.folder_path(run.plan.folders.split), 0
    for name in names_in(folder):
        if name.startswith(_PROGRESS):
            with suppress(OSError, ValueError), open(os.path.join(folder, name)) as note:
                total += int(note.read())
    return total


def read_piece(run: Run, shard: int, reader: AnyTextReader) -> Iterator[Block[Dialect]]:
    for job, section in zip(run.jobs_of(SPLIT), run.plan.sections, strict=True):
        files = run.plan.input_files[section.first_file :]
        names = [file.name for file in files]
        with run.opened_parcels(job) as pieces:
            for part in pieces.all_for(shard, DealtText):
                dialect = files[part.origins.sources[0]].dialect
                yield part.as_block(names, dialect, reader.framing(dialect))
