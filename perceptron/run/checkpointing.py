"""The WORK of `train-mp --work`, which no driver sets up or tidies. Each rank may have its own."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from perceptron.core import store
from perceptron.core.privacy import restrict
from perceptron.run.naming import named_run
from perceptron.workspace import locks
from perceptron.workspace.checkpoints import CheckpointedWorkspace
from perceptron.workspace.cleanup import remove_unfinished
from perceptron.workspace.memory import MemoryWorkspace
from perceptron.workspace.workfolder import work_lock


@contextmanager
def checkpointed(prepared: MemoryWorkspace, work: str) -> Iterator[MemoryWorkspace]:
    """Gives a workspace that goes on from one which has only its shards so far, and saves its rounds."""
    plan, ranks = prepared.plan, prepared.ranks
    run = named_run(plan, work, ranks)
    with ExitStack() as held:
        held.enter_context(locks.claimed(work_lock(work), f"{work} is being cleaned", shared=True))
        if ranks.is_first:
            refusal = f"another command is training the same rounds in {work}; wait for it, or choose another --work"
            held.enter_context(locks.claimed(os.path.join(run.train_path, "lock"), refusal))
            held.enter_context(locks.claimed(run.lock_path, refusal))  # by which `make status` knows that it is running
        ranks.allgather(None)  # so that no rank touches the files of that command
        store.save(run.plan_path, run.plan)  # by which `make clean` knows the folders
        for folder in run.folder, run.train_path, run.folder_path(run.plan.folders.schema):
            restrict(folder, plan.privacy_mask)
        remove_unfinished(run.train_path)

        space = CheckpointedWorkspace(run, ranks, prepared.placement, prepared.init)
        space.outputs, space.done = prepared.outputs, prepared.done
        prepared.forget(lambda *_: True)
        yield space
        space.end_training()
        rounds = space.rounds() if ranks.is_first else None
        kept = ranks.broadcast(rounds is not None and {len(rounds), rounds.best.number})
        space.remove_old_rounds(kept)  # which a command that was killed may have left
