"""The one job of a `make` with RANKS. It leaves the rounds and the whole model in WORK, for the driver to hand over."""

import gc
import os
from functools import partial

from perceptron.core.kernels.buffers import keep_freed_memory
from perceptron.data.specs import InputSpec
from perceptron.executors.memory.model_file import DividedModel
from perceptron.executors.memory.training import Training, threads
from perceptron.graph.jobs import FINISH, PREPARE, TYPES, Job
from perceptron.graph.rules import Rule
from perceptron.learning.stopping import Round
from perceptron.models.files import open_start
from perceptron.models.model import Model
from perceptron.workspace import locks
from perceptron.workspace.checkpoints import CheckpointedWorkspace
from perceptron.workspace.inputs import check_unchanged
from perceptron.workspace.placement import Placement
from perceptron.workspace.run import Run


def train_in_memory(run: Run) -> None:
    plan, ranks = run.plan, run.ranks
    keep_freed_memory()
    gc.freeze()  # or collections, which many small messages set off, would walk through all the modules
    init = _starting_model(run) if ranks.is_first else None
    space = CheckpointedWorkspace(run, ranks, Placement.of(plan, ranks.count), init)
    if ranks.is_first and locks.is_held(run.lock_path):  # as it is unless the user runs this job by hand
        space.on_round = partial(_stop_if_abandoned, run, os.stat(run.plan_path))
    _take_prepared_shards(space)
    with threads(ranks.threads) as parallel_map:
        training = Training(space, parallel_map)
        training.prepare()
        if not plan.trial and space.learner.has_nothing_to_learn(space.totals):
            return
        space.learner.check_data(space.totals)  # whose warnings the driver gives
        parts = training.train()
        if not plan.trial:
            best = ranks.broadcast(ranks.is_first and space.rounds().best.number)
            DividedModel(parts, ranks, parallel_map).write_together(run.path(Job(FINISH, best)))
    space.end_training()


def _stop_if_abandoned(run: Run, plan_status: os.stat_result, finished: Round) -> None:
    """A launcher may outlive a make that is killed. Each driver holds the lock, and writes the plan anew."""
    if not locks.is_held(run.lock_path) or not os.path.samestat(plan_status, os.stat(run.plan_path)):
        raise KeyboardInterrupt


def _starting_model(run: Run) -> Model | None:
    """It is copied, since it is in use for the whole run, during which the user may overwrite its file."""
    init, prior = (file.path if file else None for file in (run.plan.init_file, run.plan.prior_file))
    model = open_start(init, prior, quietly=True)
    check_unchanged(run.plan.starting_files)
    return model


def _take_prepared_shards(space: CheckpointedWorkspace) -> None:
    """The graph may have left them in WORK, as it does for the trials of a study."""
    run, ranks = space.run, space.ranks
    rules = Rule(TYPES), Rule(PREPARE)
    if ranks.broadcast(ranks.is_first and not any(run.missing(run.plan.jobs(*rule)) for rule in rules)):
        for job in space.own_jobs(Rule(TYPES)):
            space.save(job, run.load(job, InputSpec))
        for job in space.own_jobs(Rule(PREPARE)):
            space.save_shard(job.number, run.shard(job.number))
        space.done.update(dict.fromkeys(rules))
