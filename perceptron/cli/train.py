"""Trains a model on one file or shard. With --type, --help also lists that learner's flags."""

import sys

from perceptron.cli.arguments import ToolParser, sources_of
from perceptron.core.errors import warn
from perceptron.core.flags import given_values
from perceptron.core.options import ITER, MIN_COUNT, MIX, PRIOR, SEED
from perceptron.core.records import replace
from perceptron.data.description import FEATURE_OPTIONS, Description
from perceptron.data.formats.training_input import read_as_one_shard, training_spec
from perceptron.data.io.sources import Source
from perceptron.data.label_checks import nothing_to_train_on, unlabelled_warnings
from perceptron.data.matching import unmatched_setting
from perceptron.data.shard import Shard
from perceptron.data.specs import InputSpec
from perceptron.evaluation.display import figure_line
from perceptron.executors.threads import InMemory
from perceptron.learning.introduction import introduction
from perceptron.learning.learner import AnyLearner, State, flags_implied_by, new_learner
from perceptron.linear.model import LinearModel
from perceptron.models.files import open_model, open_start, save_model
from perceptron.models.model import Model
from perceptron.registry import TYPE, learner_class
from perceptron.workspace.schema import key_count

_EXAMPLE = "--input train.txt --template window.template --iter 10 --output chunker.mp"


def main(words: list[str]) -> None:
    # Which flags there are depends on the learner, so that is read first.
    parser = ToolParser("train-mp", __doc__, _EXAMPLE)
    parser.add_options([TYPE], defaults=False)
    parser.add_argument("--init", help="a model to continue from; it sets the type, templates and learner's flags")
    first, _ = parser.parse_known_args([word for word in words if word not in ("-h", "--help")])
    init = open_model(first.init) if first.init else None
    type_name = first.type or (init.type if init else TYPE.default)
    flags = learner_class(type_name).flags
    parser.add_input()
    parser.add_argument("--output", required=True, help="the model to write")
    parser.add_argument("--compressed", action="store_true", help="needless: compressed input is recognised")
    parser.add_argument(
        "--debug", action="store_true", help="print what was understood of the input, and a line for each round"
    )
    parser.add_options([SEED, MIN_COUNT, *FEATURE_OPTIONS])
    parser.add_options([ITER, MIX, *flags], defaults=False)
    arguments = parser.parse(words)

    sources = sources_of(arguments)
    arguments.files.check_model_output(arguments.output)
    options = flags_implied_by(arguments.formula) | given_values(arguments, flags)
    if prior_path := PRIOR.value_in(options):
        init = open_start(first.init, prior_path)
    learner = new_learner(type_name, options, arguments.seed, arguments.mix or MIX.default, init, arguments.iter)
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
        print(introduction(training.totals, key_count(training)), file=sys.stderr)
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
