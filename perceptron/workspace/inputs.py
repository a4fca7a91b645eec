"""The user's data, as a job reads it. Each file must still be the one that the run was planned for."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import TYPE_CHECKING

from perceptron.core.errors import UserError
from perceptron.workspace.plan import InputFile, Plan
from perceptron.workspace.visibility import looks_at

if TYPE_CHECKING:
    from perceptron.data.io.sources import Source


def check_unchanged(files: list[InputFile]) -> None:
    for file in files:
        if any(_is_seen_as_planned(file) for _ in looks_at(file.path)):
            continue
        if not os.path.exists(file.path):
            raise UserError(f"this host cannot see {file.path}; every host needs it at the same path")
        raise UserError(f"{file.path} changed after the run began; run make again")


def _is_seen_as_planned(file: InputFile) -> bool:
    """Judges as far as any host can tell without reading it."""
    # Opening a file has NFS ask the server for its size and time.
    with suppress(FileNotFoundError), open(file.path, "rb", buffering=0) as opened:
        status = os.fstat(opened.fileno())
        return (status.st_size, status.st_mtime_ns, status.st_ctime_ns) == (file.size, file.modified, file.changed)
    return False


def sources(plan: Plan, files: list[InputFile]) -> list[Source]:
    from perceptron.data.io.sources import Source

    check_unchanged(files)
    return [
        Source(file.path, plan.encoding, file.name, overrides=plan.overrides, partition=file.partition)
        for file in files
    ]
