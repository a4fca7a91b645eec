"""The fuzz targets, one for each parser. Each takes any bytes, and works in the current folder.

A target returns whether the product accepted the input, and raises if the product broke the rules of contract.py.
Its first bytes choose what to do with the rest. Kept findings depend on those choices, so keep their order.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import perceptron
from perceptron.core.errors import UserError
from perceptron.models.files import open_model
from tests.fuzz import samples
from tests.fuzz.choices import Choices
from tests.fuzz.contract import dump, evaluate, merge, predict, predict_scores, put, run, split, train
from tests.fuzz.model_edits import edited
from tests.fuzz.model_file import sealed, split_header
from tests.fuzz.netcdf_files import write_netcdf
from tests.fuzz.samples import released_input, released_model


class Target(NamedTuple):
    run: Callable[[bytes], bool]
    seeds: Callable[[], list[bytes]]
    # Whether every byte is a choice, so that random bytes serve as well as a mutated seed.
    all_choices: bool = False


def training(*flags):
    return lambda path: train(path, *flags)


def predicting(model, *flags):
    """The three ways in which a released model reads a file."""
    uses = predict, predict_scores, evaluate
    return [lambda path, use=use: use(released_model(model), path, *flags) for use in uses]


def target_of(uses, contents):
    """The first byte picks one of `uses`, which gets the other bytes."""

    def run_one(data):
        choices = Choices(data)
        return choices.among(uses)(choices.rest())

    return Target(run_one, lambda: [bytes([use]) + content for use in range(len(uses)) for content in contents()])


def file_target(name, contents, uses):
    """The same, but the use gets a file with this name."""
    return target_of([lambda content, use=use: use(put(name, content)) for use in uses], lambda: contents)


def argument(content):
    """As Python would get these bytes from a command line, which cannot hold a NUL."""
    return os.fsdecode(content.replace(b"\0", b""))


FOREST = "--type", "forest", "--trees", 2
DENSE = "--type", "kmeans+fuzzy+pca", "--k", 2
REGRESSION = "--type", "regression", "--loss", "poisson", "--l1", 1
ROW_LEARNERS = [
    ("--type", "mp"),
    ("--type", "logistic"),
    ("--type", "tron", "--max-iter", 3),
    REGRESSION,
    FOREST,
    DENSE,
]
ROW_USES = [*(training(*flags) for flags in ROW_LEARNERS), split]
ARRAY_USES = [training(*DENSE), *predicting("kmeans.npy")]
CONLL_USES = [
    training("--format", "conll"),
    training("--format", "conll", "--bio"),
    *predicting("mp.conll"),
    partial(evaluate, None),
    split,
    training("--columns", "_,word,label"),
    training("--format", "conll", "--type", "crf"),
    training("--format", "conll", "--type", "lbfgs", "--max-iter", 3),
    *predicting("crf.conll"),
    lambda path: predict(released_model("mp.conll"), path, "--nbest", 3),
    lambda path: predict(released_model("mp.conll"), path, "--confidence"),
    lambda path: evaluate(released_model("crf.conll"), path, "--errors", 3),
]
CONLLU_USES = [
    training(),
    training("--label", "feats"),
    *predicting("mp.conllu"),
    split,
    training("--columns", "form,upos", "--label", "feats"),
    training("--type", "parser"),
    training("--label", "upos,feats,lemma"),
    *predicting("parser.treebank"),
    *predicting("joint.treebank"),
]
JSONL_USES = [
    training(),
    training("--bio"),
    training("--columns", "words,pos,labels", "--label-names", "O,B-X"),
    lambda path: predict(released_model("mp.jsonl"), path, "--hold", "--explain", 2),
    *predicting("mp.jsonl"),
    split,
]
SPANS_USES = [
    training(),
    training("--format", "spans", "--type", "crf", "--dialect", "offsets=utf16"),
    lambda path: predict(released_model("mp.spans"), path, "--explain", 2),
    lambda path: predict(released_model("mp.spans"), path, "--hold"),
    lambda path: predict(released_model("mp.spans"), path, "--format", "text", "--spans"),
    lambda path: predict(released_model("mp.jsonl"), path, "--format", "text", "--spans"),
    lambda path: evaluate(released_model("mp.spans"), path, "--errors", 2),
    split,
]
CSV_USES = [
    *(training(*flags, "--formula", "late ~ .") for flags in ROW_LEARNERS[:-1]),
    training(*DENSE, "--formula", "~ ."),
    training("--formula", "late ~ origin*miles", "--weight", "month"),
    training("--formula", "miles > 500 ~ C(month) + origin", "--columns", "late,origin,miles,month"),
    *predicting("tron.csv"),
    *predicting("regression.csv"),
    training("--type", "regression", "--formula", "log(month) ~ text(origin, 2):late + cut(miles, 2) + log1p(miles)"),
    *predicting("forest.csv"),
    *predicting("pca.csv"),
    lambda path: split(path, "--formula", "late ~ ."),
    training("--formula", "late ~ .", "--dialect", "quote=none"),
    training("--formula", "late ~ .", "--dialect", "quote=backslash skip=1 row_names=yes"),
]


def detection(content, *flags, compress=bytes):
    """The name says nothing, so the format and the compression must be found from the contents."""
    return train(put("input", compress(content)), *flags)


DETECTION_USES = [
    detection,
    lambda content: detection(content, "--formula", "late ~ ."),
    lambda content: detection(content, "--encoding", "shift_jis"),
    lambda content: detection(content, "--encoding", "utf-16", compress=as_utf16),
    *(partial(detection, compress=compress) for compress in samples.COMPRESSORS),
]


def as_utf16(content):
    """Bytes that are not UTF-8 become lone surrogates, which are not UTF-16 either."""
    return content.decode(errors="surrogateescape").encode("utf-16", "surrogatepass")


def formula(flags, content):
    return train(released_input("csv"), *flags, f"--formula={argument(content)}")


def template(format, content):
    return train(released_input(format), "--template", put("template", content))


def option(use, flag):
    return lambda content: use(f"{flag}={argument(content)}")


def train_on_table(*flags):
    return train(released_input("csv"), "--formula", "late ~ origin + month", *flags)


OPTION_USES = [
    option(partial(train, released_input("libsvm"), "--type", "logistic"), "--class-weight"),
    option(partial(train, released_input("libsvm"), *FOREST), "--class-weight"),
    option(lambda flag: train(put("bare.csv", samples.CSV[-1]), "--formula", "late ~ .", flag), "--columns"),
    option(lambda flag: predict(released_model("tron.csv"), put("bare.csv", samples.CSV[-1]), flag), "--columns"),
    option(partial(merge, released_model("mp.libsvm"), released_model("mp.libsvm")), "--weights"),
    option(train_on_table, "--weight"),
    option(train_on_table, "--encoding"),
    option(train_on_table, "--bias"),
    option(partial(train_on_table, "--type", "logistic"), "--c"),
    option(train_on_table, "--dialect"),
    option(partial(train, released_input("conll")), "--columns"),
    option(partial(predict, released_model("mp.named"), released_input("conll")), "--columns"),
]


def netcdf(data):
    choices = Choices(data)
    return choices.among(ARRAY_USES)(write_netcdf("input.nc", choices))


MODELS = sorted(samples.RELEASED.glob("*/*.model"))


def opens(path):
    try:
        open_model(path, quietly=True)
    except UserError:
        return False
    return True


def load(path):
    with suppress(UserError):
        perceptron.load(path)


def use_model(original, content):
    """Gives `content` to everything that opens a model, with the input that `original` was trained on."""
    kind, format = original.stem.split(".")
    model, data = put("fuzzed.model", content), original.with_name(f"input.{format}")
    if not opens(model):
        return False  # every tool opens a model in the same way, so the time is better spent on the next
    predict_scores(model, data)
    accepted = predict(model, data)
    dump(model, "--summary")
    evaluate(model, data)
    dump(model)
    for part in kind.split("+")[1:]:
        predict_scores(model, data, "--part", part)
        dump(model, "--part", part)
    merge(model, original)
    merge(original, original, "--init", model)
    train(data, "--init", model)
    if kind in ("logistic", "tron", "regression"):
        train(data, "--init", model, "--remember", 1)
        train(data, "--type", "tron", "--prior", model, "--max-iter", 3)
        run("dump-mp", "--model", model, "--liblinear")
    load(model)
    return accepted


def edited_model(data):
    choices = Choices(data)
    original = choices.among(MODELS)
    content, edits = edited(original.read_bytes(), choices)
    try:
        return use_model(original, content)
    except Exception as error:
        error.add_note(f"{original.name} with these edits: {edits}")
        raise


def raw_model(data):
    """The header may get a right checksum, so that its damaged text is parsed too."""
    choices = Choices(data)
    original, reseal, content = choices.among(MODELS), choices.among([False, True]), choices.rest()
    if reseal:
        content = sealed(*split_header(content))
    return use_model(original, content) or dump("fuzzed.model")


def raw_model_seeds():
    return [bytes([number, reseal]) + path.read_bytes() for number, path in enumerate(MODELS) for reseal in (0, 1)]


TARGETS = {
    "conll": file_target("input.txt", samples.CONLL, CONLL_USES),
    "conllu": file_target("input.conllu", samples.CONLLU, CONLLU_USES),
    "jsonl": file_target("input.jsonl", samples.JSONL, JSONL_USES),
    "spans": file_target("input.json", samples.SPANS, SPANS_USES),
    "parquet-sentences": file_target("input", samples.PARQUET_SENTENCES, [training(), *predicting("mp.jsonl")]),
    "crfsuite": file_target(
        "input.crfsuite",
        samples.CRFSUITE,
        [
            training(),
            *predicting("mp.crfsuite"),
            split,
            training("--type", "crf"),
            training("--type", "lbfgs", "--max-iter", 3),
        ],
    ),
    "libsvm": file_target("input.libsvm", samples.LIBSVM, ROW_USES + predicting("logistic.libsvm")),
    "vw": file_target("input.vw", samples.VW, ROW_USES + predicting("logistic.vw") + predicting("lbfgs.vw")),
    "fasttext": file_target("input", samples.FASTTEXT, [training(), *predicting("logistic.fasttext"), split]),
    "csv": file_target("input.csv", samples.CSV, CSV_USES),
    "detection": target_of(DETECTION_USES, lambda: samples.TEXTS),
    "compressed": file_target("input", samples.COMPRESSED, [training(), *predicting("logistic.vw"), split]),
    "npy": file_target("input.npy", samples.NPY, ARRAY_USES),
    "netcdf": Target(netcdf, lambda: [bytes([use, kind]) for use in range(4) for kind in range(4)], all_choices=True),
    "formula": target_of([partial(formula, flags) for flags in ROW_LEARNERS], lambda: samples.FORMULAS),
    "template": target_of([partial(template, "conll"), partial(template, "conllu")], lambda: samples.TEMPLATES),
    "lexicon": file_target(
        "lexicon", samples.LEXICONS, [lambda path: train(released_input("conll"), "--lexicon", path)]
    ),
    "options": target_of(OPTION_USES, lambda: samples.OPTION_VALUES),
    "model": Target(edited_model, lambda: [bytes([number]) for number in range(len(MODELS))], all_choices=True),
    "raw-model": Target(raw_model, raw_model_seeds),
}
