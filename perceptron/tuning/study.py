"""FOLDS and SWEEP: trials that are only scored, and then the run that makes the model.

Each trial is a run like any other, so it shares what it can with the rest, and resumes.
"""

import os
from itertools import product
from math import ceil

from perceptron.core.errors import counted, warn
from perceptron.core.options import SHARD
from perceptron.evaluation.baselines import warn_if_no_better_than_constant
from perceptron.executors.make.executor import MakeExecutor
from perceptron.run.driver import Result, claimed, complete, executor_for, started
from perceptron.run.memory_needs import jobs_that_fit
from perceptron.run.planning import plan_run
from perceptron.run.progress import Progress
from perceptron.run.settings import Settings
from perceptron.run.supervisor import Supervisor
from perceptron.run.variables import FOLDS, PATIENCE, RETRIES
from perceptron.tuning.comparison import Outcome, aligned_lines, as_flags, best_first, outcomes_of, shown, table_of
from perceptron.tuning.parallel_trials import run_side_by_side
from perceptron.workspace.fingerprints import FileDigests
from perceptron.workspace.plan import Trial
from perceptron.workspace.run import Run

_FEWEST_VALUES_WITH_AN_EDGE = 3


def planned_trials(settings: Settings, digests: FileDigests) -> list[Run]:
    folds = settings[FOLDS] or 1
    shard_count = folds * ceil(settings[SHARD] / folds)  # a fold is some whole shards
    trials = []
    for combination in product(*settings.sweep.values()):
        values = dict(zip(settings.sweep, combination, strict=True))
        own = settings.with_options(values).changed(SHARD, shard_count)
        for fold in range(1, folds + 1) if settings[FOLDS] else [0]:
            held_out = range(fold, shard_count + 1, folds) if fold else ()
            trials.append(plan_run(own, digests, held_out, Trial(values=values, fold=fold)))
    return trials


def train(settings: Settings) -> Result:
    executor = executor_for(settings)
    with executor.workers:
        digests = FileDigests(settings.work)
        trials = planned_trials(settings, digests)
        with claimed(settings, trials[0]):
            digests.remember()
            _run_trials(trials, executor, settings)
            outcomes = outcomes_of(trials)
            print("\n".join(aligned_lines(table_of(outcomes))), flush=True)
            run = _planned_last_run(settings, digests, trials, outcomes)
            return complete(run, executor, Progress(run, shows_data=False, shows_rounds=False), settings[RETRIES])


def _run_trials(trials: list[Run], executor: MakeExecutor, settings: Settings) -> None:
    # What trials share is prepared first, with all the cores. Otherwise most of them would wait for one.
    for number, trial in enumerate({trial.plan.folders.schema: trial for trial in trials}.values()):
        with Progress(trial, shows_data=number == 0, shows_rounds=False) as progress, started(trial):
            Supervisor(trial, executor, progress, settings[RETRIES]).prepare()
    left = [trial for trial in trials if not trial.rounds().have_ended]
    if len(left) == 1:
        complete(left[0], executor, Progress(left[0], shows_data=False, shows_rounds=False), settings[RETRIES])
    elif left:
        most_jobs = min(executor.job_limit, *(jobs_that_fit(trial, trial.key_count) for trial in left))
        run_side_by_side(left, settings, executor.launchers, most_jobs)


def _planned_last_run(settings: Settings, digests: FileDigests, trials: list[Run], outcomes: list[Outcome]) -> Run:
    best = best_first(outcomes)[0]
    values, most_rounds = best.values, None
    if settings[FOLDS]:
        most_rounds = best.usual_round if trials[0].rounds().dev_chooses else None
        how_long = f" for {counted(most_rounds, 'round')}" if most_rounds else ""
        print(f"training on all the data{how_long}" + (f", with {as_flags(values)}" if values else ""), flush=True)
        for warning in [*dict.fromkeys(each for fold in best.scores for each in fold.warnings)][:1]:
            warn(warning)
        warn_if_no_better_than_constant(best.scores, "the folds")
    else:
        print(f"chose {as_flags(values)}", flush=True)
    _warn_of_edges(best, outcomes)
    folders = [os.path.basename(trial.folder) for trial in trials]
    last = settings.changed(PATIENCE, None) if settings[FOLDS] else settings
    return plan_run(last.with_options(values), digests, most_rounds=most_rounds, trial_folders=folders)


def _warn_of_edges(best: Outcome, outcomes: list[Outcome]) -> None:
    for name, value in best.values.items():
        tried = {each for outcome in outcomes if isinstance(each := outcome.values[name], int | float)}
        # Nothing lies below 0, and a value that only ties with its neighbours points nowhere.
        is_tied = any(outcome.loss == best.loss and outcome.values[name] != value for outcome in outcomes)
        if len(tried) >= _FEWEST_VALUES_WITH_AN_EDGE and value and not is_tied and value in (min(tried), max(tried)):
            end = "lowest" if value == min(tried) else "highest"
            warn(f"the best {name}, {shown(value)}, is the {end} that SWEEP tried; a better one may lie beyond it")
