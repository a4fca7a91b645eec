"""`make -n` and `make plan`: all the jobs that are left, for the user to read, or to run by hand."""

import os
import shlex
import sys
from functools import partial

from perceptron.core.errors import one_line
from perceptron.graph.makefile import commands
from perceptron.jobs.schedule import all_that_is_left
from perceptron.run.driver import claimed, executor_for, started
from perceptron.run.settings import Settings
from perceptron.run.supervisor import is_finished
from perceptron.run.variables import DEV, INPUT, TEST
from perceptron.workspace.run import Run


def print_jobs(settings: Settings, runs: list[Run]) -> None:
    """Writes nothing. So if the jobs' plans are not in WORK yet, it first prints the command that writes them."""
    if not all(os.path.exists(run.plan_path) for run in runs):
        given = {variable.name: settings[variable] for variable in (INPUT, DEV, TEST)} | settings.given
        assignments = (f"{name.upper()}={text.replace('$', '$$')}" for name, text in given.items() if text)
        print(shlex.join([sys.executable, "-E", "-P", "-m", "perceptron", "make", "plan", *assignments]))
    executor = executor_for(settings)
    for run in runs:
        if not is_finished(run):
            for command in commands(*all_that_is_left(run), partial(executor.recipe, run)):
                print(command)
    if settings.is_study or not is_finished(runs[0]):
        print(f"# Then make runs any jobs that depend on these results, and writes {one_line(settings.output)}")


def write_plans(settings: Settings, runs: list[Run]) -> None:
    executor = executor_for(settings)
    with claimed(settings, runs[0]):
        for run in runs:
            with started(run):
                executor.write_makefile(run, *all_that_is_left(run))
            print(f"wrote {os.path.relpath(run.makefile_path)}")
