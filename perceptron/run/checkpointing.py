"""The WORK of `train-mp --work`, which no driver sets up or tidies. Each rank may have its own."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from perceptron.core import store
from perceptron.core.privacy import restrict
from perceptron.core.ranks import Ranks
from perceptron.models.model import Model
from perceptron.run.naming import named_run
from perceptron.workspace import locks
from perceptron.workspace.checkpoints import CheckpointedWorkspace
from perceptron.workspace.cleanup import remove_unfinished
from perceptron.workspace.memory import MemoryWorkspace
from perceptron.workspace.placement import Placement
from perceptron.workspace.plan import Plan
from perceptron.workspace.workfolder import work_lock


@contextmanager
def checkpointed(
    plan: Plan, work: str, ranks: Ranks, placement: Placement, init: Model | None
) -> Iterator[MemoryWorkspace]:
    run = named_run(plan, work, ranks)
    with ExitStack() as held:
        held.enter_context(locks.claimed(work_lock(work), f"{work} is being cleaned", shared=True))
        if ranks.is_first:
            refusal = f"another command is training the same rounds in {work}; wait for it, or choose another --work"
            held.enter_context(locks.claimed(os.path.join(run.train_path, "lock"), refusal))
        ranks.allgather(None)  # so that no rank touches the files of that command
        store.save(run.plan_path, run.plan)  # by which `make clean` knows the folders
        for folder in run.folder, run.train_path, run.folder_path(run.plan.folders.schema):
            restrict(folder, plan.privacy_mask)
        remove_unfinished(run.train_path)

        space = CheckpointedWorkspace(run, ranks, placement, init)
        yield space
        space.end_training()
        rounds = space.rounds() if ranks.is_first else None
        kept = ranks.broadcast(rounds is not None and {len(rounds), rounds.best.number})
        space.remove_old_rounds(kept)  # which a command that was killed may have left
