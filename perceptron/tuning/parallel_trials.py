"""Running many trials at once, in forks of the driver. Each drives one after another, with its share of `-j`."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool

from tqdm import tqdm

from perceptron.core.errors import UserError, explain
from perceptron.executors.make.failures import MakeFailed
from perceptron.executors.make.launchers import Launchers
from perceptron.executors.make.lifetimes import end_with_parent
from perceptron.executors.make.make_flags import take_share_of_jobs
from perceptron.run.driver import Result, complete, executor_for
from perceptron.run.progress import Progress
from perceptron.run.settings import Settings
from perceptron.run.variables import RETRIES
from perceptron.workspace.plan import Plan
from perceptron.workspace.run import Run

_MOST_DRIVERS = 16
_MOST_JOBS_A_DRIVER = 10_000  # for a -j with no number

_complete: Callable[[Run], object]  # in a forked driver


def run_side_by_side(trials: list[Run], settings: Settings, launchers: Launchers, most_jobs: int) -> None:
    # MPI places its own ranks, and knows nothing of other runs. One rank shares out the cores as the graph does.
    count = 1 if settings.rank_count > 1 else min(len(trials), most_jobs, _MOST_DRIVERS)
    start = os.getpid(), min(most_jobs // count, _MOST_JOBS_A_DRIVER), settings, launchers
    sys.stdout.flush()
    tqdm.monitor_interval = 0  # its thread would not be safe to fork with
    with ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _start_driver, start) as drivers:
        try:
            outcomes = [drivers.submit(_run, trial.folder, trial.plan) for trial in trials]
            for outcome in tqdm(as_completed(outcomes), "runs", len(trials), leave=False, disable=None):
                if message := outcome.result():
                    raise MakeFailed(message, [])
        except BaseException as error:
            for driver in multiprocessing.active_children():
                driver.kill()  # and its make and its workers end with it
            if isinstance(error, BrokenProcessPool):
                raise UserError("a process was killed, perhaps for lack of memory; run make again to resume") from None
            raise


def _start_driver(parent: int, job_count: int, settings: Settings, launchers: Launchers) -> None:
    global _complete
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the parent. An ignored signal would be inherited
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    end_with_parent(parent)
    take_share_of_jobs(job_count)
    executor = executor_for(settings, launchers)  # whose workers start on first use, and end with this process

    def _complete(run: Run) -> Result:
        return complete(run, executor, Progress(run, shows_data=False, shows_rounds=False), settings[RETRIES])


def _run(folder: str, plan: Plan) -> str | None:
    """Returns the message of a failure."""
    try:
        _complete(Run(folder, plan))
    except (UserError, OSError, MemoryError) as error:
        return explain(error)
    return None
