"""`make status` and `make clean`: the runs in WORK as a whole."""

import glob
import os
import re
import shlex
from contextlib import suppress

from perceptron.core import store
from perceptron.core.errors import UserError, counted
from perceptron.core.files import UNFINISHED, remove
from perceptron.evaluation.display import figure_line
from perceptron.pipeline import locks
from perceptron.pipeline.jobs import SCORE_TEST, Job
from perceptron.pipeline.logs import FAILED, unfinished_logs
from perceptron.pipeline.progress import round_line
from perceptron.pipeline.run import Round, Run
from perceptron.pipeline.settings import Variables, without_incidental

_OURS = re.compile(rf"((digests|split|data|schema|train|run)-|{re.escape(UNFINISHED)})[0-9a-f]{{16}}")


def work_lock(work: str) -> str:
    """Every run shares it, and `make clean` needs it alone."""
    return os.path.join(work, ".perceptron.lock")


def clean(work: str) -> None:
    if not os.path.isdir(work):
        return
    if not os.path.exists(work_lock(work)) and not any(map(_OURS.fullmatch, os.listdir(work))):
        return  # no run has used this folder
    with locks.claimed(work_lock(work), f"a run is going on in {work}; stop it first"):
        for name in filter(_OURS.fullmatch, os.listdir(work)):
            remove(os.path.join(work, name))
        remove(work_lock(work))
    if not os.path.samefile(work, "."):
        with suppress(OSError):  # it stays if the user keeps anything else there
            os.rmdir(work)


def _plan_paths(work: str) -> list[str]:
    return sorted(glob.glob(os.path.join(glob.escape(work), "run-*", "plan")), key=os.path.getmtime)


def _open_if_readable(plan_path: str) -> Run | None:
    """None if the plan is damaged or another release's."""
    try:
        run = Run.open(plan_path)
        store.read_every_field(run.plan)
    except (UserError, KeyError):  # KeyError is for a TYPE that this release lacks
        return None
    return run


def find_runs(work: str, given: Variables) -> list[Run]:
    """Those whose command line had all these variables, the latest last."""
    runs = map(_open_if_readable, _plan_paths(work))
    return [run for run in runs if run and without_incidental(given).items() <= run.plan.variables.items()]


def latest_run(work: str, given: Variables) -> Run:
    runs = find_runs(work, given)
    if not runs:
        raise UserError(f"no such run in {os.path.relpath(work)}; train first, or see `make status`")
    return runs[-1]


def command_line(run: Run) -> str:
    return " ".join(["make", *(f"{name.upper()}={shlex.quote(value)}" for name, value in run.plan.variables.items())])


def status(work: str, given: Variables) -> str:
    paragraphs = ["\n  ".join(_status_lines(run)) for run in find_runs(work, given)]
    if not paragraphs:
        paragraphs.append(f"no such run in {os.path.relpath(work)}")
    if unreadable := sum(_open_if_readable(path) is None for path in _plan_paths(work)):
        paragraphs.append(f"not shown: {counted(unreadable, 'run')} whose plan is damaged or from another release")
    return "\n\n".join(paragraphs)


def _is_finished(run: Run, rounds: list[Round]) -> bool:
    return run.ends_after(rounds) and all(map(run.has_output, run.last_jobs(rounds[-1].best.number)))


def progress_line(run: Run, rounds: list[Round]) -> str:
    if locks.is_held(run.lock_path):
        activity = "running"
    elif _is_finished(run, rounds):
        activity = "finished"
    else:
        activity = "stopped (the same command resumes it)"
    planned = "" if run.plan.has_solver else f" of {run.plan.round_limit}"  # a solver's number is only a limit
    return f"{activity}: {len(rounds)}{planned} rounds done"


def _status_lines(run: Run) -> list[str]:
    rounds = run.finished_rounds()
    lines = [command_line(run), progress_line(run, rounds)]
    if rounds:
        best = rounds[-1].best
        lines.append(round_line(run, rounds[-1]))
        if best.dev:
            lines.append(f"best: round {best.number}, dev {figure_line(best.dev.figures)}")
        if test := run.scores(Job(stage=SCORE_TEST, round=best.number)):
            lines.append(f"test {figure_line(test.figures)}")
    if not _is_finished(run, rounds):
        for log in unfinished_logs(list(map(run.folder_path, run.plan.folders.all()))):
            events = log.events()
            if events and events[-1].event == FAILED:
                lines.append(f"failed in {events[-1].description}, on {events[-1].host}: {events[-1].message}")
    return lines
