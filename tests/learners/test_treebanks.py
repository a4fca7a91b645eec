"""The parser and the joint tagger, as users meet them."""

import io
import random
import sys
from pathlib import Path
from unicodedata import normalize

import pytest
from udtools import udeval

from perceptron import Predictor
from perceptron.data.formats.treebank.edits import edit_between, folded
from tests.cli.tools import call, predict, refusal, scores, train
from tests.make.runs import divided
from tests.support import make, make_command, run, tagged_text, write
from tests.treebanks import columns_of, conllu, treebank_text

TEXT = treebank_text(60)
UNSEEN = treebank_text(30, 1, nouns=["fork", "river", "Ölçek"], verbs=["lift", "push"])
PARSER, JOINT = ("--type", "parser", "--iter", 3), ("--label", "upos,feats,lemma", "--iter", 3)


def test_an_edit_makes_its_lemma_and_fits_its_word():
    rng = random.Random(0)
    for _ in range(5000):
        word, lemma = ("".join(rng.choices("abAİıßΣσς é", k=rng.randint(1, 5))) for _ in range(2))
        edit = edit_between(word, lemma)
        assert edit.applied_to(word) == lemma and edit.fits(folded(word))


@pytest.mark.parametrize(
    ("word", "lemma", "other", "expected"),
    [
        ("Walked", "walk", "TALKED", "talk"),
        ("gemacht", "machen", "gesagt", "sagen"),
        ("McCoys", "McCoy", "iPads", "iPad"),
        ("paris", "Paris", "ROME", "Rome"),
    ],
)
def test_an_edit_serves_other_words(word, lemma, other, expected):
    assert edit_between(word, lemma).applied_to(other) == expected


def test_an_irregular_lemma_is_no_rule():
    assert not edit_between("il", "lui").fits("qu'il") and not edit_between("M.", "monsieur").fits("dort.")


@pytest.mark.parametrize(
    ("known", "text", "expected"),
    [
        (
            "l' aujourd'hui -il -t-il",
            "L’eau l'a-t-il aujourd'hui O'Neil va-nu",
            "L’ eau l' a -t-il aujourd'hui O'Neil va-nu",
        ),
        ("これ に 住民 は いる", "これに住民はパソコン2台いる。", "これ に 住民 は パソコン 2 台 いる 。"),
    ],
)
def test_plain_text_is_divided_as_the_training_data_was(known, text, expected):
    model = train(TEXT + conllu([(word, word, "X", "_", "_", "_") for word in known.split()]), *JOINT)
    assert columns_of(predict(model, text, "--format", "text"), 1) == [[(word,) for word in expected.split()]]
    assert "give --format text" in refusal("predict-mp", "--model", model, "--input", write("text", "A cat sat.\n"))


@pytest.mark.parametrize("label", ["upos,feats,lemma", "lemma", "LEMMA, upos"])
def test_unseen_words_get_their_tags_and_lemmas(label):
    found = scores(UNSEEN.replace("Ölçek", "road"), "--model", train(TEXT.replace("Köpek", "cup"), "--label", label))
    assert found["accuracy"] == found["lemma_accuracy"] == 1


def test_the_columns_agree_whatever_the_words():
    rng, model = random.Random(0), train(TEXT, *JOINT)
    words = [["".join(rng.choices("aeds.", k=rng.randint(1, 6))) for _ in range(20)] for _ in range(50)]
    predicted = [word for sentence in Predictor(model).predict([*words, []]) for word in sentence]
    assert {word[:2] for word in predicted} <= {word for sentence in columns_of(TEXT, 3, 5) for word in sentence}
    assert all(lemma for _, _, lemma in predicted)


@pytest.mark.long
def test_there_may_be_more_tags_than_a_tagger_has_labels():
    rng = random.Random(0)
    words = ["".join(rng.choices("abcdefghij", k=4)) for _ in range(12_000)]
    tokens = [(word, word, "X", "|".join(f"F{at}={word[at]}" for at in range(4)), "_", "_") for word in words]
    assert len(set(words)) > 4096
    text = conllu(*(tokens[at : at + 10] for at in range(0, len(tokens), 10)))
    assert scores(text, "--model", train(text, *JOINT))["accuracy"] > 0.99


def official_scores(gold, system):
    found = udeval.evaluate(*(udeval.load_conllu(io.StringIO(text), "", {}) for text in (gold, system)))
    return {name: score.f1 for name, score in found.items()}


def test_the_scores_are_those_of_the_official_scorer():
    """The training data is small and the test data odd, so that there are mistakes of every kind."""
    small, test = (
        treebank_text(2, 3),
        UNSEEN.replace("acl:relcl", "acl")
        .replace("=Past", "=Past|Typo=Yes")
        .replace("\tobj", "\tiobj", 3)
        .replace("\tfork\tN", "\t_\tN"),
    )
    for flags, names in (
        (PARSER, {"las": "LAS", "uas": "UAS"}),
        (JOINT, {"upos_accuracy": "UPOS", "ufeats_accuracy": "UFeats", "lemma_accuracy": "Lemmas"}),
    ):
        model = train(small, *flags)
        ours, theirs = scores(test, "--model", model), official_scores(test, predict(model, test))
        assert {name: ours[name] for name in names} == pytest.approx(
            {name: theirs[other] for name, other in names.items()}
        )
        assert 0 < max(ours[name] for name in names) < 1


@pytest.mark.parametrize("tagger_flags", [JOINT, ["--label", "upos"]], ids=["joint", "upos"])
def test_a_tagger_piped_into_a_parser_gives_valid_conllu(tagger_flags):
    tagger, parser = train(TEXT, *tagger_flags, model="tagger"), train(TEXT, *PARSER, model="parser")
    parsed = predict(parser, predict(tagger, "the  dogs walked that.\n\n# 1, (so) it's\n", "--format", "text"))
    assert columns_of(parsed, 1, 6)[0] == [("the", "2"), ("dogs", "3"), ("walked", "0"), ("that", "2"), (".", "3")]
    run(Path(sys.executable).with_name("udvalidate"), "--lang", "ud", "--level", 2, write("parsed.conllu", parsed))


def with_contraction(token, *words):
    text = conllu([(word, word.lower(), "DET", "_", "_", "_") for word in words])
    return text.replace("\n1\t", f"\n1-{len(words)}\t{token}" + "\t_" * 8 + "\n1\t")


def test_plain_text_has_its_contractions_divided_as_training_mostly_did():
    text = TEXT + with_contraction("Du", "De", "le") * 2 + with_contraction("du", "d", "u")
    text += with_contraction("des", "de", "les") + conllu([("des", "un", "DET", "_", "_", "_")]) * 2
    tagger = train(with_contraction("au", "à", "le"), "--init", train(text, *JOINT, model="first"), model="tagger")
    parsed = predict(train(TEXT, *PARSER), predict(tagger, "Du dog walked des AU, du\n", "--format", "text"))
    lines = [line.split("\t") for line in parsed.splitlines() if "\t" in line]
    assert " ".join(f"{cells[0]}:{cells[1]}" for cells in lines) == (
        "1-2:Du 1:De 2:le 3:dog 4:walked 5:des 6-7:AU 6:À 7:LE 8:, 9-10:du 9:de 10:le"
    )
    run(Path(sys.executable).with_name("udvalidate"), "--lang", "ud", "--level", 2, write("parsed.conllu", parsed))


@pytest.mark.parametrize("text", ["dell'acqua l'acqua", "dell' acqua l'acqua", "dell’acqua l’acqua"])
def test_a_contraction_may_end_in_either_apostrophe(text):
    model = train(TEXT + with_contraction("dell'", "di", "l'") * 3, *JOINT)
    (words,) = columns_of(predict(model, text, "--format", "text"), 1, 3)
    assert [word.replace("’", "'") for word, _ in words] == ["di", "l'", "acqua", "l'", "acqua"]
    straight, curly = ([["dogs", f"l{mark}", f"cat{mark}s"]] for mark in "'’")
    assert Predictor(model).predict(curly) == Predictor(model).predict(straight)


@pytest.mark.parametrize("flags", [PARSER, JOINT], ids=["parser", "joint"])
def test_decomposed_accents_change_nothing(flags):
    model = train(TEXT, *flags, model="composed")
    assert Path(train(normalize("NFD", TEXT), *flags)).read_bytes() == Path(model).read_bytes()
    forms = columns_of(predict(model, normalize("NFD", TEXT)), 1)
    assert forms == columns_of(normalize("NFD", TEXT), 1) != columns_of(TEXT, 1)
    predictor, seen = Predictor(model), (1, 3) if flags is PARSER else (1,)
    assert predictor.predict(columns_of(normalize("NFD", TEXT), *seen)) == predictor.predict(columns_of(TEXT, *seen))


def test_a_parser_refuses_tags_of_another_set():
    model, words = train(TEXT, *PARSER), ["the", "dogs", "walked"]
    for tags in ["DT", "NNS", "VBD"], ["_"] * 3, [("DET", "the"), ("NOUN", "dog"), ("VERB", "walk")]:
        with pytest.raises(ValueError, match=r"hardly any of these words' tags.*such as [A-Z]+"):
            Predictor(model).predict([list(zip(words, tags, strict=True))])
    assert "hardly any" in refusal("eval-mp", "--model", model, "--input", write("lower", TEXT.lower()))
    assert Predictor(model).predict([[("wow", "INTJ")]]) == [[(0, "root")]]


def test_prediction_changes_only_its_columns_and_sees_no_gold_tree():
    model = train(TEXT, *PARSER)
    text = UNSEEN.replace("\n2\t", "\n2-3\tboth" + "\t_" * 8 + "\n2\t", 1)
    bare = "".join(
        "\t".join([*cells[:6], "_", "_", *cells[8:]] if len(cells := line.split("\t")) == 10 else cells) + "\n"
        for line in text.splitlines()
    )
    assert predict(model, bare) == text == predict(model, text.replace("\n\n", "\n"))


@pytest.mark.parametrize(
    ("heads", "line", "cause"),
    [
        ([2, 3, 1], 3, "has no root"),
        ([0, 3, 2], 4, "form a cycle"),
        ([0, 2, 1], 4, "form a cycle"),
        ([0, 1, 4], 5, "out of range"),
        ([0, -1, 1], 4, "out of range"),
        ([0, 1, 0], 5, "a second root"),
        ([0, "_", 1], 4, "has no head"),
    ],
)
def test_what_is_no_tree_is_refused_with_its_line(heads, line, cause):
    write("bad.conllu", TEXT + conllu([("w", "w", "X", "_", head, "dep") for head in heads]))
    for flags in [], ["--shard", 3]:
        said = refusal("train-mp", *PARSER, "--input", "bad.conllu", "--output", "model", *flags)
        assert f"bad.conllu:{TEXT.count(chr(10)) + line}: " in said and cause in said


def test_what_does_not_apply_is_refused():
    def said(text, *flags):
        return refusal("train-mp", "--input", write("input", text), "--output", "other", *flags)

    assert "reads conllu" in said(tagged_text(5), *PARSER)
    assert "part of the tree" in said(TEXT, *PARSER, "--columns", "form,deprel")
    assert "LABEL (--label) does not apply" in said(TEXT, *PARSER, "--label", "upos")
    assert "predicts one column" in said(TEXT, *JOINT, "--type", "crf")
    assert "--bias does not apply" in said(TEXT, *JOINT, "--bias", 1)
    parser = train(TEXT, *PARSER)
    assert "cannot continue" in said(TEXT, "--init", parser, "--type", "joint")
    assert "--nbest does not apply" in refusal("predict-mp", "--model", parser, "--input", "input", "--nbest", 2)
    assert "pipe a tagger's" in refusal("predict-mp", "--model", parser, "--input", "input", "--format", "text")
    assert refusal("merge-mp", "--output", "other", parser, parser) and refusal("dump-mp", "--model", parser, "--onnx")


@pytest.mark.parametrize("flags", [PARSER, JOINT], ids=["parser", "joint"])
def test_going_on_learns_new_labels_and_a_compact_model_predicts_alike(flags):
    first, renamed = train(TEXT, *flags, model="first"), TEXT.replace("\tdet\t", "\tamod\t").replace("DET", "ADJ")
    later = train(renamed, "--init", first)
    assert predict(later, renamed) == renamed != predict(first, renamed)
    call("dump-mp", "--model", first, "--compact", "--top", 4000, "--output", "small")
    assert predict("small", TEXT) == TEXT and Path("small").stat().st_size < Path(first).stat().st_size / 2


@pytest.mark.parametrize("flags", [PARSER, JOINT], ids=["parser", "joint"])
def test_sentences_that_the_old_model_has_seen_are_not_held_out(flags):
    job = {
        "INIT": train(UNSEEN, "--init", train(TEXT, *flags, model="first"), model="second"),
        "DEV": "30%",
        "SHARD": 2,
    }
    assert "would flatter it" in make(**job, INPUT=write("old.conllu", TEXT), status=2).stderr


@pytest.mark.parametrize("job", [{"TYPE": "parser"}, {"LABEL": "upos,lemma"}], ids=["parser", "joint"])
@pytest.mark.long
def test_the_bytes_do_not_depend_on_how_the_work_is_divided(job):
    job = job | {
        "INPUT": write("train.conllu", TEXT),
        "DEV": "10%",
        "TEST": write("test.conllu", UNSEEN),
        "SHARD": 3,
        "ITER": 3,
    }
    make(**job, OUTPUT="plain")
    make("report", **job, OUTPUT="plain")
    run(*make_command(**job, OUTPUT="divided", WORK="other"), env=divided())
    make(**job, OUTPUT="threads", WORK="third", RANKS=1)
    make(**job, OUTPUT="ranks", WORK="fourth", RANKS=2)
    assert len({Path(name).read_bytes() for name in ("plain", "divided", "threads", "ranks")}) == 1
