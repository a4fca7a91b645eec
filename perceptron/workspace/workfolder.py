"""The runs in WORK as a whole: finding them, and `make clean`."""

import os
import shlex
from contextlib import suppress

from perceptron.core import store
from perceptron.core.errors import UserError
from perceptron.core.files import remove
from perceptron.core.own_files import WORK_LOCK, made_by_runs, run_folders
from perceptron.workspace import locks
from perceptron.workspace.run import Run
from perceptron.workspace.visibility import names_in


def work_lock(work: str) -> str:
    """Every run shares it, and `make clean` needs it alone."""
    return os.path.join(work, WORK_LOCK)


def plan_paths(work: str) -> list[str]:
    folders = [os.path.join(work, name) for name in run_folders(work)]
    return [os.path.join(folder, "plan") for folder in folders if "plan" in names_in(folder)]


def open_if_readable(plan_path: str) -> Run | None:
    """None if the plan is damaged or another release's."""
    try:
        run = Run.open(plan_path)
        store.read_every_field(run.plan)
    except (UserError, KeyError, FileNotFoundError):  # KeyError is for a TYPE that this release lacks
        return None
    return run


def find_runs(work: str, wanted: dict[str, str]) -> list[Run]:
    """Lists the runs whose command line had all these variables, the latest last. An empty value stands for none."""
    runs = map(open_if_readable, sorted(plan_paths(work), key=os.path.getmtime))
    return [
        run for run in runs if run and all(run.plan.variables.get(name, "") == text for name, text in wanted.items())
    ]


def latest_run(work: str, wanted: dict[str, str]) -> Run:
    runs = find_runs(work, wanted)
    if not runs:
        raise UserError(f"no such run in {os.path.relpath(work)}; train first, or see `make status`")
    return runs[-1]


def command_line(run: Run) -> str:
    if run.plan.tool_command:
        return run.plan.tool_command
    return " ".join(["make", *(f"{name.upper()}={shlex.quote(value)}" for name, value in run.plan.variables.items())])


def clean(work: str, wanted: dict[str, str]) -> list[Run]:
    """Removes the runs that had these variables or, given none, all that runs have made. Returns those runs."""
    if not os.path.exists(work_lock(work)) and not made_by_runs(work):
        return []  # no run has used this folder
    with locks.claimed(work_lock(work), f"a run is going on in {work}; stop it first"):
        runs = find_runs(work, wanted)
        if wanted and (not runs or len(runs) < len(plan_paths(work))):
            _remove_runs(work, runs)
            return runs
        for name in made_by_runs(work):
            remove(os.path.join(work, name))
        remove(work_lock(work))
    if not os.path.samefile(work, "."):
        with suppress(OSError):  # it stays if the user keeps anything else there
            os.rmdir(work)
    return runs


def _remove_runs(work: str, runs: list[Run]) -> None:
    """Removes their folders too, unless another run uses them."""
    own = {run.folder for run in runs}
    in_use = {folder for run in find_runs(work, {}) if run.folder not in own for folder in run.plan.folders.all()}
    unused = {folder for run in runs for folder in run.plan.folders.all()} - in_use
    for name in made_by_runs(work):
        if name in unused or os.path.join(work, name) in own:
            remove(os.path.join(work, name))
