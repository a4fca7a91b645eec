"""Writing the model to OUTPUT, and the receipt which shows that this has been done."""

import filecmp
import os
from contextlib import AbstractContextManager, nullcontext, suppress

from perceptron.core import store
from perceptron.core.errors import DamagedFile, UserError
from perceptron.core.files import check_output, is_stream, move_into_place, remove
from perceptron.core.own_files import check_replaces_model
from perceptron.core.records import Record
from perceptron.jobs.finish import finished_model
from perceptron.models.files import save_model
from perceptron.models.model import Model
from perceptron.workspace import locks
from perceptron.workspace.fingerprints import hashed_name, identity_of
from perceptron.workspace.run import Run


class _Receipt(Record):
    output_identity: list[int]


def claimed_output(path: str) -> AbstractContextManager[None]:
    """Its lock lies beside it, since the other run may have another WORK."""
    if is_stream(path):
        return nullcontext()
    folder, name = os.path.split(os.path.realpath(path))
    refusal = f"a run that writes {path} is already going; wait for it, or choose another OUTPUT"
    return locks.claimed_without_trace(os.path.join(folder, hashed_name(".writing", name)), refusal)


def is_delivered(run: Run) -> bool:
    """Whether OUTPUT is still the very file that this run wrote."""
    with suppress(FileNotFoundError, DamagedFile):
        identity = store.load(run.receipt_path, _Receipt).output_identity
        return os.path.isfile(run.plan.output) and identity == identity_of(os.stat(run.plan.output))
    return False


def deliver(run: Run, round: int) -> None:
    model, output = finished_model(run, round), run.plan.output
    store.read_every_field(model)
    if not _holds(output, model):
        save_model(output, model)
    _write_receipt(run)


def deliver_file(run: Run, path: str) -> None:
    """Takes a whole model that ranks have written in WORK."""
    if os.path.isfile(output := run.plan.output) and filecmp.cmp(path, output, shallow=False):
        remove(path)
    else:
        check_output(output, [])
        check_replaces_model(output)
        move_into_place(path, output)
    _write_receipt(run)


def _write_receipt(run: Run) -> None:
    store.save(run.receipt_path, _Receipt(output_identity=identity_of(os.stat(run.plan.output))))


def deliver_unchanged(run: Run) -> None:
    """Writes the model that training would have started from."""
    model = run.starting_model()
    assert model
    if not _holds(run.plan.output, model):
        save_model(run.plan.output, model)


def _holds(path: str, model: Model) -> bool:
    with suppress(UserError, OSError):
        return os.path.isfile(path) and store.load(path, type(model)) == model
    return False
