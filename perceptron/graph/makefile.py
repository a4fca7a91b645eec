"""The graph's jobs as a Makefile, and as the commands that `make -n` prints."""

import sys
from collections.abc import Callable, Iterator
from functools import partial

from perceptron.core.options import ITER, SHARD
from perceptron.graph.jobs import FINISH, STAGES_ON_RANKS, Job, Stage
from perceptron.graph.rules import PLAIN_FOLDERS, Backlog, Graph, Rule, state_rule

# Makes the shell command of a job, from its stage and its target.
Recipe = Callable[[Stage, str], str]

_TARGET = "\0"  # stands for $@ while the rest of a recipe is escaped
_HEADING = """\
# The jobs that are left, by the graph of perceptron/graph/rules.py. Run it in WORK.
#
# A folder is named after all that decides its contents, and a job's output appears whole or not at all. So a file that
# exists is right, and only the missing ones get a rule. Those are phony: make then consults no clock, deletes nothing
# on Ctrl-C, and never asks for a name that is not there yet, which a shared file system would remember.

MAKEFLAGS += --no-builtin-rules --no-print-directory

.PHONY: all
all: {rules}
"""
_RULE = """
# {description}
{name} := {targets}
.PHONY: {name} $({name})
{name}: $({name})
$({name}): {needs}
\t{on_master}{command}
"""


def makefile(graph: Graph, backlog: Backlog, recipe: Recipe, starts_ranks: bool = False) -> str:
    """MPI's launcher places its own ranks, so `starts_ranks` keeps GXP from sending it to a worker."""
    rules = [
        _RULE.format(
            description=Job(*rule),
            name=rule.name,
            targets=" ".join(map(graph.target, jobs)),
            needs=" ".join(needed.name for needed in graph.needs(rule) if needed in backlog),
            on_master="$(GXP_MAKE_LOCAL_EXEC) " if starts_ranks and rule.stage in STAGES_ON_RANKS else "",
            command=recipe(rule.stage, _TARGET).replace("$", "$$").replace(_TARGET, "$@"),
        )
        for rule, jobs in backlog.items()
    ]
    return _HEADING.format(rules=" ".join(rule.name for rule in backlog)) + "".join(rules)


def commands(graph: Graph, backlog: Backlog, recipe: Recipe) -> Iterator[str]:
    """Gives them in an order in which they can be run one by one."""
    return (recipe(job.stage, graph.target(job)) for jobs in backlog.values() for job in jobs)


def job_command(program: str, plan: str, stage: Stage, target: str) -> str:
    """The plan and the target say all that a job needs to know. The stage is there for the reader."""
    return f"{program} {stage.name} --plan={plan} --output={target}"


def _print_outline(shard_count: int, round_count: int) -> None:
    """Serves `make -n` in a checkout that is not set up, where no run can be planned yet."""
    graph = Graph(folders=PLAIN_FOLDERS, shard_count=shard_count, step_count=shard_count)
    backlog = graph.backlog([*map(state_rule, range(round_count + 1)), Rule(FINISH, round_count)], missing=list)
    print(*commands(graph, backlog, partial(job_command, "bin/run-job", "plan")), sep="\n")


if __name__ == "__main__":
    _print_outline(SHARD.parse(sys.argv[1] or None, "SHARD"), ITER.parse(sys.argv[2] or None, "ITER"))
