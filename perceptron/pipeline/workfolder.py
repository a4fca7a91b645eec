"""The runs in WORK as a whole: finding them, and `make clean`."""

import os
import re
import shlex
from contextlib import suppress

from perceptron.core import store
from perceptron.core.errors import UserError
from perceptron.core.files import UNFINISHED, remove
from perceptron.pipeline import locks
from perceptron.pipeline.run import Run
from perceptron.pipeline.settings import Variables, without_incidental
from perceptron.pipeline.visibility import names_in

_OURS = re.compile(rf"((digests|split|data|schema|train|run)-|{re.escape(UNFINISHED)})[0-9a-f]{{16}}")


def work_lock(work: str) -> str:
    """Every run shares it, and `make clean` needs it alone."""
    return os.path.join(work, ".perceptron.lock")


def own_names(work: str) -> list[str]:
    """Of the folders that runs have made there."""
    return list(filter(_OURS.fullmatch, names_in(work)))


def plan_paths(work: str) -> list[str]:
    folders = [os.path.join(work, name) for name in own_names(work) if name.startswith("run-")]
    return [os.path.join(folder, "plan") for folder in folders if "plan" in names_in(folder)]


def open_if_readable(plan_path: str) -> Run | None:
    """None if the plan is damaged or another release's."""
    try:
        run = Run.open(plan_path)
        store.read_every_field(run.plan)
    except (UserError, KeyError, FileNotFoundError):  # KeyError is for a TYPE that this release lacks
        return None
    return run


def find_runs(work: str, given: Variables) -> list[Run]:
    """Those whose command line had all these variables, the latest last."""
    runs = map(open_if_readable, sorted(plan_paths(work), key=os.path.getmtime))
    return [run for run in runs if run and without_incidental(given).items() <= run.plan.variables.items()]


def latest_run(work: str, given: Variables) -> Run:
    runs = find_runs(work, given)
    if not runs:
        raise UserError(f"no such run in {os.path.relpath(work)}; train first, or see `make status`")
    return runs[-1]


def command_line(run: Run) -> str:
    return " ".join(["make", *(f"{name.upper()}={shlex.quote(value)}" for name, value in run.plan.variables.items())])


def clean(work: str, given: Variables) -> list[Run]:
    """Removes the runs that had these variables or, given none, all that runs have made. Returns those runs."""
    if not os.path.exists(work_lock(work)) and not own_names(work):
        return []  # no run has used this folder
    with locks.claimed(work_lock(work), f"a run is going on in {work}; stop it first"):
        runs = find_runs(work, given)
        if without_incidental(given) and (not runs or len(runs) < len(plan_paths(work))):
            _remove_runs(work, runs)
            return runs
        for name in own_names(work):
            remove(os.path.join(work, name))
        remove(work_lock(work))
    if not os.path.samefile(work, "."):
        with suppress(OSError):  # it stays if the user keeps anything else there
            os.rmdir(work)
    return runs


def _remove_runs(work: str, runs: list[Run]) -> None:
    """With those of their folders that no other run uses."""
    for run in runs:
        remove(run.folder)
    in_use = {folder for run in find_runs(work, {}) for folder in run.plan.folders.all()}
    for folder in {folder for run in runs for folder in run.plan.folders.all()} - in_use:
        if _OURS.fullmatch(folder):
            remove(os.path.join(work, folder))
