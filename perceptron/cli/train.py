"""Trains a model on one file or shard. With --type, --help also lists that learner's flags."""

import sys

from perceptron.cli.arguments import Arguments, sources_of
from perceptron.core import store
from perceptron.core.errors import UserError, warn
from perceptron.core.files import check_output
from perceptron.core.options import ITER, MIN_COUNT, MIX, SEED
from perceptron.core.store import Bundle
from perceptron.data import formats
from perceptron.data.formats.detect import training_reader
from perceptron.evaluation.display import caveats, figures
from perceptron.learning.model_files import read_model, read_start
from perceptron.learning.training import new_learner, read_as_one_shard, train
from perceptron.registry import TYPE, learner_class

_EXAMPLE = "--input train.txt --template window.template --iter 10 --output chunker.mp"


def main(words: list[str]) -> None:
    # Which flags there are depends on the learner, so that is read first.
    parser = Arguments("train-mp", __doc__, _EXAMPLE)
    parser.add_options([TYPE], defaults=False)
    parser.add_argument("--init", help="a model to continue from; it sets the type, templates and learner's flags")
    first, _ = parser.parse_known_args([word for word in words if word not in ("-h", "--help")])
    init = read_model(first.init) if first.init else None
    kind = first.type or (init.meta["type"] if init else TYPE.default)
    declared = learner_class(kind).declared
    parser.add_input()
    parser.add_argument("--output", required=True, help="the model to write")
    parser.add_argument("--compressed", action="store_true", help="needless: compressed input is recognised")
    parser.add_argument("--debug", action="store_true", help="print a line for each round")
    parser.add_options([ITER, SEED, MIX, MIN_COUNT, *formats.DESCRIPTION])
    parser.add_options(declared, defaults=False)
    arguments = parser.parse_args(words)

    sources = sources_of(arguments)
    check_output(arguments.output, [source.path for source in sources] + [arguments.template or ""])
    options = {option.name: getattr(arguments, option.name) for option in declared}
    if options.get("prior"):
        init = read_start(arguments.init, options["prior"])
    learner = new_learner(kind, options, arguments.seed, arguments.mix, init)
    reader = training_reader(sources, vars(arguments), learner.needs, init.meta["input"] if init else None)
    learner.check(reader, init)
    reader, shard = read_as_one_shard(reader, sources)
    for note in caveats(shard.meta, sources[0].name):
        warn(note)
    if not shard.meta["examples"]:
        if not init:
            raise UserError(f"{sources[0].name}: has no labelled examples; there is nothing to train on")
        warn(f"{sources[0].name} has no examples, so the model stays as it was")

    def report(number: int, state: Bundle) -> None:
        if arguments.debug:
            print(f"round {state.meta['round']}  {figures(learner.summary(state.meta))}", file=sys.stderr)

    model = train(learner, reader, [shard], arguments.iter, arguments.min_count, init, report)
    store.save(arguments.output, model, durable=True)
