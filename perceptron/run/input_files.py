"""The files that a run reads, which different ranks may have: which are the same, and to which shards they go."""

import os
from collections import Counter, defaultdict
from typing import NamedTuple

from perceptron.core.kernels.hashing import hash64
from perceptron.core.ranks import Ranks
from perceptron.core.records import replace
from perceptron.data.formats.reader import AnyReader
from perceptron.data.io.sources import Source
from perceptron.graph.job_counts import job_scale
from perceptron.run.sections import sections_of
from perceptron.workspace.fingerprints import FileDigests, identity_of, unhashed_file
from perceptron.workspace.plan import FileGroup, InputFile, Section

_SAMPLE_BYTES = 1 << 16


class SeenFile(NamedTuple):
    file: InputFile  # with this rank's own path and times, if it is among the readers
    readers: tuple[int, ...]  # the ranks that see it, or a copy of it


class DividedInput(NamedTuple):
    files: list[InputFile]
    groups: list[FileGroup]
    readers: list[list[int]]  # of each group
    sections: list[Section]


def seen_files(sources: list[Source], reader: AnyReader, digests: FileDigests, ranks: Ranks) -> list[SeenFile]:
    """Takes each rank's own sources, and lists on all of them every file once, in order of name."""
    own = {_identity(source): source for source in sources}
    readers_of = defaultdict(list)
    for rank, identities in enumerate(ranks.allgather(list(own))):
        for identity in identities:
            readers_of[identity].append(rank)

    # One of its readers looks at each file. That comes before the slow hashing, since it may find a fault.
    described = {
        identity: _described(own[identity], reader)
        for turn, (identity, readers) in enumerate(readers_of.items())
        if readers[turn % len(readers)] == ranks.number
    }
    by_identity = {identity: file for each in ranks.allgather(described) for identity, file in each.items()}
    files = [_as_seen_from(by_identity[identity], own.get(identity)) for identity in readers_of]
    readers = list(readers_of.values())

    # Without a WORK, a digest serves only to tell a copy from another file of its name and size.
    namesakes = Counter((file.name, file.size) for file in files)
    hashed = [at for at, file in enumerate(files) if digests.work or namesakes[file.name, file.size] > 1]
    found = digests.of([files[at] for at in hashed], [readers[at] for at in hashed], ranks)
    for at, digest in zip(hashed, found, strict=True):
        files[at] = replace(files[at], digest=digest)
    seen = _without_copies(files, readers, ranks.number)
    return seen if ranks.count == 1 else _with_hosts_in_names(seen, ranks)


def _identity(source: Source) -> tuple[int, ...]:
    """It is alike for the ranks of one host, or of a shared file system. The sample rules out a coincidence."""
    with open(source.path, "rb") as file:
        return *identity_of(os.fstat(file.fileno())), hash64(file.read(_SAMPLE_BYTES))


def _described(source: Source, reader: AnyReader) -> InputFile:
    dialect = reader.dialect(source, need_labels=True)
    return replace(unhashed_file(source.path), name=source.name, dialect=dialect, partition=source.partition)


def _as_seen_from(file: InputFile, source: Source | None) -> InputFile:
    return replace(file, path=os.path.realpath(source.path)) if source else file


def _without_copies(files: list[InputFile], readers: list[list[int]], rank: int) -> list[SeenFile]:
    copies = defaultdict(list)
    for file, own_readers in zip(files, readers, strict=True):
        copies[file.name, file.size, file.digest].append(SeenFile(file, tuple(own_readers)))
    return [
        SeenFile(
            max(alike, key=lambda copy: rank in copy.readers).file,
            tuple(sorted(reader for copy in alike for reader in copy.readers)),
        )
        for _, alike in sorted(copies.items())
    ]


def _with_hosts_in_names(seen: list[SeenFile], ranks: Ranks) -> list[SeenFile]:
    """Any rank may be the one to find a fault in a file, so its name must say which it is, as scp would."""
    own = {
        at: f"{os.uname().nodename}:{file.path}"
        for at, (file, readers) in enumerate(seen)
        if readers[0] == ranks.number and len(readers) < ranks.count
    }
    names = {at: name for each in ranks.allgather(own) for at, name in each.items()}
    return [SeenFile(replace(file, name=names.get(at, file.name)), readers) for at, (file, readers) in enumerate(seen)]


def divided_input(
    seen: list[SeenFile], reader: AnyReader, encoding: str, shard_count: int, held_out_count: int, ranks: Ranks
) -> DividedInput:
    """Files that the same ranks see make a group, whose records never leave those ranks.

    The groups divide the shards by their sizes. Each needs one, so there may be more than `shard_count`.
    """
    grouped = defaultdict(list)
    for file, readers in seen:
        grouped[readers].append(file)
    shard_counts = _apportioned(shard_count, [sum(file.size for file in files) for files in grouped.values()])

    groups, own_sections, first_file, first_shard = [], [], 0, 1
    for position, ((readers, files), count) in enumerate(zip(grouped.items(), shard_counts, strict=True)):
        shards = count + held_out_count
        groups.append(
            FileGroup(first_file=first_file, file_count=len(files), first_shard=first_shard, shard_count=shards)
        )
        if readers[0] == ranks.number:
            for section in sections_of(reader, files, encoding, count, job_scale()):
                own_sections.append(replace(section, first_file=first_file + section.first_file, group=position))
        first_file, first_shard = first_file + len(files), first_shard + shards
    sections = sorted((each for own in ranks.allgather(own_sections) for each in own), key=lambda each: each.group)
    all_files = [file for files in grouped.values() for file in files]
    return DividedInput(all_files, groups, list(map(list, grouped)), sections)


def _apportioned(total: int, sizes: list[int]) -> list[int]:
    """Gives one to each, and every further one to whichever then has the largest parts."""
    counts = [1] * len(sizes)
    for _ in range(total - len(sizes)):
        counts[max(range(len(sizes)), key=lambda at: sizes[at] / counts[at])] += 1
    return counts
