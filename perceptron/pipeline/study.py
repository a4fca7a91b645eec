"""FOLDS, SWEEP and `--c auto`: trials that are only scored, and then the run that makes the model.

Each trial is a run like any other, so it shares what it can with the rest, and resumes.
"""

import os
from itertools import product
from math import ceil

from perceptron.core.errors import counted, warn
from perceptron.core.options import OptionValues
from perceptron.core.records import replace
from perceptron.evaluation.baselines import warn_if_no_better_than_constant
from perceptron.linear import c_path
from perceptron.pipeline.building import Builder
from perceptron.pipeline.comparison import Outcome, aligned_lines, as_flags, best_first, outcomes_of, shown, table_of
from perceptron.pipeline.driver import Result, claimed, complete, started
from perceptron.pipeline.fingerprints import FileDigests
from perceptron.pipeline.fitting import jobs_that_fit
from perceptron.pipeline.graph import Graph, worker_count
from perceptron.pipeline.lanes import run_side_by_side
from perceptron.pipeline.plan import Trial
from perceptron.pipeline.planning import Role, plan_run
from perceptron.pipeline.progress import Progress
from perceptron.pipeline.run import Run
from perceptron.pipeline.schema_files import key_count
from perceptron.pipeline.settings import Settings
from perceptron.pipeline.workers import Workers

_PARTS_FOR_CHOOSING_C = 5  # without DEV, one of these is held out
_FEWEST_VALUES_WITH_AN_EDGE = 3


def planned_trials(settings: Settings, digests: FileDigests) -> list[Run]:
    if settings.chooses_c:
        return [_planned_path(settings, digests)]
    folds = settings.folds or 1
    shard_count = folds * ceil(settings.shard_count / folds)  # a fold is some whole shards
    trials = []
    for combination in product(*settings.sweep.values()):
        values = dict(zip(settings.sweep, combination, strict=True))
        own = replace(settings, options=settings.options | values, shard_count=shard_count)
        for fold in range(1, folds + 1) if settings.folds else [0]:
            held_out = range(fold, shard_count + 1, folds) if fold else ()
            trials.append(plan_run(own, digests, Role(held_out, Trial(values=values, fold=fold))))
    return trials


def _planned_path(settings: Settings, digests: FileDigests) -> Run:
    settings = replace(settings, options=settings.options | {"c": c_path.VALUES[0]})
    role = Role(trial=Trial(values={}), follows_c_path=True)
    if not (settings.dev or settings.dev_percent):
        # Whole shards, if there are enough, since the last run can then use them as they are.
        held_out = range(_PARTS_FOR_CHOOSING_C, settings.shard_count + 1, _PARTS_FOR_CHOOSING_C)
        role = role._replace(held_out_shards=held_out)
        settings = replace(settings, dev_percent=0 if held_out else 100 // _PARTS_FOR_CHOOSING_C)
    return plan_run(settings, digests, role)


def train(settings: Settings) -> Result:
    with Workers(worker_count(settings)) as workers:
        digests = FileDigests(settings.work)
        trials = planned_trials(settings, digests)
        graphs = [Graph(trial, settings, workers) for trial in trials]
        with claimed(settings, trials[0]):
            digests.remember()
            _run_trials(graphs, settings)
            outcomes = outcomes_of(trials)
            print("\n".join(aligned_lines(table_of(outcomes))), flush=True)
            run = _planned_last_run(settings, digests, trials, outcomes)
            progress = Progress(run, shows_data=False, shows_rounds=False)
            return complete(Graph(run, settings, workers), progress, settings.retries)


def _run_trials(graphs: list[Graph], settings: Settings) -> None:
    # What trials share is prepared first, with all the cores. Otherwise most lanes would wait for one.
    by_schema = {graph.run.plan.folders.schema: graph for graph in graphs}
    for number, graph in enumerate(by_schema.values()):
        with Progress(graph.run, shows_data=number == 0, shows_rounds=False) as progress, started(graph.run):
            Builder(graph.run, graph, progress, settings.retries).prepare()
    left = [graph for graph in graphs if not graph.run.ends_after(graph.run.finished_rounds())]
    if len(left) == 1:
        complete(left[0], Progress(left[0].run, shows_data=False, shows_rounds=False), settings.retries)
    elif left:
        fitting = min(jobs_that_fit(graph.run, key_count(graph.run)) for graph in left)
        run_side_by_side([graph.run for graph in left], settings, fitting)


def _planned_last_run(settings: Settings, digests: FileDigests, trials: list[Run], outcomes: list[Outcome]) -> Run:
    best = best_first(outcomes)[0]
    values: OptionValues = best.values
    most_rounds = None
    if settings.chooses_c:
        lag = 1 if trials[0].plan.has_solver or trials[0].plan.input.quantity else c_path.LAG_OF_MIXING
        values = {"c": c_path.best_value([outcome.loss for outcome in outcomes], lag)}
    if settings.folds:
        most_rounds = best.usual_round if trials[0].dev_chooses else None
        how_long = f" for {counted(most_rounds, 'round')}" if most_rounds else ""
        print(f"training on all the data{how_long}" + (f", with {as_flags(values)}" if values else ""), flush=True)
        for warning in [*dict.fromkeys(each for fold in best.scores for each in fold.warnings)][:1]:
            warn(warning)
        warn_if_no_better_than_constant(best.scores, "the folds")
    else:
        print(f"chose {as_flags(values)}", flush=True)
    _warn_of_edges(best, outcomes, "--c auto" if settings.chooses_c else "SWEEP")
    folders = [os.path.basename(trial.folder) for trial in trials]
    role = Role(most_rounds=most_rounds, trial_folders=folders)
    last = replace(settings, options=settings.options | values, patience=None if settings.folds else settings.patience)
    return plan_run(last, digests, role)


def _warn_of_edges(best: Outcome, outcomes: list[Outcome], search: str) -> None:
    for name, value in best.values.items():
        tried = {each for outcome in outcomes if isinstance(each := outcome.values[name], int | float)}
        # Nothing lies below 0, and a value that only ties with its neighbours points nowhere.
        is_tied = any(outcome.loss == best.loss and outcome.values[name] != value for outcome in outcomes)
        if len(tried) >= _FEWEST_VALUES_WITH_AN_EDGE and value and not is_tied and value in (min(tried), max(tried)):
            end = "lowest" if value == min(tried) else "highest"
            warn(f"the best {name}, {shown(value)}, is the {end} that {search} tried; a better one may lie beyond it")
