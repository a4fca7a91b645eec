"""The user's files, as a job opens them: each must still be the one that the run was planned for."""

from __future__ import annotations

import os

from perceptron.core.errors import UserError
from perceptron.pipeline.run import Run, signature

TYPE_CHECKING = False
if TYPE_CHECKING:
    from perceptron.core.store import Bundle
    from perceptron.data.formats.sources import Source


def check_unchanged(run: Run, role: str) -> None:
    for file in run.plan["files"][role]:
        if not os.path.exists(file["path"]):
            raise UserError(f"this host cannot see {file['path']}; every host needs it at the same path")
        if signature(os.stat(file["path"])) != file["signature"]:
            raise UserError(f"{file['path']} changed after the run began; run make again")


def sources(run: Run, role: str) -> list[Source]:
    from perceptron.data.formats.sources import Source

    check_unchanged(run, role)
    return [Source(file["path"], run.plan["encoding"], file["name"]) for file in run.plan["files"][role]]


def start(run: Run) -> Bundle | None:
    """The model that training starts from."""
    from perceptron.learning.model_files import read_start

    files = {role: run.plan["files"][role] for role in ("init", "prior")}
    try:
        return read_start(*(group[0]["path"] if group else None for group in files.values()))
    finally:
        for role in files:
            check_unchanged(run, role)
