"""The user's data, as a job reads it. Each file must still be the one that the run was planned for."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from perceptron.core import store
from perceptron.core.errors import UserError
from perceptron.learning.model import Model
from perceptron.pipeline.visibility import looks_at

if TYPE_CHECKING:
    from perceptron.data.formats.reader import AnyReader
    from perceptron.data.formats.sources import Source
    from perceptron.pipeline.plan import InputFile, Plan
    from perceptron.pipeline.run import Run


def check_unchanged(files: list[InputFile]) -> None:
    for file in files:
        if any(_is_seen_as_planned(file) for _ in looks_at(file.path)):
            continue
        if not os.path.exists(file.path):
            raise UserError(f"this host cannot see {file.path}; every host needs it at the same path")
        raise UserError(f"{file.path} changed after the run began; run make again")


def _is_seen_as_planned(file: InputFile) -> bool:
    """As far as any host can tell without reading it."""
    # Opening a file has NFS ask the server for its size and time.
    with suppress(FileNotFoundError), open(file.path, "rb", buffering=0) as opened:
        status = os.fstat(opened.fileno())
        return (status.st_size, status.st_mtime_ns, status.st_ctime_ns) == (file.size, file.modified, file.changed)
    return False


def sources(plan: Plan, files: list[InputFile]) -> list[Source]:
    from perceptron.data.formats.sources import Source

    check_unchanged(files)
    return [
        Source(file.path, plan.encoding, file.name, overrides=plan.overrides, partition=file.partition)
        for file in files
    ]


def blocks_of_shard(run: Run, reader: AnyReader, shard: int) -> Iterator[Any]:
    """From its piece of the split or, for a format that needs no split, straight from the input."""
    from perceptron.data.formats.reader import InPlaceReader, TextReader
    from perceptron.pipeline.pieces import read_piece

    plan = run.plan
    if isinstance(reader, TextReader):
        yield from read_piece(run, shard, reader)
    else:
        assert isinstance(reader, InPlaceReader)
        dialects = [file.dialect for file in plan.input_files]
        yield from reader.blocks_of_shard(sources(plan, plan.input_files), dialects, shard, plan.shard_count)
        check_unchanged(plan.input_files)


def starting_model(plan: Plan) -> Model | None:
    init, prior = plan.init_file, plan.prior_file
    check_unchanged(plan.starting_files)
    if prior:
        from perceptron.learning.model_files import open_start

        return open_start(init.path if init else None, prior.path, quietly=True)
    # The driver has validated this very file, so a job reads only the fields that it needs.
    return store.load(init.path, Model) if init else None  # type: ignore[type-abstract]
