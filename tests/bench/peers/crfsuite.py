"""python-crfsuite's whole job with CRF++ templates: `STYLE train|tag TEMPLATE INPUT MODEL [OUTPUT]`.

In place of `train`, which is the averaged perceptron, the settings of L-BFGS may be given as JSON. `time` tags one
sentence at a time, and prints the mean microseconds; `first` tags only one.
"""

import gzip
import itertools
import json
import re
import sys
import time

import pycrfsuite

MACRO = re.compile(r"%x\[(-?\d+),(\d+)\]")


def sentences(path):
    with (gzip.open if path.endswith(".gz") else open)(path, "rt") as file:
        for filled, rows in itertools.groupby(map(str.split, file), bool):
            if filled:
                yield list(rows)


def by_token(rows, templates):
    """A token at a time, as the package's tutorial does it."""

    def cell(row, column):
        return f"_B{row}" if row < 0 else rows[row][column] if row < len(rows) else f"_B+{row - len(rows) + 1}"

    return [
        [pattern.format(*[cell(token + row, column) for row, column in cells]) for pattern, cells in templates]
        for token in range(len(rows))
    ]


def by_column(rows, templates):
    """A template at a time over whole columns, which is the quickest way that we found in Python."""
    columns = [("_B-2", "_B-1", *column, "_B+1", "_B+2") for column in zip(*rows, strict=True)]
    expanded = [
        list(map(pattern.format, *(columns[column][2 + row : 2 + row + len(rows)] for row, column in cells)))
        if cells
        else [pattern] * len(rows)
        for pattern, cells in templates
    ]
    return list(zip(*expanded, strict=True))


style, action, template, source, model, *output = sys.argv[1:]
features = {"token": by_token, "column": by_column}[style]
with open(template) as lines:
    templates = [
        (MACRO.sub("{}", line.strip()), [(int(row), int(column)) for row, column in MACRO.findall(line)])
        for line in lines
        if line.startswith("U")
    ]
if action in ("time", "first"):
    tagger = pycrfsuite.Tagger()
    tagger.open(model)
    chosen = list(itertools.islice(sentences(source), 1 if action == "first" else None))
    start = time.perf_counter()
    for rows in chosen:
        tagger.tag(features(rows, templates))
    print(1e6 * (time.perf_counter() - start) / len(chosen), file=sys.stderr)
elif action != "tag":
    algorithm = ("ap", {"max_iterations": 10}) if action == "train" else ("lbfgs", json.loads(action))
    trainer = pycrfsuite.Trainer(*algorithm, verbose=False)
    for rows in sentences(source):
        trainer.append(features(rows, templates), [row[-1] for row in rows])
    trainer.train(model)
    print(json.dumps(trainer.logparser.last_iteration), file=sys.stderr)
else:
    tagger = pycrfsuite.Tagger()
    tagger.open(model)
    with open(output[0], "w") as file:
        for rows in sentences(source):
            labels = tagger.tag(features(rows, templates))
            file.write("".join(f"{' '.join(row)} {label}\n" for row, label in zip(rows, labels, strict=True)) + "\n")
