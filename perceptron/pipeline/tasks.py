"""What make is to do next, going by what is in WORK. Each task is one call of mk/graph.mk."""

from typing import Literal, NamedTuple

from perceptron.evaluation.scores import Scores
from perceptron.pipeline.jobs import DEAL, FINISH, PREPARE, SCHEMA, SCORE_DEV, SCORE_TEST, TOTALS, Job
from perceptron.pipeline.run import Round, Run


class Task(NamedTuple):
    goal: Literal["totalled", "indexed", "dealt", "trained", "solved", "finished"]  # graph.mk describes each
    round: int = 0
    scored_round: int = 0  # one to score on DEV meanwhile

    @property
    def prepares(self) -> bool:
        return self.goal in ("totalled", "indexed")

    @property
    def rounds_in_use(self) -> set[int]:
        """Those whose states it reads or writes."""
        return {self.round - 1, self.round} if self.goal == "trained" else {self.round}


def next_preparation(run: Run) -> Task | None:
    shards = [Job(stage=PREPARE, number=number) for number in range(1, run.plan.shard_count + 1)]
    if not (run.has_outputs(shards) and run.has_outputs([Job(stage=TOTALS)])):
        return Task("totalled")
    return None if run.has_outputs(run.jobs_of(SCHEMA)) else Task("indexed")


def next_training(run: Run, rounds: list[Round]) -> Task | None:
    """None once the run has ended and its best state is there. The state of the next round must have its summary."""
    wanted = run.wanted_round(rounds)
    saved = run.latest_saved(wanted)
    if saved is None:
        return Task("trained", 0)
    if saved < wanted:
        return Task("solved", saved) if run.plan.has_solver else _round_after(run, saved)
    if run.ends_after(rounds):
        return None

    # The round lacks only its scores. The next one trains meanwhile, unless the run may end here.
    scoring = Job(stage=SCORE_DEV, round=wanted)
    if run.has_outputs([scoring]):
        run.load(scoring, Scores)  # which raises an error if they are damaged
    plan = run.plan
    may_end = plan.patience or run.learner.may_finish_early or wanted == plan.round_limit
    task = Task("trained", wanted) if may_end else _round_after(run, wanted)
    return task._replace(scored_round=wanted)


def _round_after(run: Run, saved: int) -> Task:
    if run.range_count > 1 and not run.has_outputs(run.jobs_of(DEAL, saved)):
        return Task("dealt", saved)
    return Task("trained", saved + 1)


def next_finishing(run: Run, best_round: int) -> Task | None:
    if run.plan.trial:
        return None
    scoring = [Job(stage=SCORE_TEST, round=best_round)] if run.plan.test_files else []
    return None if run.has_outputs(run.jobs_of(FINISH, best_round) + scoring) else Task("finished", best_round)
