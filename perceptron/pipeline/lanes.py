"""Running many trials at once. Each lane is a process that drives one after another, with its share of `-j`."""

import multiprocessing
import os
import signal
import sys
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from functools import cache

from tqdm import tqdm

from perceptron.core.errors import UserError, explain
from perceptron.pipeline.driver import complete
from perceptron.pipeline.failures import MakeFailed
from perceptron.pipeline.graph import Graph, job_limit, take_share_of_jobs, worker_count
from perceptron.pipeline.lifetimes import end_with_parent
from perceptron.pipeline.plan import Plan
from perceptron.pipeline.progress import Progress
from perceptron.pipeline.run import Run
from perceptron.pipeline.settings import Settings
from perceptron.pipeline.workers import Workers

_MOST_LANES = 16
_MOST_JOBS_A_LANE = 10_000  # for a -j with no number


def run_side_by_side(trials: list[Run], settings: Settings, jobs_that_fit: int) -> None:
    most_jobs = min(job_limit(settings), jobs_that_fit)
    # MPI places its own ranks, and knows nothing of other runs.
    lane_count = 1 if settings.ranks > 1 else min(len(trials), most_jobs, _MOST_LANES)
    start = os.getpid(), min(most_jobs // lane_count, _MOST_JOBS_A_LANE)
    sys.stdout.flush()
    tqdm.monitor_interval = 0  # its thread would not be safe to fork with
    with ProcessPoolExecutor(lane_count, multiprocessing.get_context("fork"), _start_lane, start) as lanes:
        try:
            outcomes = [lanes.submit(_run, trial.folder, trial.plan, settings) for trial in trials]
            for outcome in tqdm(as_completed(outcomes), "runs", len(trials), leave=False, disable=None):
                if message := outcome.result():
                    raise MakeFailed(message, [])
        except BaseException as error:
            for lane in multiprocessing.active_children():
                lane.kill()  # and its make and its workers end with it
            if isinstance(error, BrokenProcessPool):
                raise UserError("a process was killed, perhaps for lack of memory; run make again to resume") from None
            raise


def _start_lane(driver: int, job_count: int) -> None:
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the driver. An ignored signal would be inherited
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    end_with_parent(driver)
    take_share_of_jobs(job_count)


@cache
def _workers(count: int) -> Workers:
    """They start on first use, and end with the lane."""
    return Workers(count)


def _run(folder: str, plan: Plan, settings: Settings) -> str | None:
    """Returns the message of a failure."""
    run = Run(folder, plan)
    try:
        graph = Graph(run, settings, _workers(worker_count(settings)))
        complete(graph, Progress(run, shows_data=False, shows_rounds=False), settings.retries)
    except (UserError, OSError, MemoryError) as error:
        return explain(error)
    return None
