import itertools
import random
import re
from collections import Counter

import numpy as np
import pytest

from perceptron.core.errors import UserError
from perceptron.core.kernels.hashing import hash64
from perceptron.core.kernels.names import split_names
from perceptron.data.features.templates import built_in
from tests.support import examples_of, indexed, read_shard, write

CLASSES = {"a": "abéßω𐐨", "A": "AZÉΩЖ𐐀", "0": "07٣", "h": "の", "k": "カ", "x": "語ش"}
ALPHABET = "".join(CLASSES.values()) + "-:%#😀\u00a0"


def shape(word):
    classes = [next((name for name, members in CLASSES.items() if letter in members), letter) for letter in word]
    return "".join(name for name, _ in itertools.groupby(classes))


def expand(template, sentence, token):
    """The feature that the template makes of the token at this position, in plain Python."""

    def fill(macro):
        function, arguments = macro.groups()
        row, column, *lengths = map(int, arguments.split(","))
        at = token + row
        if at < 0:
            return f"_B{at}"
        if at >= len(sentence):
            return f"_B+{at - len(sentence) + 1}"
        cell = sentence[at][column]
        if lengths:
            return cell[: lengths[0]] if function == "prefix" else cell[-lengths[0] :]
        return {"x": cell, "lower": cell.lower(), "shape": shape(cell)}[function]

    return re.sub(r"%(\w+)\[(.*?)\]", fill, template)


def random_template(rng, number):
    template = f"{rng.choice('UUB')}{number}{'long literal ' * rng.randrange(3)}:"
    for function in rng.choices(["x", "lower", "shape", "prefix", "suffix"], k=rng.randrange(4)):
        length = f",{rng.randint(1, 5)}" if function.endswith("fix") else ""
        template += f"%{function}[{rng.randint(-4, 4)},{rng.randrange(2)}{length}]{rng.choice(['', '/', 'é'])}"
    return template


@pytest.mark.parametrize("seed", range(12))
def test_expansion_equals_its_twin(seed):
    rng = random.Random(seed)
    templates = [random_template(rng, number) for number in range(rng.randint(1, 12))] if seed else built_in(2)[:-1]
    sentences = [
        [["".join(rng.choices(ALPHABET, k=rng.choice([1, 3, 20]))) for _ in "ab"] for _ in range(rng.randint(1, 7))]
        for _ in range(10)
    ]
    text = "\n".join("".join(f"{a} {b} L\n" for a, b in sentence) for sentence in sentences)
    _, shard = read_shard(text, format="conll", template=write("template", "\n".join(templates)))
    expected = [[expand(t, each, at) for t in templates] for each in sentences for at in range(len(each))]
    assert examples_of(shard) == [("L", Counter(name for name in token if name[0] == "U")) for token in expected]
    pairs = [[name for name in token if name[0] == "B"] for token in expected]
    assert (shard.pairs is not None) == any(pairs)
    if any(pairs):
        names = np.array(split_names(shard.names, shard.name_ends), object)[np.argsort(shard.ids)]
        assert [list(names[shard.pairs[a:b]]) for a, b in itertools.pairwise(shard.pair_offsets)] == pairs


def test_the_edges_read_as_in_crfpp():
    _, shard = read_shard("a X\nb Y\n", template=write("template", "U:%x[-2,0]/%x[2,0]"))
    assert examples_of(shard) == [("X", {"U:_B-2/_B+1": 1}), ("Y", {"U:_B-1/_B+2": 1})]


def test_comments_blank_lines_and_windows_habits_change_nothing():
    reader, _ = read_shard("a X\n", template=write("template", "\ufeff# words\r\n\r\n U0:%x[0,0] \r\nU0:%x[0,0]\r\nB"))
    assert reader.spec.template == ["U0:%x[0,0]", "B"]


@pytest.mark.parametrize(("text", "transitions"), [("U:%x[0,0]", False), ("U:%x[0,0]\nB", True)])
def test_only_a_bare_b_makes_the_transition_table(text, transitions):
    assert read_shard("a X\n", template=write("template", text))[0].spec.has_transitions == transitions


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("U:%x[0,1]", "never the label"),
        ("X:%x[0,0]", "starts with U"),
        ("U:%upper[0,0]", "not a macro"),
        ("U:%x[0,0", "expected %x"),
        ("U:%x[0]", "expected %x"),
        ("U:%x[a,0]", "whole numbers"),
        ("U:%prefix[0,0]", "length"),
        ("U:%suffix[0,0,0]", "lengths from 1"),
        ("U:%x[0,-1]", "columns count from 0"),
        ("U:%x[101,0]", "100 tokens"),
    ],
)
def test_a_bad_template_is_refused_with_its_line(line, cause):
    with pytest.raises(UserError, match=f"^template:2: .*{cause}"):
        read_shard("a X\n", template=write("template", f"# first\n{line}\n"))


@pytest.mark.parametrize("count", [0, 1001])
def test_no_templates_or_too_many_are_refused(count):
    with pytest.raises(UserError, match="expected 1 to 1,000"):
        read_shard("a X\n", template=write("template", "".join(f"U{number}\n" for number in range(count))))


def test_the_cut_off_counts_over_all_shards():
    template = write("template", "U%x[0,0]")
    reader, first = read_shard("a X\nb Y\n", template=template)
    _, second = read_shard("a X\nc Y\n", template=template)
    keys = set(indexed(reader.spec, [first, second], min_count=2)[0].keys)
    assert [hash64(name) in keys for name in (b"Ua", b"Ub", b"Uc")] == [True, False, False]
