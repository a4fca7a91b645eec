"""Trains a model on a file, in one shard or in several. With --type, --help also lists that learner's flags."""

import argparse
import shlex
import sys
from typing import Any

from perceptron.cli.arguments import ToolParser, guard_files, sources_of
from perceptron.cli.launched_ranks import launched_ranks, refuse_if_launched
from perceptron.core.errors import warn
from perceptron.core.flags import given_values
from perceptron.core.options import ITER, MIN_COUNT, MIX, PRIOR, SEED, Option, OptionValues, optional, whole
from perceptron.core.ranks import Ranks
from perceptron.core.records import replace
from perceptron.data.description import FEATURE_OPTIONS, Description
from perceptron.data.formats.training_input import read_as_one_shard, training_spec
from perceptron.data.io.sources import Source
from perceptron.data.label_checks import nothing_to_train_on, unlabelled_warnings
from perceptron.data.matching import unmatched_setting
from perceptron.data.shard import Shard
from perceptron.data.specs import InputSpec
from perceptron.evaluation.display import figure_line
from perceptron.executors.memory.prepared import InMemory
from perceptron.learning.introduction import introduction
from perceptron.learning.learner import AnyLearner, State, flags_implied_by, new_learner
from perceptron.linear.model import LinearModel
from perceptron.models.files import open_model, open_start, save_model
from perceptron.models.model import Model
from perceptron.registry import TYPE, learner_class

_EXAMPLE = "--input train.txt --template window.template --iter 10 --output chunker.mp"
_MPI = "--mpi"
# With any of these, it does all that make does, in memory.
_AS_IN_MAKE: list[Option[Any]] = [
    optional("shard", whole(1, 9999), "split the input into so many shards, and mix them on all the cores"),
    optional("dev", str, "a file, or a share of the input such as 10%: the best round on it is kept"),
    optional("patience", whole(1), "stop after this many rounds without a better score on --dev"),
    optional("work", str, "a folder to save the rounds in, so that the same command can resume"),
]


def main(words: list[str]) -> None:
    wants_help = bool({"-h", "--help"} & set(words))
    if _MPI in words and not wants_help:
        with launched_ranks() as ranks:
            _train(words, ranks)
        return
    if not wants_help:
        refuse_if_launched()
    _train(words, Ranks())


def _train(words: list[str], ranks: Ranks) -> None:
    # Which flags there are depends on the learner, so that is read first.
    parser = ToolParser("train-mp", __doc__, _EXAMPLE)
    parser.add_options([TYPE], defaults=False)
    parser.add_argument("--init", help="a model to continue from; it sets the type, templates and learner's flags")
    first, _ = parser.parse_known_args([word for word in words if word not in ("-h", "--help")])
    init = open_model(first.init) if first.init and ranks.is_first else None
    type_name = ranks.broadcast(first.type or (init.type if init else TYPE.default))
    flags = learner_class(type_name).flags
    parser.add_input()
    parser.add_argument("--output", required=True, help="the model to write")
    parser.add_argument("--compressed", action="store_true", help="needless: compressed input is recognised")
    parser.add_argument(
        "--debug", action="store_true", help="print what was understood of the input, and a line for each round"
    )
    parser.add_options([SEED, MIN_COUNT, *FEATURE_OPTIONS])
    parser.add_options([ITER, MIX, *_AS_IN_MAKE], defaults=False)
    parser.add_argument(_MPI, action="store_true", help="under mpiexec: each rank trains on the files that it sees")
    parser.add_options(flags, defaults=False)
    arguments = parser.parse_flags(words)
    arguments.type, options = type_name, given_values(arguments, flags)
    if ranks.is_first and (prior_path := PRIOR.value_in(options)):
        init = open_start(first.init, prior_path)
    if arguments.mpi or given_values(arguments, _AS_IN_MAKE):
        from perceptron.cli.train_in_shards import train_in_shards

        train_in_shards(arguments, options, init, ranks, command=shlex.join(["train-mp", *words]))
    else:
        guard_files(arguments)
        _train_on_one_shard(arguments, options, init)


def _train_on_one_shard(arguments: argparse.Namespace, given: OptionValues, init: Model | None) -> None:
    sources = sources_of(arguments)
    arguments.files.check_model_output(arguments.output)
    options = flags_implied_by(arguments.formula) | given
    learner = new_learner(arguments.type, options, arguments.seed, arguments.mix or MIX.default, init, arguments.iter)
    learner.check_variables(arguments.iter, arguments.mix)
    spec = _spec_of(sources, Description.of(vars(arguments)), learner, init)
    learner = learner.for_input(spec)
    learner.check(spec, init)
    spec, shard = _read(sources, spec, learner, init)

    def report(state: State) -> None:
        if arguments.debug:
            print(f"round {state.round}  {figure_line(learner.summary(state))}", file=sys.stderr)

    training = InMemory(learner, spec, [shard], arguments.iter, arguments.min_count, init, on_round=report)
    if arguments.debug:
        training.prepare()
        print(introduction(training.totals, training.key_count), file=sys.stderr)
    model = training.train()
    if warning := training.rounds().warning():
        warn(warning)
    save_model(arguments.output, model)


def _spec_of(sources: list[Source], description: Description, learner: AnyLearner, init: Model | None) -> InputSpec:
    # A split into more shards than records leaves some empty, and a Makefile trains on those like the rest. An empty
    # file cannot show its format, so the other shards show it.
    shows_format = sources
    if not init and sources[0].is_empty():
        shows_format = _other_shards_to_mix_with(sources, learner) or sources
    return training_spec(shows_format, description, learner.needs, init.input if init else None)


def _read(sources: list[Source], spec: InputSpec, learner: AnyLearner, init: Model | None) -> tuple[InputSpec, Shard]:
    name = sources[0].name
    spec, shard = read_as_one_shard(spec, sources)
    for warning in unlabelled_warnings(shard.unlabelled, spec, name):
        warn(warning)
    if not shard.example_count:
        if init:
            warn(f"{name} has no examples, so the model stays as it was")
        elif _other_shards_to_mix_with(sources, learner):
            warn(f"{name} is an empty shard, so its model has learned nothing; merge-mp gives it no weight")
        else:
            raise nothing_to_train_on(spec, name)
    fault = unmatched_setting(spec, shard.matched or []) if shard.example_count and not init else None
    if fault and _other_shards_to_mix_with(sources, learner):  # in which it may well match
        warn(f"in the shard {name}, {fault}")
        shard = replace(shard, matched=None)
    return spec, shard


def _other_shards_to_mix_with(sources: list[Source], learner: AnyLearner) -> list[Source]:
    """If the input is one shard of a split, and its model can be mixed: the first other shard that is not empty."""
    from perceptron.cli.split import other_shards

    if len(sources) > 1 or not issubclass(learner.model_type, LinearModel):
        return []
    return next(([other] for other in other_shards(sources[0]) if not other.is_empty()), [])
