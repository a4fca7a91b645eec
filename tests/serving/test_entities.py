"""Raw text in, and entities with offsets out."""

import json
import random
import unicodedata
from pathlib import Path

import pytest

from perceptron import Predictor
from perceptron.data.kernels.segmenting import sentence_starts, token_bounds
from tests.annotated import annotated, doccano, export, found, json_lines
from tests.cli.tools import call, predict, refusal, scores, train
from tests.models.release import RELEASED
from tests.support import make, write

SPACES = [" ", "   ", "\t", " \u00a0", "\u2009"]
FILLERS = ["", "😀 ", "👨‍🚒🎉 ", "\r\n\r\n", "e\u0301e\u0301 ", "\ufeff", "🇳🇴\r\n"]


def untidy(count, seed):
    return annotated(count, seed, lambda rng: rng.choice(SPACES), lambda rng: rng.choice(FILLERS))


def as_conll(documents, roles="BIIB"):
    lines = []
    for text, spans in documents:
        for start, end in zip(*token_bounds(text), strict=True):
            inside = [
                f"{roles[[1, 0, 2, 3][(start == first) + 2 * (end == last)]]}-{label}"
                for first, last, label in spans
                if first <= start < last
            ]
            lines.append(f"{text[start:end]}\t{(inside or 'O')[0]}\n" + "\n" * (text[start:end] in ".!"))
    return "".join(lines)


def decomposed(text, spans):
    def moved(offset):
        return len(unicodedata.normalize("NFD", text[:offset]))

    return unicodedata.normalize("NFD", text), [(moved(start), moved(end), label) for start, end, label in spans]


@pytest.mark.parametrize("kind", ["mp", "crf", "lbfgs"])
@pytest.mark.parametrize("as_input", [export, as_conll])
def test_offsets_survive_emoji_accents_line_ends_and_spaces(kind, as_input):
    model = train(as_input(untidy(200, seed=1)), "--type", kind)
    documents = untidy(60, seed=2)
    documents += [decomposed(*document) for document in documents]
    entities = Predictor(model).spans(text for text, _ in documents)
    assert list(map(found, entities)) == [spans for _, spans in documents]
    assert all(0.5 < entity["confidence"] <= 1 for each in entities for entity in each)

    printed = [json.loads(line) for line in predict(model, export(documents), "--format=spans").split("\n")[:-1]]
    assert [found(record.pop("predicted")) for record in printed] == [spans for _, spans in documents]
    assert printed == [doccano(*document) for document in documents]
    assert scores(export(documents), "--model", model, "--format=spans")["f1"] == 1


def test_tokens_are_in_order_and_hold_all_but_the_space_of_any_text():
    rng, alphabet = random.Random(0), "aZ9.,'s- \r\n\u0301\u200d😀\U0001f3fd🇳東。\u00a0"
    for _ in range(3000):
        text = "".join(rng.choices(alphabet, k=rng.randrange(12)))
        starts, ends = token_bounds(text)
        bounds = [offset for pair in zip(starts, ends, strict=True) for offset in pair]
        assert bounds == sorted(bounds) and all(map(int.__lt__, starts, ends))
        assert "".join(text[start:end] for start, end in zip(starts, ends, strict=True)) == "".join(text.split())
        firsts = sentence_starts(text, starts, ends)
        assert (
            firsts == sorted(set(firsts))
            and firsts[:1] == [0][: len(starts)]
            and set(firsts) <= set(range(len(starts)))
        )


@pytest.mark.parametrize("roles", ["BIIB", "BIES"])
@pytest.mark.parametrize("kind", ["mp", "lbfgs"])
def test_a_confidence_is_the_probability_of_the_paths_that_have_the_entity(kind, roles):
    model = train(as_conll(annotated(6), roles), "--type", kind, *["--l2", 1] * (kind == "lbfgs"))
    words = ["met", "Mira", "Holt", "there"]
    listed = predict(model, "\n".join(words) + "\n", "--nbest", 1000).split("# rank")[1:]
    paths = [([line.split()[1] for line in each.split("\n")[1:5]], float(each.split()[4])) for each in listed]
    assert sum(probability for _, probability in paths) == pytest.approx(1, abs=1e-4)
    ((entity,),) = Predictor(model).spans([" ".join(words)])
    wanted = [f"{roles[0]}-PER", f"{roles[2]}-PER"]
    expected = sum(probability for path, probability in paths if path[1:3] == wanted and path[3] != "I-PER")
    assert found([entity]) == [(4, 13, "PER")] and entity["confidence"] == pytest.approx(expected, abs=1e-4)
    assert expected < 0.999


def test_a_text_on_each_line():
    model, lines = train(export(annotated(99))), ["  We met Jo there!", "", " ", 'In "Oslo"\u2028 it rained']
    printed = predict(model, "\r\n".join(lines), "--format=text", "--spans").split("\n")[:-1]
    assert [json.loads(line)["text"] for line in printed] == lines
    assert [found(json.loads(line)["predicted"]) for line in printed] == [[(9, 11, "PER")], [], [], [(4, 8, "LOC")]]
    assert predict(model, "We met Jo-Jo\n", "--format=text").split()[::2] == ["We", "met", "Jo", "-", "Jo"]
    assert Predictor(model).spans([]) == [] and Predictor(model).spans([""]) == [[]]


def test_a_score_is_by_the_offsets_and_the_spans_do_not_help_the_tokeniser():
    model = train(export(annotated(99)))
    records = [doccano("We met Jo there!", spans) for spans in ([(6, 10, "PER")], [(7, 8, "PER")], [(7, 9, "LOC")])]
    records.append(doccano("We met Joanna there!", [(7, 9, "PER")]))
    counts = scores(json_lines(records), "--model", model, "--errors", 1)
    assert (counts["support"], counts["correct"], counts["errors"][0]["context"]) == (4, 1, "We met [Jo] there !")


@pytest.mark.parametrize("as_input", [export, as_conll])
def test_spans_that_are_given_are_held(as_input):
    model, text = train(as_input(annotated(99))), "Today Mira Holt flew to Oslo."
    for span in (6, 10, "PER"), (0, 5, "LOC"):
        entities = json.loads(predict(model, export([(text, [span])]), "--format=spans", "--hold"))["predicted"]
        assert found(entities)[0] == span and entities[0]["confidence"] == 1 and found(entities)[-1] == (24, 28, "LOC")


def test_make_trains_scores_and_takes_a_correction():
    correction = [("We met Oslo Berg there, at last!", [(7, 16, "PER")])]
    train_file, test_file = (
        write("a.json", json.dumps([doccano(*each) for each in annotated(60)])),
        write("b.jsonl", export(annotated(9, 5))),
    )
    assert "test F1 100.00" in make(INPUT=train_file, TEST=test_file, DEV="20%", SHARD=2, ITER=5).stdout
    model = train(export(correction), "--init", "output.mp")
    assert found(Predictor(model).spans([correction[0][0]])[0]) == correction[0][1]
    assert scores(Path(test_file).read_text(), "--model", model)["f1"] == 1


def test_what_cannot_give_spans_says_why():
    words = "--input", write("text", "Jo left\n"), "--format=text", "--spans"
    for name, cause in ("mp.conllu", "labels such as B-PER"), ("mp.conll", "needs 2 columns"), ("mp.vw", "reads vw"):
        assert cause in refusal("predict-mp", "--model", RELEASED / "2" / f"{name}.model", *words)
        with pytest.raises(ValueError, match=cause):
            Predictor(RELEASED / "2" / f"{name}.model").spans(["Jo left"])
    model = train(export(annotated(9)))
    assert "--format text --spans" in refusal("predict-mp", "--model", model, *words[:2])
    for texts in "Jo left", [None], [["Jo"]], ["\ud83d"]:
        with pytest.raises(ValueError, match="text"):
            Predictor(model).spans(texts)
    assert call("predict-mp", "--model", model, "--input", write("empty", "")).stdout == ""
