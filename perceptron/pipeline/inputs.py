"""The user's data, as a job reads it. Each file must still be the one that the run was planned for."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from perceptron.core.errors import UserError
from perceptron.pipeline.jobs import SPLIT, Job

if TYPE_CHECKING:
    from perceptron.data.formats.reader import AnyReader
    from perceptron.data.formats.sources import Source
    from perceptron.learning.model import Model
    from perceptron.pipeline.plan import InputFile, Plan
    from perceptron.pipeline.run import Run


def check_unchanged(files: list[InputFile]) -> None:
    for file in files:
        if not os.path.exists(file.path):
            raise UserError(f"this host cannot see {file.path}; every host needs it at the same path")
        if not file.is_unchanged():
            raise UserError(f"{file.path} changed after the run began; run make again")


def sources(plan: Plan, files: list[InputFile]) -> list[Source]:
    from perceptron.data.formats.sources import Source

    check_unchanged(files)
    return [Source(file.path, plan.encoding, file.name) for file in files]


def blocks_of_shard(run: Run, reader: AnyReader, shard: int) -> Iterator[Any]:
    """From its piece of the split or, for a format that needs no split, straight from the input."""
    from perceptron.data.formats.reader import InPlaceReader, TextReader
    from perceptron.pipeline.pieces import read_piece

    plan = run.plan
    if isinstance(reader, TextReader):
        yield from read_piece(run.path(Job(stage=SPLIT)), shard, reader, plan.input_files)
    else:
        assert isinstance(reader, InPlaceReader)
        dialects = [file.dialect for file in plan.input_files]
        yield from reader.blocks_of_shard(sources(plan, plan.input_files), dialects, shard, plan.shard_count)
        check_unchanged(plan.input_files)


def starting_model(plan: Plan) -> Model | None:
    init, prior = plan.init_file, plan.prior_file
    if not init and not prior:
        return None
    from perceptron.learning.model_files import open_start

    try:
        return open_start(init.path if init else None, prior.path if prior else None, quietly=True)
    finally:
        check_unchanged([file for file in (init, prior) if file])
