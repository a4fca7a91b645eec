"""`python -m tests.models.release`: keeps a small model of each learner that this format version lacks one of."""

import io
import random
from pathlib import Path

import numpy as np
import xarray

from perceptron.core.store import FORMAT_VERSION
from tests.support import libsvm_text, tagged_text, tool, write
from tests.treebanks import treebank_text

RELEASED = Path(__file__).parent / "released"


def table_text(rows):
    rng = random.Random(0)
    lines = ["late,origin,miles,month"]
    for _ in range(rows):
        origin, miles = rng.choice(["EWR", "JFK", "LGA", "NA"]), rng.randrange(100, 3000)
        late = "yes" if (origin == "EWR") + miles / 2000 + rng.random() > 1.5 else "no"
        lines.append(f"{late},{origin},{miles if rng.random() > 0.1 else ''},{rng.randint(1, 3)}")
    return "\n".join(lines) + "\n"


def odd_cells_text(rows):
    """Cells that have several spellings."""
    rng = random.Random(0)
    lines = ["paid,day,member,note,price,count"]
    for _ in range(rows):
        day = rng.choice(["2024-01-13", "2024-01-13 00:00:00", "2024-01-14T09:30:00", "2024-01-14 09:30:00+01:00"])
        member, note = rng.choice(["True", "false"]), rng.choice(["\\N", "so \U0001fa77 good", "Bad", "bad"])
        lines.append(f"{rng.choice(['yes', 'no'])},{day},{member},{note},{rng.randint(11, 20)},{rng.randint(1, 9)}")
    return "\n".join(lines) + "\n"


def ids_text(rows):
    """Whole numbers that repeat, which get levels where the penalty is learned."""
    rng = random.Random(0)
    roles = [rng.randrange(100, 106) for _ in range(rows)]
    return "granted,role\n" + "".join(f"{'yes' if role % 2 + rng.random() > 0.8 else 'no'},{role}\n" for role in roles)


def last_part(kind):
    return ["--part", kind.rpartition("+")[2]] if "+" in kind else []


def array_bytes():
    np.save(file := io.BytesIO(), np.random.default_rng(0).normal(100, 1, (12, 2, 2)))
    return file.getvalue()


def field_bytes():
    values = np.random.default_rng(0).normal(280, 1, (12, 3, 2))
    return bytes(
        xarray.DataArray(values, {"lat": [0, 45, 80]}, ["time", "lat", "lon"], "sst").to_netcdf(engine="scipy")
    )


TEMPLATE = "U0:%x[0,1]\nU1:%shape[-1,0]/%prefix[0,0,2]\nU2:%lower[1,1]/%suffix[0,1,1]\nB\nB1:%x[0,1]\n"
LEXICON = "Mira Holt\tPER\nleft\tVERB\n"
CONLLU = "".join(f"1\t{word}\t_\t{tag}\t_\t_\t_\t_\t_\t_\n\n" for word, tag in [("Köpek", "NOUN"), ("走る", "VERB")])
INPUTS = {
    "conll": tagged_text(4),
    "conllu": CONLLU,
    "treebank": treebank_text(4),
    "named": "".join(f"7\t{line}\n".replace(" ", "\t") if line else "\n" for line in tagged_text(4).splitlines()),
    "jsonl": '{"tokens": ["Mira", "Holt", "left"], "tags": ["I-PER", "I-PER", "O"]}\n',
    "spans": '{"text": "Jo\'s 10kg 👨\\u200d🚒 left U.S. Port-Ave. Then 東京", '
    '"label": [[0, 2, "PER"], [24, 32, "LOC"]]}\n',
    "numbered": '{"tokens": ["Mira", "Holt", "left"], "tags": [1, 2, 0]}\n',
    "crfsuite": "A\tw=a\tlength:2\nB\tw=b\n\nB\tw=b\tlength:0.5\n",
    "libsvm": libsvm_text(20, classes=3, width=8),
    "vw": "1 2 |user a b:0.5 |ad x\n-1 |user c |ad x\n-1 |user a |ad y\n",
    "fasttext": "__label__spam Buy now!\n__label__ham Grüße, bis später 明日\n",
    "csv": table_text(30),
    "cells": odd_cells_text(40),
    "ids": ids_text(60),
    "topics": "1,3 1:1 2:1\n2 2:1\n 3:1\n1,2 1:1\n",
    "uniform": tagged_text(6, seed=1),
    "npy": array_bytes(),
    "nc": field_bytes(),
}
# Each model's name, whose ending is its input's format, and its flags.
MODELS = {
    "mp.conll": ["--template", "-", "--bio"],
    "mp.conllu": [],
    "parser.treebank": ["--iter", 2],
    "joint.treebank": ["--label", "upos,feats,lemma", "--iter", 2],
    "mp.named": ["--columns", "_,word,label,chunk"],
    "mp.jsonl": ["--bio"],
    "mp.spans": [],
    "crf.numbered": ["--label-names", "O,B-PER,I-PER"],
    "mp.crfsuite": [],
    "mp.libsvm": [],
    "mp.vw": [],
    "crf.conll": ["--template", "-", "--bio"],
    "crf.jsonl": ["--lexicon", "-"],
    "lbfgs.crfsuite": ["--l1", 0.01],
    "lbfgs.libsvm": [],
    "logistic.vw": [],
    "logistic.libsvm": [],
    "tron.csv": ["--formula", "late ~ origin*miles + C(month)"],
    "logistic.fasttext": [],
    "lbfgs.vw": ["--cross", "ua"],
    "regression.csv": ["--loss", "poisson", "--formula", "month ~ text(origin, 2) + cut(miles, 3) + log(miles)"],
    "tron.vw": ["--loss", "squared", "--standard-errors"],
    "logistic.ids": ["--formula", "granted ~ ."],
    "tron.ids": ["--formula", "granted ~ ."],
    "logistic.topics": [],
    "fm.csv": ["--loss", "squared", "--factors", 2, "--iter", 5, "--formula", "miles ~ origin + late + month"],
    "regression.cells": ["--loss", "tweedie", "--formula", "count ~ s(price, 4):member + I(price^1.5 / 2)"],
    "lbfgs.cells": ["--formula", "cbind(count, price) ~ member"],
    "forest.cells": ["--loss", "squared", "--trees", 2, "--formula", "count ~ price + member"],
    "crf.uniform": ["--c", "auto"],
    "lbfgs.uniform": ["--c", "auto"],
    "forest.csv": ["--formula", "late ~ .", "--trees", 3],
    "forest.libsvm": ["--trees", 3],
    "mp.uniform": ["--mix", "uniform", "--iter", 2],
    "mp.cells": ["--formula", "paid ~ day + member + note + price"],
    "logistic.cells": ["--formula", "paid ~ day + member + text(note) + note:price"],
    "tron.cells": ["--loss", "squared", "--bias", 0, "--formula", "count ~ price + member:price"],
    "kmeans.cells": ["--k", 2, "--formula", "~ member + price + day"],
    "kmeans.npy": ["--k", 3],
    "fuzzy.libsvm": ["--k", 2, "--iter", 99],
    "pca.csv": ["--k", 2, "--formula", "~ . - late"],
    "kmeans+pca.nc": ["--k", 2, "--iter", 99, "--scale", "--area-weights"],
    "kmeans+fuzzy+pca.npy": ["--k", 2, "--iter", 99],
}


def scoring_flags(name):
    """With which predict-mp prints the model's numbers. A regression, and spans, have them anyway."""
    is_regression = "--loss" in MODELS.get(name, [])
    return (
        []
        if is_regression or name.endswith((".spans", ".treebank"))
        else ["--scores", *last_part(name.partition(".")[0])]
    )


if __name__ == "__main__":
    folder = RELEASED / str(FORMAT_VERSION)
    folder.mkdir(parents=True, exist_ok=True)
    for name, flags in MODELS.items():
        kind, format = name.split(".")
        model, data = folder / f"{name}.model", folder / f"input.{format}"
        if not data.exists():
            write(data, INPUTS[format])
        if not model.exists():
            tool(
                "train-mp",
                "--type",
                kind,
                "--input",
                data,
                "--output",
                model,
                *flags,
                stdin=LEXICON if "--lexicon" in flags else TEMPLATE,
            )
            scores = [*scoring_flags(name), "--output", folder / f"{name}.scores"]
            tool("predict-mp", "--model", model, "--input", data, *scores)
    if not (compact := folder / "mp.conll.compact").exists():
        tool("dump-mp", "--model", folder / "mp.conll.model", "--compact", "--output", compact)
