"""What a run is to do next, going by the outputs that are there. Every executor asks this until nothing is left.

The graph is taken a round at a time, since each result decides what follows: the totals say how many ranges of keys
there are, and a round says whether another is wanted.
"""

from perceptron.evaluation.scores import Scores
from perceptron.graph.jobs import FINISH, IN_MEMORY, MERGE, SCHEMA, SCORE_DEV, SCORE_TEST, SOLVE, START, TOTALS, Job
from perceptron.graph.rules import PREPARED_SHARDS, Backlog, Graph, Rule
from perceptron.workspace.base import Workspace
from perceptron.workspace.plan import Plan


def next_preparation(space: Workspace) -> Backlog:
    return space.plan.backlog(PREPARED_SHARDS, space.missing) or space.graph.backlog([Rule(SCHEMA)], space.missing)


def next_training(space: Workspace) -> Backlog:
    while (wanted := space.rounds().wanted) and wanted in space.saved_rounds() and not space.summary(wanted):
        space.save_summary(wanted)
    return space.graph.backlog(_next_goals(space, wanted), space.missing)


def _next_goals(space: Workspace, wanted: int) -> list[Rule]:
    plan, saved = space.plan, space.latest_saved(wanted)
    if saved is None:
        return [Rule(START)]
    if saved < wanted:
        return [Rule(SOLVE, saved) if plan.has_solver else Rule(MERGE, saved + 1)]
    if space.rounds().have_ended:
        return _last_goals(plan, wanted)
    # The round lacks only its scores. The next one trains meanwhile, unless the run may end here.
    if not space.missing([Job(SCORE_DEV, wanted)]):
        space.load(Job(SCORE_DEV, wanted), Scores)  # which raises an error if they are damaged
    summary = space.summary(wanted)
    may_end = plan.patience or plan.has_solver or (summary and summary.finished) or wanted == plan.round_limit
    return [Rule(SCORE_DEV, wanted)] + ([] if may_end else [Rule(MERGE, wanted + 1)])


def _last_goals(plan: Plan, best_round: int) -> list[Rule]:
    return [] if plan.trial else [Rule(FINISH, best_round), Rule(SCORE_TEST, best_round)]


def all_that_is_left(space: Workspace) -> tuple[Graph, Backlog]:
    """Looks ahead as far as can be: a run is taken to go to its limit, and to have one range until there are totals."""
    if space.plan.is_in_memory:
        return space.plan, space.plan.backlog([Rule(IN_MEMORY)], list)
    has_totals, rounds = not space.missing([Job(TOTALS)]), space.rounds()
    graph = space.graph if has_totals else space.plan
    saved = (space.latest_saved(rounds.wanted) if has_totals else None) or 0
    last = rounds.best.number if rounds.have_ended else space.plan.round_limit
    goals = [*PREPARED_SHARDS, Rule(SCHEMA)]
    if graph.has_solver and saved < last:
        goals.append(Rule(SOLVE, saved))  # and only that can tell which round is the last
    else:
        goals += [Rule(stage, round) for round in range(max(saved, 1), last + 1) for stage in (MERGE, SCORE_DEV)]
        goals += _last_goals(space.plan, last)

    def missing(jobs: list[Job]) -> list[Job]:
        return jobs if not has_totals and Job(SCHEMA) in jobs else space.missing(jobs)

    return graph, graph.backlog(goals, missing)
