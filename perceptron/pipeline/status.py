"""`make status`: how far each run in WORK has come, what it is doing, and how much room it takes."""

import os
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from perceptron.core.errors import counted, in_units
from perceptron.evaluation.display import figure_line
from perceptron.pipeline import locks
from perceptron.pipeline.jobs import SCORE_TEST, Job
from perceptron.pipeline.logs import FAILED, Event, logs_in
from perceptron.pipeline.progress import round_line
from perceptron.pipeline.run import Round, Run
from perceptron.pipeline.settings import Variables
from perceptron.pipeline.workfolder import command_line, find_runs, open_if_readable, own_names, plan_paths

_MOST_JOBS_SHOWN = 20


def status(work: str, given: Variables) -> str:
    paragraphs = ["\n  ".join(_status_lines(run)) for run in find_runs(work, given)]
    if paragraphs:
        size = sum(_bytes_in(os.path.join(work, name)) for name in own_names(work))
        paragraphs.append(f"{os.path.relpath(work)} holds {in_units(size)} in all; runs may share files")
    else:
        paragraphs.append(f"no such run in {os.path.relpath(work)}")
    if unreadable := sum(open_if_readable(path) is None for path in plan_paths(work)):
        paragraphs.append(f"not shown: {counted(unreadable, 'run')} whose plan is damaged or from another release")
    return "\n\n".join(paragraphs)


def _is_finished(run: Run, rounds: list[Round]) -> bool:
    return run.ends_after(rounds) and os.path.basename(run.receipt_path) in os.listdir(run.folder)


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
    is_running = locks.is_held(run.lock_path)
    if is_running or not _is_finished(run, rounds):
        lines += _job_lines(run, is_running)
    return [*lines, _size_line(run)]


def _job_lines(run: Run, is_running: bool) -> list[str]:
    """The failures, and the jobs under way with the oldest first."""
    failures, starts = [], []
    for folder in run.plan.folders.all():
        for events in filter(None, (log.open_events() for log in logs_in(run.folder_path(folder)))):
            if failure := next((event for event in events if event.event == FAILED), None):
                failures.append(failure)
            elif is_running:
                starts.append(events[0])
    starts.sort(key=_age, reverse=True)
    lines = [f"failed in {event.description}, on {event.host}: {event.message}" for event in failures]
    lines += [f"under way: {event.description}, on {event.host}, for {_age(event)}" for event in starts]
    if len(lines) > _MOST_JOBS_SHOWN:
        lines[_MOST_JOBS_SHOWN:] = [f"and {counted(len(lines) - _MOST_JOBS_SHOWN, 'more job')}"]
    return lines


def _age(start: Event) -> timedelta:
    """In whole seconds. Its host's clock may be ahead of ours."""
    age = datetime.now(UTC) - datetime.fromisoformat(str(start.time))
    return timedelta(seconds=max(0, int(age.total_seconds())))


def _size_line(run: Run) -> str:
    folders = run.plan.folders
    named = {"split": folders.split, "shards": folders.data, "schema": folders.schema, "rounds": folders.train}
    sizes = {name: _bytes_in(run.folder_path(folder)) for name, folder in named.items()}
    parts = ", ".join(f"{name} {in_units(size)}" for name, size in sizes.items())
    return f"disk: {in_units(sum(sizes.values()))} ({parts})"


def _bytes_in(folder: str) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):  # a run that is going has just removed it
                total += os.path.getsize(os.path.join(parent, name))
    return total
