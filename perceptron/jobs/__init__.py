"""What each job of the graph does. A job knows its workspace, and not how it is run."""

from perceptron.core.imports import import_name
from perceptron.graph.jobs import Job
from perceptron.workspace.base import Workspace

# By the name of a stage. A launched job is a process, which imports only the module that it needs.
_FUNCTIONS = {
    "count": "split.count_section",
    "split": "split.split_section",
    "survey": "prepare.survey",
    "types": "prepare.decide_types",
    "prepare": "prepare.prepare",
    "totals": "prepare.add_up",
    "schema": "prepare.gather_schema",
    "start": "train.start",
    "select": "train_in_ranges.select",
    "train": "train.step",
    "add": "train.add",
    "add-sums": "train.add",
    "merge": "train.merge",
    "solve": "train.solve",
    "score-dev": "finish.score",
    "finish": "finish.finish",
    "score-test": "finish.score",
}


def do(space: Workspace, job: Job) -> None:
    import_name(f"jobs.{_FUNCTIONS[job.stage.name]}")(space, job)
