"""`make status`: how far each run in WORK has come, what it is doing, and how much room it takes."""

import json
import os
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from perceptron.core.errors import counted, in_units, one_field
from perceptron.core.own_files import made_by_runs
from perceptron.evaluation.display import figure_line
from perceptron.evaluation.scores import Scores
from perceptron.graph.jobs import SCORE_TEST, Job
from perceptron.run.progress import round_line
from perceptron.run.variables import SHOW, Given, value_of, without_incidental
from perceptron.tuning.comparison import aligned_lines, as_flags, outcomes_behind, table_of
from perceptron.workspace import locks
from perceptron.workspace.logs import FAILED, Event, logs_in
from perceptron.workspace.run import Run
from perceptron.workspace.workfolder import command_line, find_runs, open_if_readable, plan_paths

_MOST_JOBS_SHOWN = 20


def status(work: str, given: Given) -> str:
    runs, form = find_runs(work, without_incidental(given)), value_of(SHOW, given)
    if form == "json":
        return json.dumps([_as_json_object(run) for run in runs], indent=2)
    summed_up = {folder for run in runs for folder in run.plan.trial_folders}
    runs = [run for run in runs if os.path.basename(run.folder) not in summed_up]
    if form == "table" and runs:
        return "\n".join(aligned_lines([["state", "rounds", "dev", "test", "run"], *map(_table_row, runs)]))
    paragraphs = ["\n  ".join(_status_lines(run)) for run in runs]
    if paragraphs:
        size = sum(_bytes_in(os.path.join(work, name)) for name in made_by_runs(work))
        paragraphs.append(f"{os.path.relpath(work)} holds {in_units(size)} in all; runs may share files")
    else:
        paragraphs.append(f"no such run in {os.path.relpath(work)}")
    if unreadable := sum(open_if_readable(path) is None for path in plan_paths(work)):
        paragraphs.append(f"not shown: {counted(unreadable, 'run')} whose plan is damaged or from another release")
    return "\n\n".join(paragraphs)


def _activity(run: Run) -> str:
    if locks.is_held(run.lock_path):
        return "running"
    has_delivered = os.path.basename(run.receipt_path) in os.listdir(run.folder)
    return (
        "finished"
        if run.rounds().have_ended and (run.plan.trial or run.plan.tool_command or has_delivered)
        else "stopped"
    )


def _title(run: Run) -> str:
    trial = run.plan.trial
    if trial is None:
        return command_line(run)
    details = [as_flags(trial.values), f"fold {trial.fold}" if trial.fold else ""]
    return f"{command_line(run)} (trying {', '.join(filter(None, details)) or 'values of --c'})"


def dev_and_test(run: Run) -> tuple[Scores | None, Scores | None]:
    best = run.rounds().best
    return best.dev, run.scores(Job(SCORE_TEST, best.number))


def _table_row(run: Run) -> list[str]:
    scores = [str(each.deciding) if each else "-" for each in dev_and_test(run)]
    return [_activity(run), str(len(run.rounds())), *scores, one_field(_title(run))]


def _as_json_object(run: Run) -> dict[str, object]:
    """Its keys are public."""
    rounds, plan = run.rounds(), run.plan
    dev, test = (each and {one.metric.name: one.value for one in each.figures} for each in dev_and_test(run))
    return {
        "variables": {name.upper(): value for name, value in plan.variables.items()},
        "flags": plan.learner.options,
        "trial": plan.trial and plan.trial.field_values(),
        "output": plan.output or None,
        "state": _activity(run),
        "rounds": len(rounds),
        "best_round": rounds.best.number or None,
        "dev": dev,
        "test": test,
    }


def progress_line(run: Run) -> str:
    activity = _activity(run).replace("stopped", "stopped (the same command resumes it)")
    planned = "" if run.plan.has_solver else f" of {run.plan.round_limit}"  # a solver's number is only a limit
    return f"{activity}: {len(run.rounds())}{planned} rounds done"


def _status_lines(run: Run) -> list[str]:
    rounds = run.rounds()
    lines = [_title(run), progress_line(run)]
    if rounds:
        best = rounds.best
        lines.append(round_line(run, rounds.finished[-1]))
        if best.dev and rounds.dev_chooses:
            lines.append(f"best: round {best.number}, dev {figure_line(best.dev.figures)}")
        if test := run.scores(Job(SCORE_TEST, best.number)):
            lines.append(f"test {figure_line(test.figures)}")
    if outcomes := outcomes_behind(run):
        lines += aligned_lines(table_of(outcomes))
    if (activity := _activity(run)) != "finished":
        lines += _job_lines(run, is_running=activity == "running")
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
    """Returns the job's age, in whole seconds. Its host's clock may be ahead of ours."""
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
