"""Texts with entities as an annotation tool exports them, and sentences with only some labels."""

import json
import random
from itertools import pairwise

from perceptron.data.io.sources import Source

NAMES = {"PER": ["Mira Holt", "Jo", "Zoë Ng", "Ann van Dijk"], "LOC": ["Port Avenby", "Oslo", "São Paulo"]}
FRAMES = ["Today PER flew to LOC.", "We met PER there, at last!", "In LOC it rained (again).", "Nothing happened."]


def annotated(count, seed=0, space=lambda rng: " ", filler=lambda rng: ""):
    """[(text, [(start, end, label)])]. `space` goes between words, and `filler` before each sentence."""
    rng, layout, documents = random.Random(seed), random.Random(seed + 1), []
    for _ in range(count):
        text, spans = "", []
        for frame in rng.choices(FRAMES, k=rng.randint(1, 3)):
            text += filler(layout)
            for word in frame.split():
                if (kind := word[:3]) in NAMES:
                    name = rng.choice(NAMES[kind]).replace(" ", space(layout))
                    spans.append((len(text), len(text) + len(name), kind))
                    word = name + word[3:]
                text += word + space(layout)
        documents.append((text, spans))
    return documents


def doccano(text, spans):
    return {"id": 1, "text": text, "label": [list(span) for span in spans], "Comments": []}


def json_lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def export(documents, tool=doccano):
    return json_lines(tool(*document) for document in documents)


def found(entities):
    return [(entity["start"], entity["end"], entity["label"]) for entity in entities]


def conll_sentences(path):
    """Each is a list of rows of cells."""
    rows = [line.split() for line in [*b"".join(Source(path).chunks()).decode().split("\n"), ""]]
    breaks = [-1, *(at for at, row in enumerate(rows) if not row)]
    return [rows[before + 1 : after] for before, after in pairwise(breaks) if after > before + 1]


def as_json_lines(sentences, label_of=str):
    """The columns are named 0, 1 and so on, and then `label`."""
    lists = ([*zip(*sentence, strict=True)] for sentence in sentences)
    return json_lines({**dict(enumerate(columns)), "label": list(map(label_of, labels))} for *columns, labels in lists)


def halves(sentences, seed):
    """The sentences with half of their labels, and half of the sentences."""
    rng = random.Random(seed)
    with_gaps = as_json_lines(sentences, lambda label: label if rng.random() < 0.5 else None)
    return with_gaps, as_json_lines(rng.sample(sentences, len(sentences) // 2))
