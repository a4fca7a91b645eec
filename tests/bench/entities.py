"""Entities from annotated text, and learning from partly labelled sentences."""

import json
import os
import time
from pathlib import Path
from statistics import mean, median

from perceptron import Predictor
from tests.annotated import as_json_lines, conll_sentences, halves
from tests.bench.harness import RUNS, corpus, scores
from tests.support import make, tool, write


def spans():
    """doccano's export of 61 reviews: span F1 on the last 13, and the words a second of Predictor.spans on one core"""
    records = Path(corpus("reviews/aparna_annotations.jsonl")).read_text().splitlines(keepends=True)
    make(INPUT=write("export.jsonl", "".join(records[:-13])))
    print(f"F1 {100 * scores('--model', 'output.mp', '--input', write('test', ''.join(records[-13:])))['f1']:.2f}")

    texts, predictor, cores = (
        [json.loads(record)["data"] for record in records],
        Predictor("output.mp"),
        os.sched_getaffinity(0),
    )
    words = " ".join(texts).split()
    short_texts = [" ".join(words[start : start + 30]) for start in range(0, len(words), 30)]
    batches = {"all in one call": [texts], "a call for each review": [[text] for text in texts]}
    batches["a call for each 30 words"] = [[text] for text in short_texts]
    os.sched_setaffinity(0, [min(cores)])
    for name, calls in batches.items():
        seconds = []
        for _ in range(RUNS):
            start = time.perf_counter()
            list(map(predictor.spans, calls))
            seconds.append(time.perf_counter() - start)
        print(f"{name}: {len(words) / median(seconds):,.0f} words a second")
    os.sched_setaffinity(0, cores)


def gaps():
    """Test F1 with all the labels, half of them, and half of the sentences; the halves are means over several seeds"""
    sets = [
        ("conll2000/train.txt.gz", "conll2000/test.txt.gz", "0,1,label", 3),
        ("wnut17/wnut17train.conll", "wnut17/emerging.test.annotated", "0,label", 10),
    ]
    for train, test, columns, seeds in sets:
        sentences = conll_sentences(corpus(train))
        write("test", as_json_lines(conll_sentences(corpus(test))))
        for kind in "mp", "crf", "lbfgs":
            flags = "--type", kind, "--columns", columns, "--shard", 10
            of_halves = zip(
                *([_f1(half, flags) for half in halves(sentences, seed)] for seed in range(seeds)), strict=True
            )
            figures = _f1(as_json_lines(sentences), flags), *map(mean, of_halves)
            print(f"{train.partition('/')[0]:10} {kind:6}", *(f"{figure:6.2f}" for figure in figures), flush=True)


def _f1(training_text, flags):
    tool("train-mp", "--input", write("train", training_text), "--output", "model", *flags)
    return 100 * scores("--model", "model", "--input", "test")["f1"]
