"""From settings to a plan: every check that can be made before starting, and the names of the run's folders."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from perceptron.core.errors import UserError
from perceptron.core.files import check_output
from perceptron.core.options import PRIOR
from perceptron.core.records import replace
from perceptron.data.formats import reader_for
from perceptron.data.formats.finding import find_sources
from perceptron.data.formats.sources import Source
from perceptron.data.formats.training_input import training_spec
from perceptron.learning.learner import RoundLearner, Solver, new_learner
from perceptron.learning.model_files import open_start
from perceptron.pipeline.division import job_scale
from perceptron.pipeline.fingerprints import FileDigests, code_digest, hashed_name
from perceptron.pipeline.plan import Folders, InputFile, Plan
from perceptron.pipeline.run import Run
from perceptron.pipeline.sections import sections_of
from perceptron.pipeline.settings import Settings

if TYPE_CHECKING:
    from perceptron.learning.learner import AnyLearner

_UNNAMED = Folders(split="", data="", schema="", train="", model="", dev=None, test=None)


def plan_run(settings: Settings, digests: FileDigests, held_out_shards: Iterable[int] = ()) -> Run:
    """Reads the inputs, and writes nothing. Shards that are held out are scored in place of DEV."""
    held_out = _checked_held_out(settings, held_out_shards)
    train = _sources("INPUT", settings.input, settings)
    dev = _sources("DEV", settings.dev, settings)
    test = _sources("TEST", settings.test, settings)
    if settings.output == "-":
        raise UserError("OUTPUT must name a file")
    check_output(
        settings.output, [source.path for source in train + dev + test] + [settings.description.template or ""]
    )

    prior_path = PRIOR.value_in(settings.options)
    init = open_start(settings.init, prior_path)
    learner = new_learner(settings.type, settings.options, settings.seed, settings.mix, init)
    spec = training_spec(train, settings.description, learner.needs, init.input if init else None)
    learner.check(spec, init)
    reader = reader_for(spec)

    def described(sources: list[Source]) -> list[InputFile]:
        dialects = [reader.dialect(source, need_labels=True) for source in sources]  # before the slow hashing
        return [
            replace(digests.describe(source.path, dialect), partition=source.partition)
            for source, dialect in zip(sources, dialects, strict=True)
        ]

    training_count = settings.shard_count - len(held_out)
    input_files = described(train)
    plan = Plan(
        input_files=input_files,
        dev_files=described(dev),
        test_files=described(test),
        init_file=digests.describe(settings.init) if settings.init else None,
        prior_file=digests.describe(prior_path) if prior_path else None,
        encoding=settings.encoding,
        overrides=settings.overrides,
        input=spec,
        needs_survey=spec.needs_survey,
        sections=sections_of(reader, input_files, settings.encoding, settings.shard_count, job_scale()),
        shard_count=settings.shard_count,
        held_out_shards=held_out,
        learner=learner.settings,
        min_count=settings.min_count,
        round_limit=learner.round_limit(settings.rounds),
        patience=settings.patience,
        step_count=learner.job_count(training_count) if isinstance(learner, RoundLearner) else 0,
        rank_count=_rank_count(settings.ranks, learner, training_count),
        job_scale=job_scale(),
        keeps_all=settings.keeps_all,
        folders=_UNNAMED,
        output=os.path.abspath(settings.output),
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


def _sources(variable: str, pattern: str | None, settings: Settings) -> list[Source]:
    if pattern is None:
        return []
    sources = find_sources(pattern, settings.encoding, settings.overrides)
    for source in sources:
        if source.is_stream:
            raise UserError(f"{variable}={source.path}: make needs a file that it can read again, not a pipe")
    sources = [source for source in sources if not source.is_empty()]
    if not sources:
        raise UserError(f"{variable}={pattern}: is empty")
    return sources


def _rank_count(ranks: int, learner: AnyLearner, shard_count: int) -> int:
    if not isinstance(learner, Solver):
        if ranks > 1:
            name = learner.settings.type
            raise UserError(f"RANKS does not apply to TYPE={name}, whose jobs are spread by RUN or gxpc make")
        return 0
    if ranks > shard_count:
        raise UserError(f"RANKS={ranks}: each rank needs a shard, so raise SHARD to at least that")
    return ranks


def _folders(plan: Plan, learner: AnyLearner) -> Folders:
    """Each name is a hash of the name before it, and of whatever else decides the folder's contents."""

    def contents(*files: InputFile | None) -> list[object]:
        return [file and (file.digest, file.dialect, file.partition) for file in files]

    settings = plan.learner
    incidental = {flag.name: settings.options[flag.name] for flag in learner.incidental_flags}
    deciding = {name: value for name, value in settings.options.items() if name not in incidental}

    input_contents = contents(*plan.input_files), plan.input.format, plan.encoding
    split = hashed_name("split", code_digest(), input_contents, plan.shard_count, settings.seed, plan.job_scale)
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
    return hashed_name("run", plan.folders, plan.learner, versions, plan.round_limit, plan.patience, plan.output)
