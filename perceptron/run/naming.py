"""The names of a run's folders in WORK. Each is a hash of the one before, and of all else that decides its contents."""

import os

from perceptron.core.ranks import Ranks
from perceptron.core.records import replace
from perceptron.core.threads import core_count
from perceptron.data.key_ranges import MOST_RANGES
from perceptron.graph.rules import Folders
from perceptron.learning.learner import AnyLearner, learner_for
from perceptron.learning.ranges import RangeLearner
from perceptron.workspace.fingerprints import code_digest, hashed_name
from perceptron.workspace.plan import InputFile, Plan
from perceptron.workspace.run import Run, count_summaries
from perceptron.workspace.visibility import names_in


def with_ranges_for_ranks(plan: Plan, ranks: Ranks) -> Plan:
    """Every rank gets as many ranges, and there are enough for the cores of this host."""
    if not plan.is_in_memory:
        return plan
    for_each_rank = max(1, min(core_count(), plan.shard_count) // plan.rank_count)
    return replace(plan, range_multiple=ranks.broadcast(min(plan.rank_count * for_each_rank, MOST_RANGES)))


def named_run(plan: Plan, work: str, ranks: Ranks) -> Run:
    """All ranks call this together, each with its own WORK."""
    plan, learner = with_ranges_for_ranks(plan, ranks), learner_for(plan.learner)
    folders, multiple = _folders(plan, learner), plan.range_multiple
    if isinstance(learner, RangeLearner):
        multiple = _multiple_to_go_on_with(work, folders.train, multiple)
        folders = replace(folders, train=_train_folder(folders.train, multiple))
    folders, multiple = ranks.broadcast((folders, multiple))
    plan = replace(plan, folders=folders, range_multiple=multiple)
    return Run(os.path.join(work, _run_name(plan)), plan)


def _train_folder(undivided: str, range_multiple: int) -> str:
    """The ranges change no result, but they do change how a round is saved."""
    return undivided if range_multiple == 1 else hashed_name("train", undivided, range_multiple)


def _multiple_to_go_on_with(work: str, undivided: str, preferred: int) -> int:
    """Any number of ranks, and the graph, can work with any ranges. So a run takes those that have come furthest."""
    present = names_in(work)
    folders = {multiple: _train_folder(undivided, multiple) for multiple in range(1, MOST_RANGES + 1)}
    rounds = {each: count_summaries(os.path.join(work, name)) for each, name in folders.items() if name in present}
    return max([preferred, *rounds], key=lambda multiple: rounds.get(multiple, 0))


def _folders(plan: Plan, learner: AnyLearner) -> Folders:
    def contents(*files: InputFile | None) -> list[object]:
        return [file and (file.digest, file.dialect, file.partition) for file in files]

    settings = plan.learner
    incidental = {flag.name: settings.options[flag.name] for flag in learner.incidental_flags}
    deciding = {name: value for name, value in settings.options.items() if name not in incidental}

    input_contents = contents(*plan.input_files), plan.input.format, plan.encoding
    assignment = plan.groups, plan.share, plan.learner.seed
    split = hashed_name("split", code_digest(), input_contents, assignment, plan.job_scale)
    features = replace(plan.input, schemes=None)  # those of INIT change no shard
    data = hashed_name("data", split, features, plan.held_out_shards if plan.needs_survey else None)
    schema = hashed_name(
        "schema", data, plan.held_out_shards, plan.min_count, contents(plan.init_file, plan.prior_file)
    )
    # The number of a solver's ranks decides the order of its sums.
    train = hashed_name("train", schema, replace(settings, options=deciding), plan.has_solver and plan.rank_count)
    is_scored = plan.dev_files or plan.held_out_shards
    return Folders(
        split=split,
        data=data,
        schema=schema,
        train=train,
        model=hashed_name("model", incidental) if incidental else "model",  # a model keeps all its flags
        dev=hashed_name("dev", contents(*plan.dev_files), plan.encoding) if is_scored else None,
        test=hashed_name("test", contents(*plan.test_files), plan.encoding) if plan.test_files else None,
    )


def _run_name(plan: Plan) -> str:
    """However its variables are spelled, the same work on the same files for the same OUTPUT is the same run."""
    files = [*plan.input_files, *plan.dev_files, *plan.test_files, plan.init_file, plan.prior_file]
    versions = [(file.path, file.size, file.modified) for file in files if file]
    return hashed_name(
        "run", plan.folders, plan.learner, versions, plan.round_limit, plan.patience, plan.output, plan.trial
    )
