"""A run in memory that leaves its rounds in WORK, as the graph's jobs would, and starts from any that it finds there.

Each rank writes its own ranges on a thread of their own, and reads only what it wrote. So WORK need not be shared.
"""

from concurrent.futures import Future, ThreadPoolExecutor

from perceptron.core import store
from perceptron.core.files import remove
from perceptron.core.ranks import Ranks
from perceptron.core.records import Record
from perceptron.core.store import Loaded
from perceptron.evaluation.scores import Scores
from perceptron.graph.jobs import MERGE, SCORE_DEV, SCORE_TEST, START, TOTALS, Job
from perceptron.graph.rules import state_rule
from perceptron.learning.learner import State
from perceptron.models.model import Model
from perceptron.workspace.memory import MemoryWorkspace
from perceptron.workspace.placement import Placement
from perceptron.workspace.run import Run


class CheckpointedWorkspace(MemoryWorkspace):
    def __init__(self, run: Run, ranks: Ranks, placement: Placement, init: Model | None) -> None:
        super().__init__(run.plan, ranks, placement, init)
        self.run = run
        self._found: set[int] = set()  # the rounds that were in WORK at the start
        self._written: set[int] = set()  # those that this process has written, or is writing
        self._last_wanted: set[int] = set()
        self._writer = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None

    def start_training(self) -> None:
        """Finds the rounds of which every rank has its own ranges."""
        if self.ranks.is_first:
            self.run.save(Job(TOTALS), self.totals)
            self.run.save_key_count(self.key_count)
        own = [job.number for job in self.own_jobs(state_rule(0))]
        states = {job for job in self.run.outputs_in(self.plan.folders.train) if job.stage in (START, MERGE)}
        rounds = {state.round for state in states}
        whole = {round for round in rounds if all(Job(*state_rule(round), number) in states for number in own)}
        self._found = set.intersection(
            *(each for each in self.ranks.allgather(whole if own else None) if each is not None)
        )

    def save(self, job: Job, record: Record) -> None:
        super().save(job, record)
        if job.stage in (SCORE_DEV, SCORE_TEST):
            self.run.save(job, record)

    def load(self, job: Job, kind: type[Loaded]) -> Loaded:
        return super().load(job, kind) if job in self.outputs else self.run.load(job, kind)

    def missing(self, jobs: list[Job]) -> list[Job]:
        if jobs and jobs[0].stage in (START, MERGE) and jobs[0].round in self._found:
            return []
        if jobs and jobs[0].stage in (SCORE_DEV, SCORE_TEST) and self.scores(jobs[0]):
            return []
        return super().missing(jobs)

    def saved_rounds(self) -> set[int]:
        return super().saved_rounds() | self._found

    def save_summary(self, round: int) -> None:
        super().save_summary(round)
        store.save_without_arrays(self.run.summary_path(round), self.first_range_of_state(round))

    def summary(self, round: int) -> State | None:
        return super().summary(round) or self.run.summary(round)

    def scores(self, job: Job) -> Scores | None:
        return super().scores(job) or self.run.scores(job)

    def keep_rounds(self, best: int, has_ended: bool = False) -> None:
        """A round is passed over if an earlier one is still being written, so that a slow disk holds up no training."""
        super().keep_rounds(best, has_ended)
        if has_ended or self.plan.keeps_all:
            self.finish_writing()
        is_idle = not self._writing or self._writing.done()
        if not all(self.ranks.allgather(is_idle) if self.graph.range_count > 1 else [is_idle]):
            return
        self.finish_writing()
        wanted = set(self.held_rounds()) - {0}
        if new := wanted - self._written - self._found:
            # Those that were wanted last time are now whole on all ranks, so no earlier one is needed.
            old = set() if self.plan.keeps_all else self._written - wanted - self._last_wanted
            states = {job: self.load(job, State) for round in sorted(new) for job in self.own_jobs(state_rule(round))}
            removed = [job for round in old for job in self.own_jobs(state_rule(round))]
            self._writing = self._writer.submit(self._write, states, removed)
            self._written, self._last_wanted = (self._written - old) | new, wanted

    def _write(self, states: dict[Job, State], removed: list[Job]) -> None:
        for job in removed:
            remove(self.run.path(job))
        for job, state in states.items():
            self.run.save(job, state)

    def finish_writing(self) -> None:
        """Raises any error that the writing has met."""
        if self._writing:
            self._writing.result()

    def end_training(self) -> None:
        """All ranks call this together. Of the rounds that they wrote, only those that the run ended with stay."""
        self.finish_writing()
        self.ranks.allgather(None)  # those are whole once all have got here
        old = set() if self.plan.keeps_all else self._written - set(self.held_rounds())
        self._write({}, [job for round in old for job in self.own_jobs(state_rule(round))])

    def remove_old_rounds(self, kept: set[int]) -> None:
        """For a WORK that no driver tidies."""
        for job in self.run.outputs_in(self.plan.folders.train):
            if job.stage in (START, MERGE) and job.round not in kept:
                remove(self.run.path(job))
