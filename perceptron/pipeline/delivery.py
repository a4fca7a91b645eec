"""Writing the model to OUTPUT, and the receipt which shows that this has been done."""

import os
from contextlib import suppress

from perceptron.core import store
from perceptron.core.errors import DamagedFile, UserError
from perceptron.core.records import Record
from perceptron.learning.model import Model
from perceptron.pipeline.fingerprints import identity_of
from perceptron.pipeline.jobs import FINISH
from perceptron.pipeline.model_jobs import whole_model
from perceptron.pipeline.run import Run


class _Receipt(Record):
    output_identity: list[int]


def is_delivered(run: Run) -> bool:
    """Whether OUTPUT is still the very file that this run wrote."""
    with suppress(FileNotFoundError, DamagedFile):
        identity = store.load(run.receipt_path, _Receipt).output_identity
        return os.path.isfile(run.plan.output) and identity == identity_of(os.stat(run.plan.output))
    return False


def deliver(run: Run, round: int) -> None:
    parts: list[Model] = [run.load(job, run.learner.model_type) for job in run.jobs_of(FINISH, round)]
    model, output = whole_model(parts), run.plan.output
    store.read_every_field(model)
    if not _holds(output, model):
        store.save(output, model, durable=True)
    store.save(run.receipt_path, _Receipt(output_identity=identity_of(os.stat(output))))


def _holds(path: str, model: Model) -> bool:
    with suppress(UserError, OSError):
        return os.path.isfile(path) and store.load(path, type(model)) == model
    return False
