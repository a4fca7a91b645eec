"""The driver inside the test's own process, for tests in which make and its processes are not the point.

All is real but make itself: in its place, the jobs of each backlog are run one after another.
"""

import os
from contextlib import redirect_stdout
from functools import cache
from io import StringIO
from types import SimpleNamespace
from unittest.mock import patch

from perceptron.cli import make
from perceptron.executors.make import recipe
from perceptron.executors.make.executor import MakeExecutor
from perceptron.executors.make.failures import MakeFailed, failures_in
from perceptron.executors.make.recipe import run_recipe
from perceptron.executors.make.workers import Workers
from tests.cli.tools import call


def drive_in_process(target, variables, env, status=0):
    """What `make TARGET` does with these variables. `jobs` lists the outputs of those that it ran."""
    jobs = []

    def execute(self, run, backlog, tick, say):
        tick()
        for job in (job for side_by_side in backlog.values() for job in side_by_side):
            jobs.append(os.path.basename(run.path(job)))
            with patch("sys.stderr", StringIO()) as said:
                has_failed = run_recipe([job.stage.name, f"--plan={run.plan_path}", f"--output={jobs[-1]}"], open_run)
            if has_failed:
                failures = failures_in(run, backlog, said.getvalue().splitlines(), "")
                raise MakeFailed(str(failures[0]), failures)
            for line in said.getvalue().splitlines():
                say(line)

    open_run = cache(recipe.open_run)  # as in a worker
    with (
        patch.dict(os.environ, env | environment_for(variables), clear=True),
        patch.object(MakeExecutor, "execute", execute),
        patch.object(Workers, "_start"),
        patch.object(make, "end_with_parent"),
        patch("signal.signal"),
        redirect_stdout(StringIO()) as out,
    ):
        done = call("perceptron", "--parent", 0, "--target", target, status=status)
    return SimpleNamespace(stdout=out.getvalue(), stderr=done.stderr, jobs=jobs)


def environment_for(variables):
    """As mk/variables.mk hands them over."""
    given = {f"PERCEPTRON_{name}": str(value) for name, value in variables.items()}
    return given | {"PERCEPTRON_GIVEN": " ".join(variables)}
