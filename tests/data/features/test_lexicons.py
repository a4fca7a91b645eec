"""Gazetteers, clusters and vectors as features, and Wapiti's templates."""

import gzip
import os
import random
import re
from pathlib import Path

import pytest

import perceptron
from perceptron.core.errors import UserError
from perceptron.data.features.patterns import Pattern
from tests.cli.tools import call, predict, refusal, train
from tests.make.runs import make
from tests.support import examples_of, read_shard, write

PLACES = "New York\tLOC\nNew York Times\tORG\nYork\tLOC\nYork\tPER\nİzmir\tLOC\n"


def features(words, template, *lexicons):
    files = ",".join(write(f"lexicon{number}", text) for number, text in enumerate(lexicons)) or None
    text = "".join(f"{word}\tO\n" for word in words)
    _, shard = read_shard(text, format="conll", template=write("template", template), lexicon=files, supervised=False)
    return [found for _, found in examples_of(shard)]


def values(words, template, *lexicons):
    return ["".join(found)[1:] for found in features(words, template, *lexicons)]


def test_the_longest_phrase_wins_in_any_case():
    words = ["the", "New", "York", "Times", "NEW", "york", "New", "York", "York", "New", "İZMIR", "New York"]
    assert values(words, "U%lexicon[0,0,1]", PLACES) == (
        ["_", "B-ORG", "I-ORG", "I-ORG", "B-LOC", "I-LOC", "B-LOC", "I-LOC", "B-LOC|PER", "_", "B-LOC", "B-LOC"]
    )


@pytest.mark.parametrize("seed", range(10))
def test_matching_against_a_plain_search(seed):
    rng = random.Random(seed)
    phrases = {tuple(rng.choices("abc", k=rng.randint(1, 4))): f"v{number}" for number in range(8)} | {("x", "y"): "z"}
    words, expected = rng.choices("abcd", k=60), []
    while (at := len(expected)) < len(words):
        phrase = max((each for each in phrases if tuple(words[at : at + len(each)]) == each), key=len, default=None)
        expected += [f"B-{phrases[phrase]}", *[f"I-{phrases[phrase]}"] * (len(phrase) - 1)] if phrase else ["_"]
    lexicon = "".join(f"{' '.join(phrase)}\t{value}\n" for phrase, value in phrases.items())
    assert values(words, "U%lexicon[0,0,1]", lexicon) == expected


@pytest.mark.parametrize("clusters", ["May\t0110\nmay\t1001\n", "0110\tMay\t7\r\n1001\tmay\t90\r\n"])
def test_clusters_and_their_prefixes(clusters):
    found = values(["May", "MAY", "x"], "U%lexicon[0,0,2]/%lexicon[0,0,2,2]/%lexicon[1,0,1]", "x\n", clusters)
    assert found == ["0110/01/_", "1001/10/yes", "_/_/_B+1"]


@pytest.mark.parametrize("header", ["", "2 2\n"])
def test_vectors(header):
    found = features(
        ["Dog", "x", "cat"],
        "Uv:%lexicon[0,0,2]\nUn:%lexicon[1,0,1]",
        "x 0 1 0\ny 1 1 1",
        header + "dog 3 4 \ncat -1e-3 0 \n",
    )
    expected = [{"Uv:0": 1.8, "Uv:1": 2.4, "Un:0": 0, "Un:1": 3, "Un:2": 0}, {}, {"Uv:0": -3, "Uv:1": 0}]
    assert found == [pytest.approx(each) for each in expected]


@pytest.mark.parametrize(
    ("template", "lexicon", "message"),
    [
        ("U%lexicon[0,0,2]", PLACES, "template:1: there is no lexicon 2"),
        ("U%x[0,0]", PLACES, "no template uses lexicon 1"),
        ("B%lexicon[0,0,1]", "a 1 2\n", "only macro of a template that starts with U"),
        ("U%lexicon[0,0,1]", "a 1 2\nb 1 2\nc 1\n", "lexicon0:3: expected a word and 2 finite numbers"),
        ("U%lexicon[0,0,1]", "a 1 2\nb 1 2\nc 1 2 3\n", "lexicon0:3: expected a word and 2 finite numbers"),
        ("U%lexicon[0,0,1]", "a 1 2\nb 1 2\nc 1 nan\n", "lexicon0:3: expected a word and 2 finite numbers"),
        ("U%lexicon[0,0,1]", "a\tb\n\nc\td\te\n", "lexicon0:3: expected a phrase"),
        ("U%lexicon[0,0,1]", b"a\tb\n\xff\tc\n", "lexicon0:2: not UTF-8"),
        ("U%lexicon[0,0,1]", "\n", "is empty"),
    ],
)
def test_bad_lexicons(template, lexicon, message):
    with pytest.raises(UserError, match=message):
        features(["a"], template, lexicon)


NAMES = [f"w{number}" for number in range(60)]
LEXICONS = {
    "gazetteer": "".join(f"{name}\tLOC\n" for name in NAMES[::2]),
    "clusters": "".join(f"{number % 2}011{number:b}\t{name}\t1\n" for number, name in enumerate(NAMES)),
    "vectors": "".join(f"{name} {number % 2 - 0.5} 0.1\n" for number, name in enumerate(NAMES)),
}
random.Random(0).shuffle(SHUFFLED := list(enumerate(NAMES)))
TAGGED = [f"{name}\t{'O' if number % 2 else 'B-LOC'}\n\n" for number, name in SHUFFLED]


@pytest.mark.parametrize("type", ["mp", "crf", "lbfgs"])
@pytest.mark.parametrize("kind", LEXICONS)
def test_the_model_carries_its_lexicon_to_new_words(kind, type):
    lexicon = write("lexicon.gz", gzip.compress(LEXICONS[kind].encode()))
    model = train("".join(TAGGED[:40]), "--lexicon", lexicon, "--type", type)
    os.remove(lexicon)
    assert predict(model, "".join(f"{name}\n\n" for _, name in SHUFFLED[40:])) == "".join(TAGGED[40:])
    assert perceptron.load(train(TAGGED[0], "--init", model, model="further")).predict([["w0"]]) == [["B-LOC"]]


def test_make_notices_a_changed_lexicon_and_other_tools_refuse_one():
    variables = {"INPUT": write("train", "".join(TAGGED[:40])), "TEST": write("test", "".join(TAGGED[40:])), "SHARD": 2}
    assert "test F1 100.00" in make(**variables, LEXICON=write("lexicon", LEXICONS["gazetteer"]), OUTPUT="first").stdout
    assert "test F1 100.00" in make(**variables, LEXICON=write("lexicon", LEXICONS["vectors"]), OUTPUT="second").stdout
    assert "cannot be mixed" in refusal("merge-mp", "--output", "x", "first", "second")
    assert "another LEXICON" in refusal(
        "train-mp", "--init", "first", "--lexicon", "lexicon", "--input", "train", "--output", "x"
    )
    call("merge-mp", "--output", "same", "first", "first")
    assert predict("same", "w0\n") == "w0\tB-LOC\n"
    sentences, labels = zip(*(([name], [tag]) for name, tag in map(str.split, TAGGED[:40])), strict=True)
    perceptron.SequenceTagger(lexicon=Path("lexicon"), n_shards=2).fit(sentences, labels).save("python")
    assert Path("python").read_bytes() == Path("second").read_bytes()


@pytest.mark.parametrize(
    ("macro", "expected"),
    [
        ("%X[ 0,0]", ["mccoy-2", "über"]),
        (r'%t[0,0,"^\u"]', ["true", "false"]),
        (r'%t[0,0,"^\l*$"]', ["false", "true"]),
        (r'%t[0,0,"\p"]/%t[0,0,"\D\d"]', ["true/true", "false/false"]),
        ('%m[0,0,"^.?.?"]', ["Mc", "üb"]),
        ('%M[0,0,".?.?.?.?.?$"]', ["coy-2", "über"]),
        ('%m[0,0,"[,]%"]', ["", ""]),
    ],
)
def test_the_macros_of_wapiti(macro, expected):
    assert values(["McCoy-2", "über"], f"u{macro}") == expected


def test_a_star_is_both_kinds_of_template():
    reader, _ = read_shard("a X\n", template=write("template", "*\n*:w=%x[0,0]\nb\n"))
    assert reader.spec.template == ["U", "B", "U:w=%x[0,0]", "B:w=%x[0,0]"]


@pytest.mark.parametrize("seed", range(5))
def test_patterns_against_pythons(seed):
    rng = random.Random(seed)
    for _ in range(200):
        items = [
            rng.choice(["a", "b", ".", r"\d", r"\D", r"\."]) + rng.choice(["", "?", "*"])
            for _ in range(rng.randrange(4))
        ]
        pattern, word = (
            rng.choice(["", "^"]) + "".join(items) + rng.choice(["", "$"]),
            "".join(rng.choices("ab1.", k=rng.randrange(6))),
        )
        expected = re.search(pattern.replace("*", "*?"), word)
        assert Pattern(pattern).search(word) == (expected and expected[0]), (pattern, word)


def test_a_phrase_may_have_been_copied_from_a_page():
    assert values(["São", "Paulo"], "U%lexicon[0,0,1]", "Sa\u0303o\xa0Paulo\tLOC\n") == ["B-LOC", "I-LOC"]


NEW_YORK = "New B-LOC\nYork I-LOC\nis O\none O\nlocation O\n\n"


@pytest.mark.parametrize(
    "lexicon",
    [
        "New York LOC\n",
        "LOC\tNew York\n",
        "New York,LOC\n",
        '"New York"\t"LOC"\n',
        "Oslo 1 2\n",
        "".join(f"location\t{name}\n" for name in ["New York", *NAMES]),
    ],
    ids=lambda lexicon: lexicon[:15],
)
def test_a_lexicon_that_matches_no_token_is_refused(lexicon):
    files = f"{write('good', 'York')},{write('bad', lexicon)}"
    message = refusal("train-mp", "--input", write("train", NEW_YORK), "--lexicon", files, "--output", "model")
    assert re.search("(file 2 matches no token|bad: has 61 values for 1 phrase).*New York<TAB>LOC", message)
    with pytest.raises(ValueError, match="New York<TAB>LOC"):
        perceptron.SequenceTagger(lexicon="bad").fit([["New", "York"]], [["B-LOC", "I-LOC"]])


def test_one_match_in_any_shard_is_enough_and_new_data_needs_none():
    tagger = perceptron.SequenceTagger(lexicon=write("lexicon", "New York\tLOC\n"), n_shards=3)
    tagger.fit([["New", "York"], ["a"], ["b"]], [["B-LOC", "I-LOC"], ["O"], ["O"]]).save("first")
    train("c O\n", "--init", "first")
