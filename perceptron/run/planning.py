"""From settings to a plan: every check that can be made before starting."""

import os
from collections.abc import Iterable
from math import ceil

from perceptron.core.errors import UserError
from perceptron.core.options import ITER, MIN_COUNT, MIX, PRIOR, SEED, SHARD
from perceptron.core.ranks import FIRST, Ranks
from perceptron.core.records import replace
from perceptron.data.description import ENCODING, Description
from perceptron.data.formats.reader import TextReader
from perceptron.data.formats.readers import reader_for
from perceptron.data.formats.training_input import check_further_files, training_spec
from perceptron.data.io.command_files import CommandFiles
from perceptron.data.io.overrides import DIALECT, NO_OVERRIDES
from perceptron.data.io.shares import Share
from perceptron.data.io.sources import Source
from perceptron.data.specs import InputSpec
from perceptron.graph.job_counts import job_scale
from perceptron.graph.jobs import SCORE_DEV
from perceptron.graph.rules import PLAIN_FOLDERS
from perceptron.learning.learner import AnyLearner, Solver, WholeDataLearner, flags_implied_by, new_learner
from perceptron.models.files import open_start
from perceptron.models.model import Model
from perceptron.registry import TYPE
from perceptron.run.input_files import divided_input, seen_files
from perceptron.run.naming import named_run
from perceptron.run.settings import Settings
from perceptron.run.variables import DEV, INIT, INPUT, KEEP, MPIEXEC, PATIENCE, TEST, without_incidental
from perceptron.workspace.fingerprints import FileDigests
from perceptron.workspace.placement import Placement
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
    description, overrides = Description.of(settings.values), settings[DIALECT] or NO_OVERRIDES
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
    learner = chosen_learner(settings, init)
    held_out = list(held_out_shards)
    _check_ranks(settings, learner, settings[SHARD] - len(held_out))
    plan, _ = plan_training(settings, learner, init, train, dev, digests, Ranks(), held_out)
    test_files = _held_out_files(test, plan.input, digests)
    plan = replace(
        plan,
        test_files=[] if trial else test_files,
        round_limit=min(plan.round_limit, most_rounds or plan.round_limit),
        has_chosen_limit=bool(most_rounds and most_rounds < plan.round_limit),
        is_in_memory=settings.is_in_memory,
        rank_count=settings.rank_count,
        keeps_all=settings[KEEP] == "all",
        output="" if trial else os.path.abspath(settings.output),
        privacy_mask=files.privacy_mask(settings.work, settings.output),
        trial=trial,
        trial_folders=list(trial_folders),
        variables=without_incidental(settings.given),
    )
    return named_run(plan, settings.work, Ranks())


def chosen_learner(settings: Settings, init: Model | None) -> AnyLearner:
    options = flags_implied_by(Description.of(settings.values).formula) | settings.options
    learner = new_learner(settings[TYPE], options, settings[SEED], settings[MIX], init, settings.if_given(ITER))
    learner.check_variables(settings.if_given(ITER), settings.if_given(MIX), settings[PATIENCE])
    return learner


def plan_training(
    settings: Settings,
    learner: AnyLearner,
    init: Model | None,
    train: list[Source],
    dev: list[Source],
    digests: FileDigests,
    ranks: Ranks,
    held_out_shards: list[int],
) -> tuple[Plan, Placement]:
    """All ranks call this together, each with the `train` that it sees. Only the first has `init` and `dev`."""
    inherited = ranks.broadcast(init and init.input)
    with_data = ranks.allgather(bool(train)).index(True)
    description = Description.of(settings.values)
    spec = training_spec(train, description, learner.needs, inherited) if ranks.number == with_data else None
    spec = ranks.broadcast(spec, source=with_data)
    if ranks.number != with_data and not inherited:
        check_further_files(spec, train)
    learner = learner.for_input(spec)
    learner.check(spec, init)
    reader, share = reader_for(spec), _share_for_dev(settings)
    if share and not isinstance(reader, TextReader):
        raise UserError(f"DEV={share.percent}%: an array is not split row by row; give DEV a file, or use FOLDS")

    seen, further_shards = seen_files(train, reader, digests, ranks), share.shard_count if share else 0
    divided = divided_input(seen, reader, settings[ENCODING], settings[SHARD], further_shards, ranks)
    if share and (len(divided.groups) > 1 or FIRST not in divided.readers[0]):
        raise UserError(f"--dev {share.percent}% would take records off their hosts; give a file that rank 0 can read")
    shard_count = sum(group.shard_count for group in divided.groups)
    held_out = list(range(shard_count - further_shards + 1, shard_count + 1)) or held_out_shards

    starting = [settings[INIT], PRIOR.value_in(settings.options)] if ranks.is_first else []
    of_first = _held_out_files(dev, spec, digests), [path and digests.describe(path) for path in starting]
    dev_files, (init_file, prior_file) = ranks.broadcast(of_first)
    plan = Plan(
        folders=replace(PLAIN_FOLDERS, dev=SCORE_DEV.file if dev_files or held_out else None),  # unless it has a WORK
        input_files=divided.files,
        dev_files=dev_files,
        init_file=init_file or None,
        prior_file=prior_file or None,
        encoding=settings[ENCODING],
        overrides=settings[DIALECT] or NO_OVERRIDES,
        input=spec,
        needs_survey=spec.needs_survey,
        groups=divided.groups,
        sections=divided.sections,
        section_count=len(divided.sections),
        shard_count=shard_count,
        held_out_shards=held_out,
        share=share,
        learner=learner.settings,
        min_count=settings[MIN_COUNT],
        round_limit=learner.most_rounds(settings.if_given(ITER)),
        patience=settings[PATIENCE],
        step_count=learner.job_count(shard_count - len(held_out)),
        job_scale=job_scale(),
    )
    return plan, Placement.of(plan, ranks.count, divided.readers)


def _share_for_dev(settings: Settings) -> Share | None:
    """It goes to further shards, so that SHARD still counts those that train."""
    percent, shard_count = settings.dev_percent, settings[SHARD]
    if not percent:
        return None
    return Share(percent=percent, shard_count=min(ceil(shard_count * percent / (100 - percent)), shard_count))


def _held_out_files(sources: list[Source], spec: InputSpec, digests: FileDigests) -> list[InputFile]:
    return [seen.file for seen in seen_files(sources, reader_for(spec), digests, Ranks())]


def _check_ranks(settings: Settings, learner: AnyLearner, shard_count: int) -> None:
    if settings.rank_count > 1 or settings[MPIEXEC]:
        check_runs_on_ranks(learner, "RANKS" if settings.rank_count > 1 else "MPIEXEC")
    if settings[MPIEXEC] and not (isinstance(learner, Solver) or settings.is_in_memory):
        raise UserError(f"MPIEXEC starts ranks, and TYPE={settings[TYPE]} has none unless RANKS is given")
    if settings.rank_count > shard_count:
        raise UserError(f"RANKS={settings.rank_count}: each rank needs a shard, so raise SHARD to at least that")


def check_runs_on_ranks(learner: AnyLearner, setting: str) -> None:
    if isinstance(learner, WholeDataLearner):
        raise UserError(
            f"{setting} does not apply to TYPE={learner.settings.type}, each of whose jobs needs all the data; "
            "RUN or gxpc make spreads them"
        )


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
