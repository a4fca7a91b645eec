"""`train-mp` with --shard, --dev, --work or --mpi: all that make does, in memory and in one command."""

import argparse
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial, reduce
from operator import or_
from tempfile import NamedTemporaryFile

from perceptron.core.errors import UserError, counted, listing, warn
from perceptron.core.kernels.buffers import keep_freed_memory
from perceptron.core.options import PRIOR, SHARD, OptionValues
from perceptron.core.privacy import restrict_new_files
from perceptron.core.ranks import Ranks
from perceptron.core.records import replace
from perceptron.data.description import ENCODING, Description
from perceptron.data.io.command_files import CommandFiles
from perceptron.data.io.overrides import DIALECT, NO_OVERRIDES
from perceptron.data.io.sources import Source
from perceptron.evaluation.display import figure_line
from perceptron.executors.memory.model_file import DividedModel
from perceptron.executors.memory.training import Training, threads
from perceptron.learning.introduction import introduction
from perceptron.learning.learner import NOTHING_TO_LEARN
from perceptron.models.files import save_model
from perceptron.models.model import Model
from perceptron.run.checkpointing import checkpointed
from perceptron.run.naming import with_ranges_for_ranks
from perceptron.run.planning import check_runs_on_ranks, chosen_learner, plan_training
from perceptron.run.progress import data_warnings, round_line
from perceptron.run.settings import Settings, dev_percent
from perceptron.run.skew import is_too_skewed, with_records_spread
from perceptron.run.variables import DEV, INIT, INPUT, PATIENCE, VARIABLES, WORK
from perceptron.workspace.fingerprints import FileDigests
from perceptron.workspace.memory import MemoryWorkspace
from perceptron.workspace.placement import Placement
from perceptron.workspace.plan import Plan

_OWN_TO_A_RANK = INPUT.name, WORK.name, "output"
_NOT_RESUMED = "starting again: of the {rounds} in --work, none is whole on the ranks that own its ranges"
_SKEWED = (
    "the hosts' labels differ too much for the {type} learner, so the ranks exchange their records, in memory; "
    "with logistic, tron or lbfgs, no record leaves its host"
)


def train_in_shards(
    arguments: argparse.Namespace, options: OptionValues, init: Model | None, ranks: Ranks, command: str
) -> None:
    """Only the first rank has `init`."""
    keep_freed_memory()
    settings = _settings(arguments, options, ranks)
    learner = ranks.broadcast(ranks.is_first and chosen_learner(settings, init))
    if ranks.count > 1:
        check_runs_on_ranks(learner, "--mpi")
    with ExitStack() as stack:
        train, dev, privacy_mask = _files(settings, ranks, stack)
        digests = FileDigests(settings.work or None)
        plan, placement = plan_training(settings, learner, init, train, dev, digests, ranks, held_out_shards=[])
        plan = replace(plan, is_in_memory=True, rank_count=ranks.count, privacy_mask=privacy_mask, tool_command=command)
        parallel_map = stack.enter_context(threads(ranks.threads))

        def with_shards(plan: Plan, placement: Placement) -> MemoryWorkspace:
            space = MemoryWorkspace(with_ranges_for_ranks(plan, ranks), ranks, placement, init)
            Training(space, parallel_map).prepare_shards()
            return space

        space = with_shards(plan, placement)
        if is_too_skewed(space):
            if ranks.is_first:
                warn(_SKEWED.format(type=learner.settings.type))
            space.forget(lambda *_: True)
            space = with_shards(*with_records_spread(plan, placement))
        if settings.work:
            space = stack.enter_context(checkpointed(space, settings.work))
            digests.remember()
        _train(Training(space, parallel_map), settings.output, arguments.debug)


def _settings(arguments: argparse.Namespace, options: OptionValues, ranks: Ranks) -> Settings:
    values = {each.name: value for each in VARIABLES if (value := getattr(arguments, each.name, None)) is not None}
    shared = {name: name in values if name in _OWN_TO_A_RANK else value for name, value in (values | options).items()}
    of_first = ranks.broadcast(shared)
    if differing := [name for name in shared | of_first if shared.get(name) != of_first.get(name)]:
        raise UserError(
            f"--{differing[0].replace('_', '-')} is not as on rank 0; "
            "only the paths of --input, --work and --output may differ"
        )
    if percent := dev_percent(DEV.value_in(values)):
        del values[DEV.name]
    if PATIENCE.name in values and not arguments.dev:
        raise UserError("--patience needs --dev, the data whose score it watches")
    values.setdefault(SHARD.name, max(SHARD.default, ranks.count) if arguments.mpi else 1)
    work = os.path.abspath(os.path.expanduser(arguments.work)) if arguments.work else ""
    return Settings(
        given={}, values=values, output=arguments.output, work=work, dev_percent=percent, options=options, sweep={}
    )


def _files(settings: Settings, ranks: Ranks, stack: ExitStack) -> tuple[list[Source], list[Source], int]:
    """Returns this rank's sources to train on and to score, and the permissions that all outputs must lack."""
    description = Description.of(settings.values)
    files = CommandFiles(
        settings[INPUT],
        settings[DEV],
        template=description.template,
        lexicon=description.lexicon,
        starting_models=[settings[INIT], PRIOR.value_in(settings.options)],
        encoding=settings[ENCODING],
        overrides=settings[DIALECT] or NO_OVERRIDES,
        may_be_absent=ranks.count > 1,
    )
    if ranks.is_first:
        files.check_model_output(settings.output)
    privacy_mask = reduce(or_, ranks.allgather(files.privacy_mask(settings.output, *filter(None, [settings.work]))))
    restrict_new_files(privacy_mask)

    def usable(sources: list[Source]) -> list[Source]:
        if ranks.count > 1 and any(source.is_stream for source in sources):
            raise UserError("--mpi needs files, and not a pipe, since ranks could not tell whether they share that")
        readable = (stack.enter_context(_as_file(source)) if source.is_stream else source for source in sources)
        return [source for source in readable if not source.is_empty()]

    train, dev = usable(files.input), usable(files.dev) if ranks.is_first else []
    if ranks.is_first and settings[DEV] and not dev:
        raise UserError(f"--dev {settings[DEV]}: {'is empty' if files.dev else 'no such file or folder'}")
    _check_has_data(settings, bool(train), ranks)
    return train, dev, privacy_mask


@contextmanager
def _as_file(pipe: Source) -> Iterator[Source]:
    """The input is read more than once, so a pipe's is kept in a private file."""
    with NamedTemporaryFile(suffix=pipe.suffix) as copy:
        with open(0 if pipe.path == "-" else pipe.path, "rb", closefd=pipe.path != "-") as stream:
            shutil.copyfileobj(stream, copy)
        copy.flush()
        yield Source(copy.name, pipe.encoding, pipe.name, overrides=pipe.overrides)


def _check_has_data(settings: Settings, has_data: bool, ranks: Ranks) -> None:
    """A host may have no data. But it may also be that its disk is not mounted, so the user is told."""
    by_rank = ranks.allgather((os.uname().nodename, has_data))
    if not any(has for _, has in by_rank):
        where = "no rank finds any data there" if ranks.count > 1 else "is empty"
        raise UserError(f"{settings[INPUT]}: {where}; there is nothing to train on")
    without = [f"{host} (rank {rank})" for rank, (host, has) in enumerate(by_rank) if not has]
    if without and ranks.is_first:
        warn(f"--input has no data on {listing(without)}")


def _train(training: Training, output: str, is_verbose: bool) -> None:
    space, ranks, say = training.space, training.space.ranks, partial(print, file=sys.stderr, flush=True)
    training.prepare()
    if ranks.is_first and is_verbose:
        say(introduction(space.totals, space.key_count))
        space.on_round = lambda finished: say(round_line(space, finished))
    if space.learner.has_nothing_to_learn(space.totals):
        if ranks.is_first and space.init:
            warn(NOTHING_TO_LEARN)
            save_model(output, space.init)
        return
    if ranks.is_first:
        for warning in data_warnings(space):
            warn(warning)
        if trained := len(space.rounds()):
            saved = space.latest_saved(space.rounds().wanted)
            say(f"going on from round {saved}" if saved else _NOT_RESUMED.format(rounds=counted(trained, "round")))
    DividedModel(training.train(), ranks, training.parallel_map).write_on_first(output)
    if ranks.is_first:
        rounds = space.rounds()
        for warning in filter(None, [*(rounds.best.dev.warnings if rounds.best.dev else []), rounds.warning()]):
            warn(warning)
        if rounds.best.dev:
            chosen = f", from round {rounds.best.number}, the best on --dev" if rounds.dev_chooses else ""
            say(f"dev {figure_line(rounds.best.dev.figures)}{chosen}")
