"""Telling what we have made from the user's files, by contents. Only ours may be replaced, removed or passed over."""

import os
import re
from contextlib import suppress
from functools import cache

from perceptron.core import store
from perceptron.core.errors import UserError
from perceptron.core.files import UNFINISHED, is_stream
from perceptron.core.kernels.hashing import hash64
from perceptron.core.records import Record

WORK_LOCK = ".perceptron.lock"  # every WORK has one
DIGESTS = f"digests-{hash64(b'[]'):016x}"  # the folder in WORK for the hashes of input files

_HEAD_BYTES = 300
_REPORT_MARK = b"""content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">\n<title>"""  # of page.html
_CRFSUITE_MODEL = re.compile(rb"lCRF....FOMC", re.DOTALL)
_RUN = re.compile(r"run-[0-9a-f]{16}")
_STAGE = re.compile(r"(split|data|schema|train)-[0-9a-f]{16}")
_UNFINISHED = re.compile(re.escape(UNFINISHED) + "[0-9a-f]{16}")


def _head(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read(_HEAD_BYTES)


def _starts_a_model(head: bytes) -> bool:
    return store.starts_a_record(head) or bool(_CRFSUITE_MODEL.match(head))


def is_crfsuite_model(path: str) -> bool:
    return _has_contents(path) and bool(_CRFSUITE_MODEL.match(_head(path)))


def is_model_or_report(path: str) -> bool:
    head = _head(path)
    return _starts_a_model(head) or _REPORT_MARK in head


def check_replaces_model(path: str) -> None:
    """Refuses to write a model over anything else. A damaged model, or an empty file, may be replaced."""
    if _has_contents(path) and not _starts_a_model(_head(path)):
        raise UserError(f"{path}: is not a model, so a model would destroy it; choose another name, or remove it")


def check_spares_model(path: str) -> None:
    """Refuses to write predictions or a listing over a model."""
    if _has_contents(path) and _starts_a_model(_head(path)):
        raise UserError(f"{path}: is a model, which this would destroy; choose another name, or remove it")


def check_replaces_report(path: str) -> None:
    if _has_contents(path) and _REPORT_MARK not in _head(path):
        raise UserError(f"{path}: is not a report of ours, so it would be lost; rename it, or remove it")


def _has_contents(path: str) -> bool:
    return not is_stream(path) and os.path.isfile(path) and os.path.getsize(path) > 0


class _AnyPlan(Record):
    """What the plan of a run has in every release."""

    folders: dict[str, str | None]


def run_folders(work: str) -> list[str]:
    """The names of the runs' own folders in WORK, but for those that another user keeps private."""
    names = filter(_RUN.fullmatch, os.listdir(work) if os.path.isdir(work) else [])
    return [name for name in names if _is_run_folder(os.path.join(work, name))]


def _is_run_folder(folder: str) -> bool:
    with suppress(OSError):
        names = {name for name in os.listdir(folder) if not name.startswith((UNFINISHED, ".nfs"))}
        return bool(names) and names <= {"lock", "plan", "Makefile", "receipt"}
    return False


def made_by_runs(work: str) -> list[str]:
    """The names of all that runs have made in WORK. Their own folders come last, since their plans name the others."""
    runs, named = run_folders(work), {DIGESTS}
    for run in runs:
        with suppress(UserError, OSError):
            named.update(_folders_in_plan(os.path.join(work, run, "plan")))
    names = os.listdir(work) if os.path.isdir(work) else []
    return [name for name in names if name in named or _UNFINISHED.fullmatch(name)] + runs


@cache  # a run's name is a hash of these
def _folders_in_plan(path: str) -> list[str]:
    folders = store.load_without_arrays(path, _AnyPlan).folders.values()
    return [name for name in folders if name and _STAGE.fullmatch(name)]
