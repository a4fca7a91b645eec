"""From settings to a plan: every check that can be made before starting, and the names of the run's folders."""

import os
from collections.abc import Iterable
from math import ceil

from perceptron.core.errors import UserError
from perceptron.core.options import ITER, MIN_COUNT, MIX, PRIOR, SEED, SHARD
from perceptron.core.records import replace
from perceptron.data.description import ENCODING, Description
from perceptron.data.formats.reader import TextReader
from perceptron.data.formats.readers import reader_for
from perceptron.data.formats.training_input import training_spec
from perceptron.data.io.command_files import CommandFiles
from perceptron.data.io.overrides import DIALECT, NO_OVERRIDES
from perceptron.data.io.shares import Share
from perceptron.data.io.sources import Source
from perceptron.graph.job_counts import job_scale
from perceptron.graph.rules import PLAIN_FOLDERS, Folders
from perceptron.learning.learner import AnyLearner, Solver, flags_implied_by, new_learner
from perceptron.models.files import open_start
from perceptron.registry import TYPE
from perceptron.run.sections import sections_of
from perceptron.run.settings import Settings
from perceptron.run.variables import DEV, INIT, INPUT, KEEP, MPIEXEC, PATIENCE, RANKS, TEST, without_incidental
from perceptron.workspace.fingerprints import FileDigests, code_digest, hashed_name
from perceptron.workspace.plan import InputFile, Plan, Trial
from perceptron.workspace.run import Run


def plan_run(
    settings: Settings,
    digests: FileDigests,
    held_out_shards: Iterable[int] = (),
    trial: Trial | None = None,
    most_rounds: int | None = None,
    trial_folders: Iterable[str] = (),
) -> Run:
    """Reads the inputs, and writes nothing. The arguments after `digests` are for the runs of a study."""
    shard_count, held_out, share = settings[SHARD], list(held_out_shards), None
    description, overrides = Description.of(settings.values), settings[DIALECT] or NO_OVERRIDES
    if percent := settings.dev_percent:
        # They are further shards, so that SHARD still counts those that train.
        share = Share(percent=percent, shard_count=min(ceil(shard_count * percent / (100 - percent)), shard_count))
        held_out = list(range(shard_count + 1, shard_count + share.shard_count + 1))
        shard_count += share.shard_count
    prior_path = PRIOR.value_in(settings.options)
    files = CommandFiles(
        settings[INPUT],
        settings[DEV],
        settings[TEST],
        template=description.template,
        lexicon=description.lexicon,
        starting_models=[settings[INIT], prior_path],
        encoding=settings[ENCODING],
        overrides=overrides,
    )
    train = _usable("INPUT", settings[INPUT], files.input)
    dev = _usable("DEV", settings[DEV], files.dev)
    test = _usable("TEST", settings[TEST], files.test)
    if settings.output == "-":
        raise UserError("OUTPUT must name a file")
    files.check_model_output(settings.output)

    init = open_start(settings[INIT], prior_path)
    options = flags_implied_by(description.formula) | settings.options
    learner = new_learner(settings[TYPE], options, settings[SEED], settings[MIX], init, settings.if_given(ITER))
    learner.check_variables(settings.if_given(ITER), settings.if_given(MIX), settings[PATIENCE])
    training_count = shard_count - len(held_out)
    _check_ranks(settings, learner, training_count)
    spec = training_spec(train, description, learner.needs, init.input if init else None)
    learner = learner.for_input(spec)
    learner.check(spec, init)
    reader = reader_for(spec)
    if share and not isinstance(reader, TextReader):
        raise UserError(f"DEV={percent}%: an array is not split row by row; give DEV a file, or use FOLDS")
    round_limit = learner.most_rounds(settings.if_given(ITER))

    def described(sources: list[Source]) -> list[InputFile]:
        dialects = [reader.dialect(source, need_labels=True) for source in sources]  # before the slow hashing
        return [
            replace(digests.describe(source.path, dialect), partition=source.partition)
            for source, dialect in zip(sources, dialects, strict=True)
        ]

    input_files, test_files = described(train), described(test)
    sections = sections_of(reader, input_files, settings[ENCODING], settings[SHARD], job_scale())
    plan = Plan(
        folders=PLAIN_FOLDERS,  # until the plan can name them
        input_files=input_files,
        dev_files=described(dev),
        test_files=[] if trial else test_files,
        init_file=digests.describe(init_path) if (init_path := settings[INIT]) else None,
        prior_file=digests.describe(prior_path) if prior_path else None,
        encoding=settings[ENCODING],
        overrides=overrides,
        input=spec,
        needs_survey=spec.needs_survey,
        sections=sections,
        section_count=len(sections),
        shard_count=shard_count,
        held_out_shards=held_out,
        share=share,
        learner=learner.settings,
        min_count=settings[MIN_COUNT],
        round_limit=min(round_limit, most_rounds or round_limit),
        has_chosen_limit=bool(most_rounds and most_rounds < round_limit),
        patience=settings[PATIENCE],
        step_count=learner.job_count(training_count),
        rank_count=settings[RANKS],
        job_scale=job_scale(),
        keeps_all=settings[KEEP] == "all",
        output="" if trial else os.path.abspath(settings.output),
        privacy_mask=files.privacy_mask(settings.work, settings.output),
        trial=trial,
        trial_folders=list(trial_folders),
        variables=without_incidental(settings.given),
    )
    plan = replace(plan, folders=_folders(plan, learner))
    return Run(os.path.join(settings.work, _run_name(plan)), plan)


def _check_ranks(settings: Settings, learner: AnyLearner, shard_count: int) -> None:
    if (settings[RANKS] > 1 or settings[MPIEXEC]) and not isinstance(learner, Solver):
        variable = "RANKS" if settings[RANKS] > 1 else "MPIEXEC"
        raise UserError(
            f"{variable} does not apply to TYPE={settings[TYPE]}, whose jobs are spread by RUN or gxpc make"
        )
    if settings[RANKS] > shard_count:
        raise UserError(f"RANKS={settings[RANKS]}: each rank needs a shard, so raise SHARD to at least that")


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


def _folders(plan: Plan, learner: AnyLearner) -> Folders:
    """Each name is a hash of the name before it, and of whatever else decides the folder's contents."""

    def contents(*files: InputFile | None) -> list[object]:
        return [file and (file.digest, file.dialect, file.partition) for file in files]

    settings = plan.learner
    incidental = {flag.name: settings.options[flag.name] for flag in learner.incidental_flags}
    deciding = {name: value for name, value in settings.options.items() if name not in incidental}

    input_contents = contents(*plan.input_files), plan.input.format, plan.encoding
    assignment = plan.shard_count, plan.share, plan.learner.seed
    split = hashed_name("split", code_digest(), input_contents, assignment, plan.job_scale)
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
