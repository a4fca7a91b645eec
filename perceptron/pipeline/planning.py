"""From settings to a plan: every check that can be made before starting, and the names of the run's folders."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from math import ceil
from typing import TYPE_CHECKING, NamedTuple

from perceptron.core.errors import UserError
from perceptron.core.options import ITER, MIX, PRIOR
from perceptron.core.records import replace
from perceptron.data.formats import reader_for
from perceptron.data.formats.command_files import CommandFiles
from perceptron.data.formats.reader import TextReader
from perceptron.data.formats.shares import Share
from perceptron.data.formats.sources import Source
from perceptron.data.formats.training_input import training_spec
from perceptron.learning.learner import RoundLearner, Solver, learner_for, new_learner
from perceptron.learning.model_files import open_start
from perceptron.linear import c_path
from perceptron.linear.flags import STANDARD_ERRORS, implied_by
from perceptron.pipeline.division import job_scale
from perceptron.pipeline.fingerprints import FileDigests, code_digest, hashed_name
from perceptron.pipeline.plan import Folders, InputFile, Plan, Trial
from perceptron.pipeline.run import Run
from perceptron.pipeline.sections import sections_of
from perceptron.pipeline.settings import Settings

if TYPE_CHECKING:
    from perceptron.learning.learner import AnyLearner

_UNNAMED = Folders(split="", data="", schema="", train="", model="", dev=None, test=None)


class Role(NamedTuple):
    """How a run differs from the plain one that its settings describe."""

    held_out_shards: Sequence[int] = ()  # which are scored in place of DEV
    trial: Trial | None = None
    follows_c_path: bool = False
    most_rounds: int | None = None
    trial_folders: Sequence[str] = ()


PLAIN = Role()


def plan_run(settings: Settings, digests: FileDigests, role: Role = PLAIN) -> Run:
    """Reads the inputs, and writes nothing."""
    shard_count, held_out, share = settings.shard_count, _checked_held_out(settings, role.held_out_shards), None
    if percent := settings.dev_percent:
        # They are further shards, so that SHARD still counts those that train.
        share = Share(percent=percent, shard_count=min(ceil(shard_count * percent / (100 - percent)), shard_count))
        held_out = list(range(shard_count + 1, shard_count + share.shard_count + 1))
        shard_count += share.shard_count
    prior_path = PRIOR.value_in(settings.options)
    files = CommandFiles(
        settings.input,
        settings.dev,
        settings.test,
        template=settings.description.template,
        lexicon=settings.description.lexicon,
        starting_models=[settings.init, prior_path],
        encoding=settings.encoding,
        overrides=settings.overrides,
    )
    train = _usable("INPUT", settings.input, files.input)
    dev = _usable("DEV", settings.dev, files.dev)
    test = _usable("TEST", settings.test, files.test)
    if settings.output == "-":
        raise UserError("OUTPUT must name a file")
    files.check_model_output(settings.output)

    init = open_start(settings.init, prior_path)
    options = implied_by(settings.description.formula) | settings.options
    learner = new_learner(settings.type, options, settings.seed, settings.mix or MIX.default, init)
    _check_used(settings, learner)
    spec = training_spec(train, settings.description, learner.needs, init.input if init else None)
    learner.check(spec, init)
    reader = reader_for(spec)
    if share and not isinstance(reader, TextReader):
        raise UserError(f"DEV={percent}%: an array is not split row by row; give DEV a file, or use FOLDS")
    round_limit, patience = learner.round_limit(settings.rounds or ITER.default), settings.patience
    round_limit = min(round_limit, settings.rounds or round_limit)
    if role.follows_c_path:
        learner = learner_for(replace(learner.settings, follows_c_path=True))
        round_limit = len(c_path.VALUES) * learner.rounds_a_value
        patience = c_path.STEPS_OF_PATIENCE * learner.rounds_a_value

    def described(sources: list[Source]) -> list[InputFile]:
        dialects = [reader.dialect(source, need_labels=True) for source in sources]  # before the slow hashing
        return [
            replace(digests.describe(source.path, dialect), partition=source.partition)
            for source, dialect in zip(sources, dialects, strict=True)
        ]

    training_count = shard_count - len(held_out)
    input_files, test_files = described(train), described(test)
    plan = Plan(
        input_files=input_files,
        dev_files=described(dev),
        test_files=[] if role.trial else test_files,
        init_file=digests.describe(settings.init) if settings.init else None,
        prior_file=digests.describe(prior_path) if prior_path else None,
        encoding=settings.encoding,
        overrides=settings.overrides,
        input=spec,
        needs_survey=spec.needs_survey,
        sections=sections_of(reader, input_files, settings.encoding, settings.shard_count, job_scale()),
        shard_count=shard_count,
        held_out_shards=held_out,
        share=share,
        learner=learner.settings,
        min_count=settings.min_count,
        round_limit=min(round_limit, role.most_rounds or round_limit),
        has_chosen_limit=bool(role.most_rounds and role.most_rounds < round_limit),
        patience=patience,
        step_count=learner.job_count(training_count) if isinstance(learner, RoundLearner) else 0,
        rank_count=_rank_count(settings.ranks, learner, training_count),
        job_scale=job_scale(),
        keeps_all=settings.keeps_all,
        folders=_UNNAMED,
        output="" if role.trial else os.path.abspath(settings.output),
        privacy_mask=files.privacy_mask(settings.work, settings.output),
        trial=role.trial,
        trial_folders=list(role.trial_folders),
        variables=settings.variables,
    )
    plan = replace(plan, folders=_folders(plan, learner))
    return Run(os.path.join(settings.work, _run_name(plan)), plan)


def _checked_held_out(settings: Settings, shards: Iterable[int]) -> list[int]:
    held_out = sorted(set(shards))
    if not all(1 <= shard <= settings.shard_count for shard in held_out):
        raise UserError(f"cannot hold out shards {held_out}; they are numbered from 1 to {settings.shard_count}")
    if len(held_out) == settings.shard_count:
        raise UserError("cannot hold out every shard; none would be left to train on")
    if held_out and settings.dev:
        raise UserError("held-out shards are scored in place of DEV; leave DEV unset")
    return held_out


def _check_used(settings: Settings, learner: AnyLearner) -> None:
    """Refuses the variables that this learner has no use for."""
    learner.check_variables(settings.rounds, settings.mix)
    name = learner.settings.type
    if settings.patience and learner.has_one_round:
        raise UserError(f"PATIENCE does not apply to TYPE={name}, which has just one round; leave it out")
    if settings.patience and learner.option(STANDARD_ERRORS):
        raise UserError("--standard-errors are those of the minimum, and PATIENCE stops short of it; give only one")
    if (settings.ranks > 1 or settings.mpiexec) and not isinstance(learner, Solver):
        variable = "RANKS" if settings.ranks > 1 else "MPIEXEC"
        raise UserError(f"{variable} does not apply to TYPE={name}, whose jobs are spread by RUN or gxpc make")


def _usable(variable: str, pattern: str | None, sources: list[Source]) -> list[Source]:
    if pattern is None:
        return []
    for source in sources:
        if source.is_stream:
            raise UserError(f"{variable}={source.path}: make needs a file that it can read again, not a pipe")
    sources = [source for source in sources if not source.is_empty()]
    if not sources:
        raise UserError(f"{variable}={pattern}: is empty")
    return sources


def _rank_count(ranks: int, learner: AnyLearner, shard_count: int) -> int:
    if not isinstance(learner, Solver):
        return 0
    if ranks > shard_count:
        raise UserError(f"RANKS={ranks}: each rank needs a shard, so raise SHARD to at least that")
    return ranks


def _folders(plan: Plan, learner: AnyLearner) -> Folders:
    """Each name is a hash of the name before it, and of whatever else decides the folder's contents."""

    def contents(*files: InputFile | None) -> list[object]:
        return [file and (file.digest, file.dialect, file.partition) for file in files]

    settings = plan.learner
    # On a path of C, a round is a whole search, and so a limit on the iterations decides it.
    incidental_flags = () if settings.follows_c_path else learner.incidental_flags
    incidental = {flag.name: settings.options[flag.name] for flag in incidental_flags}
    deciding = {name: value for name, value in settings.options.items() if name not in incidental}

    input_contents = contents(*plan.input_files), plan.input.format, plan.encoding
    dealing = plan.shard_count, plan.share, settings.seed
    split = hashed_name("split", code_digest(), input_contents, dealing, plan.job_scale)
    features = replace(plan.input, schemes=None)  # those of INIT change no shard
    data = hashed_name("data", split, features, plan.held_out_shards if plan.needs_survey else None)
    schema = hashed_name(
        "schema", data, plan.held_out_shards, plan.min_count, contents(plan.init_file, plan.prior_file)
    )
    # The number of ranks decides the order of the sums.
    train = hashed_name("train", schema, replace(settings, options=deciding), plan.rank_count)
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
