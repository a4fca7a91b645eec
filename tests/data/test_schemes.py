"""The schemes of chunk labels, against a plain writer of each."""

import random
from itertools import pairwise, product

import pytest

import perceptron
from perceptron.data.schemes import LabelOrder
from perceptron.models.files import open_model
from tests.cli.tools import call, predict, refusal, scores, train
from tests.make.runs import make
from tests.support import write

NAMES = {
    "IOB2": "IOB2",
    "IOB1": "IOB1",
    "IOE2": "IOE2",
    "IOE1": "IOE1",
    "BIOES": "BIOES",
    "BILOU": "BIOES",
    "BMES": "BIOES",
}


def labels_of(chunks, scheme):
    """`chunks` are (kind, length), with the kind None for tokens outside any."""
    labels = []
    for place, (kind, length) in enumerate(chunks):
        roles = ["I"] * length
        if scheme == "IOB2" or (scheme == "IOB1" and place and chunks[place - 1][0] == kind):
            roles[0] = "B"
        if scheme == "IOE2" or (scheme == "IOE1" and chunks[place + 1 :] and chunks[place + 1][0] == kind):
            roles[-1] = "E"
        if letters := {"BIOES": "BIES", "BILOU": "BILU", "BMES": "BMES"}.get(scheme):
            roles = letters[3] if length == 1 else letters[0] + letters[1] * (length - 2) + letters[2]
        labels += [f"{role}-{kind}" if kind else "O" for role in roles]
    return labels


def corpus(scheme, sentences=60):
    """Each word shows its chunk's kind and its place in it."""
    rng, lines = random.Random(0), []
    for _ in range(sentences):
        chunks = [(rng.choice(["PER", "LOC", None]), rng.randint(1, 3)) for _ in range(4)]
        words = [f"{kind}{place}of{length}" for kind, length in chunks for place in range(length)]
        lines += [f"{word} {label}" for word, label in zip(words, labels_of(chunks, scheme), strict=True)] + [""]
    return "\n".join(lines) + "\n"


def all_chunkings(length):
    if not length:
        yield []
    for first, kind in product(range(1, length + 1), ["A", "B", None]):
        yield from ([(kind, first), *rest] for rest in all_chunkings(length - first))


@pytest.mark.parametrize("scheme", NAMES)
def test_the_constraints_allow_just_what_the_scheme_writes(scheme):
    written = {tuple(labels_of(chunks, scheme)) for chunks in all_chunkings(4)}
    labels = sorted({label for each in written for label in each})
    allowed, edge = LabelOrder(scheme=NAMES[scheme], labels=labels).allowed(), len(labels)
    paths = [
        path for path in product(range(edge), repeat=4) if all(allowed[step] for step in pairwise([edge, *path, edge]))
    ]
    assert {tuple(labels[label] for label in path) for path in paths} == written


@pytest.mark.parametrize("scheme", NAMES)
def test_each_scheme_is_recognised_constrained_and_scored(scheme):
    text = corpus(scheme)
    model = train(text, "--bio", "--iter", 30)
    assert open_model(model).input.schemes == [NAMES[scheme]]
    found = scores(text, "--model", model)
    assert (found["f1"], found["support"]) == (1, text.count("PER0of") + text.count("LOC0of"))


def test_iob1_without_any_b():
    text = "Mira I-PER\nHolt I-PER\nleft O\n"
    assert scores(text, "--model", train(text, "--bio"))["f1"] == 1
    assert scores(text, "--model", train(text), "--bio")["f1"] == 1
    sentences, labels = [["Mira", "Holt", "left"]], [["I-PER", "I-PER", "O"]]
    assert perceptron.SequenceTagger(bio=True).fit(sentences, labels).predict(sentences) == labels


MIXED = "a B-PER\nb O\nc B-LOC\n\n# comment line here\nd O\ne I-LOC\n"


def test_labels_that_follow_no_scheme_are_refused_with_their_line():
    message = "input:7: I-LOC follows O, which IOB2 forbids; --bio needs"
    assert message in refusal("train-mp", "--input", write("input", MIXED), "--output", "model", "--bio")
    assert message in make(INPUT="input", OPTS="--bio", SHARD=2, status=2).stderr
    assert "did not" in refusal("predict-mp", "--model", train(MIXED), "--input", "input", "--bio")


def test_a_rare_slip_gets_a_warning():
    text = corpus("IOB2", 300)
    done = call("train-mp", "--input", write("input", text + "x I-PER\n"), "--output", "model", "--bio")
    assert f"input:{text.count(chr(10)) + 1}: I-PER starts a sentence, which IOB2 forbids" in done.stderr


def test_continuing_and_mixing_keep_the_scheme():
    whole, part = train(corpus("IOE1"), model="whole"), train("a I-PER\nb O\n", model="part")
    assert open_model(part).input.schemes == ["IOB1", "IOE1"]
    assert open_model(train("a I-PER\nb O\n", "--init", whole)).input.schemes == ["IOE1"]
    call("merge-mp", "--output", "mixed", part, whole)
    assert open_model("mixed").input.schemes == ["IOE1"]


@pytest.mark.parametrize(
    "labels", ["B_PER I_PER O", "B-PER I-PER 0", "PER-B PER-I O", "b-per i-per o", "B-PER_X I-PER_X O"]
)
def test_other_spellings(labels):
    begin, inside, outside = labels.split()
    found = scores(f"a {begin} {begin}\nb {inside} {outside}\nc {outside} {outside}\nd {begin} {begin}\n")
    assert (found["support"], found["found"], found["correct"]) == (2, 2, 1)
    text = f"a {begin}\nb {inside}\nc {outside}\n"
    assert predict(train(text, "--bio"), "a\nb\nc\n") == text.replace(" ", "\t")


def test_a_stray_label_gets_a_warning():
    text = write("input", "a B-PER B-PER\nb I-PER I-PER\nc -X- O\n")
    assert "but not -X-" in call("eval-mp", "--input", text).stderr
    assert "but not X," in call("train-mp", "--input", write("input", "a B-A\nb I-A\nc X\n"), "--output", "m").stderr
