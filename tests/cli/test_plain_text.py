"""predict-mp --format text, and plain words for a model of CoNLL-U."""

import pytest

from tests.cli.tools import predict, refusal, train
from tests.models.release import RELEASED
from tests.support import write

WORDS = "Mr. N\nLee N\ndoes V\nn't R\n's P\nend. N\n. X\n\n"


def tokens_in(output):
    return [line.split("\t")[0] for line in output.splitlines()]


@pytest.mark.parametrize(
    ("line", "tokens"),
    [
        ("Mr. Lee doesn't end.", "Mr. Lee does n't end ."),
        ("Lee's (well-known) O'Neil, too...", "Lee 's ( well-known ) O'Neil , too ..."),
        ("$1,200.50 at 9:30, a,b", "$ 1,200.50 at 9:30 , a , b"),
        ("#tag @name: http://example.org/a?b=1.", "#tag @name : http://example.org/a?b=1 ."),
        ("«नमस्ते» cafe\u0301\u00a0👍🏽!", "« नमस्ते » café 👍🏽 !"),
        ("-X- -DOCSTART-", "- X - - DOCSTART -"),
    ],
)
def test_a_line_is_split_into_words_and_punctuation(line, tokens):
    assert tokens_in(predict(train(WORDS), line, "--format", "text")) == [*tokens.split(), ""]


def test_a_model_of_characters_gets_characters():
    model = train("".join(f"{character} {'BE'[place % 2]}\n" for place, character in enumerate("東京大学へ行く")))
    assert tokens_in(predict(model, "東京 ab。\n", "--format", "text")) == [*"東京ab。", ""]


@pytest.mark.parametrize("name", ["mp.conllu", "mp.jsonl", "crf.jsonl"])
@pytest.mark.parametrize("flags", [[], ["--confidence"], ["--scores"], ["--nbest", 2]])
def test_text_gives_what_its_tokens_give(name, flags):
    model = RELEASED / "2" / f"{name}.model"
    expected = predict(model, "Mira\nleft\n!\n\nKöpek\n\n", "--format", "conll", *flags)
    assert predict(model, "Mira left!\nKöpek\n", "--format", "text", *flags).split() == expected.split()


def test_a_model_of_conllu_takes_a_word_a_line():
    assert predict(RELEASED / "1" / "mp.conllu.model", "Köpek\n\n走る\n").split() == ["Köpek", "NOUN", "走る", "VERB"]
    assert predict(RELEASED / "1" / "mp.conllu.model", "#tag\n").startswith("#tag\t")


def test_text_is_refused_where_words_are_not_enough():
    words = "--input", write("text", "Dogs bark loudly at night\n")
    assert "needs 2 columns" in refusal(
        "predict-mp", "--model", RELEASED / "2" / "mp.conll.model", *words, "--format=text"
    )
    assert "reads table" in refusal("predict-mp", "--model", RELEASED / "2" / "tron.csv.model", *words, "--format=text")
    for model in train(WORDS), RELEASED / "2" / "mp.conllu.model":
        assert "--format text" in refusal("predict-mp", "--model", model, *words)
