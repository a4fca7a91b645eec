"""The joint tagger and the parser on English EWT, with default settings."""

import gzip
import io
import os
import re
import shutil
import time
from collections import defaultdict
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median

from udtools import udeval
from ufal import udpipe

from tests.bench.harness import corpus, scores
from tests.support import make_command, run, tool, write

COLUMNS = ["upos", "xpos", "feats", "lemma"]
TURNS = 3
SHARE_FOR_UDPIPE, UDPIPE_PASSES = 0.1, 10  # it is timed for one pass over part of the data


def unpack():
    for part in "train", "test":
        write(part, gzip.decompress(Path(corpus(f"ewt/en_ewt-ud-{part}.conllu.gz")).read_bytes()))


def trained(name, *flags, shards=10):
    tool("train-mp", "--input", "train", "--shard", shards, "--output", name, *flags)
    return name


def attachment(parser, data):
    """By the official scorer, against the gold test data."""
    parsed = tool("predict-mp", "--model", parser, "--input", data).stdout
    found = udeval.evaluate(udeval.load_conllu_file("test"), udeval.load_conllu(io.StringIO(parsed), "", {}))
    return f"LAS {100 * found['LAS'].f1:.2f}  UAS {100 * found['UAS'].f1:.2f}"


def treebank():
    """accuracy on the test data"""
    unpack()
    joint = scores("--model", trained("tagger", "--label", ",".join(COLUMNS)), "--input", "test")
    for column in COLUMNS:
        alone = scores("--model", trained("alone", "--label", column), "--input", "test")["accuracy"]
        print(f"{column:6} joint {joint[f'{column}_accuracy']:.2%}  alone {alone:.2%}", flush=True)
    tool("predict-mp", "--model", "tagger", "--input", "test", "--output", "tagged")
    for shards in 1, 100, 10:
        parser = trained("parser", "--type", "parser", shards=shards)
        print(f"{shards:3} shards, gold tags: {attachment(parser, 'test')}", flush=True)
    print(f"our tags: {attachment(parser, 'tagged')}")
    write("text", "\n".join(re.findall(r"(?m)^# text = (.*)", Path("test").read_text())))
    tool("predict-mp", "--model", "tagger", "--input", "text", "--format", "text", "--output", "tagged")
    print(f"our words and tags: {attachment(parser, 'tagged')}")


def timed(action):
    start = time.perf_counter()
    return action(), time.perf_counter() - start


def udpipe_sentences(text):
    reader, sentences = udpipe.InputFormat.newConlluInputFormat(), udpipe.Sentences()
    reader.setText(text)
    while reader.nextSentence(sentence := udpipe.Sentence()):
        sentences.append(sentence)
    return sentences


def parsing():
    """seconds to train a parser, and words parsed a second, from CoNLL-U to CoNLL-U"""
    unpack()
    cores, runs = sorted(os.sched_getaffinity(0))[:2], defaultdict(list)
    for _, ranks, count in product(range(TURNS), ["", 1], [1, 2]):
        pinned = "taskset", "-c", ",".join(map(str, cores[:count]))
        command = make_command(INPUT="train", TYPE="parser", SHARD=10, OUTPUT="parser", RANKS=ranks)
        shutil.rmtree("work", ignore_errors=True)
        Path("parser").unlink(missing_ok=True)
        os.sync()
        runs[ranks, count].append(timed(partial(run, *pinned, *command))[1])
    for (ranks, count), times in runs.items():
        spread = f"from {min(times):.1f} to {max(times):.1f}"
        print(f"RANKS={ranks:<1} on {count} of the cores: {median(times):.1f} s, {spread}", flush=True)

    sentences = Path("train").read_text().split("\n\n")
    part = udpipe_sentences("\n\n".join(sentences[:: round(1 / SHARE_FOR_UDPIPE)]) + "\n\n")
    model, one_pass = timed(
        lambda: udpipe.Trainer.train("morphodita_parsito", part, udpipe.Sentences(), "none", "none", "iterations=1")
    )
    whole = one_pass * UDPIPE_PASSES / SHARE_FOR_UDPIPE
    print(
        f"UDPipe: {one_pass:.1f} s, so about {whole:,.0f} s in all, or {whole / median(runs['', 2]):.0f} times as long"
    )

    text = Path("test").read_text() * 4
    words, theirs = 4 * scores("--model", "parser", "--input", "test")["examples"], write("udpipe", model)
    command = Path(__file__).parents[2] / "bin" / "predict-mp", "--model", "parser", "--input", write("large", text)
    _, ours = timed(lambda: run("taskset", "-c", cores[0], *command))
    loaded = udpipe.Model.load(str(theirs))
    _, peer = timed(lambda: udpipe.Pipeline(loaded, "conllu", "none", "", "conllu").process(text))
    print(f"words a second on one core: ours {words / ours:,.0f} with start-up, UDPipe {words / peer:,.0f} without")
