"""predict-mp's output stays in step with its input, and in its format."""

import pytest

from tests.cli.tools import predict, train
from tests.models.release import RELEASED

FOLDER = RELEASED / "2"


@pytest.mark.parametrize("flags", [[], ["--confidence"], ["--scores"]])
def test_a_blank_line_of_fasttext_is_an_empty_text(flags):
    model = train("__label__a one\n__label__b two\n__label__b three\n", "--type", "logistic")
    expected = predict(model, "unknown\none\nunknown\nunknown\ntwo\nunknown\n", *flags)
    assert predict(model, "\none\n\n \t\ntwo\n\n", *flags) == expected


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("mp.libsvm", []),
        ("mp.vw", ["--keep", "tag"]),
        *(("mp.conllu", ["--format", "text", *flags]) for flags in ([], ["--scores"], ["--nbest", 2])),
    ],
)
def test_any_other_blank_line_is_answered_by_one(name, flags):
    model = FOLDER / f"{name}.model"
    line = "Two words\n" if "text" in flags else model.with_name(f"input.{name[3:]}").read_text().splitlines(True)[0]
    header = predict(model, "", *flags)
    answer = predict(model, line, *flags).removeprefix(header)
    assert predict(model, f"\n\n{line}\n{line}{line}\n", *flags) == f"{header}\n\n{answer}\n{answer}{answer}\n"


def test_an_empty_cell_of_a_table_of_one_column_is_answered():
    model = train("y,town\na,Oslo\nb,Rome\nb,Bern\n", "--format", "csv", "--formula", "y ~ town")
    assert predict(model, "town\nOslo\n\nOslo\n\n") == predict(model, "town\nOslo\nNA\nOslo\nNA\n")


def test_a_sentence_without_tokens_has_its_place_among_the_scores():
    model = train('{"tokens": ["a"], "tags": ["X"]}\n')
    assert predict(model, '{"tokens": []}\n{"tokens": ["a"]}\n', "--scores") == "prediction\tX\n\nX\t0\n\n"


def word(number, form, misc):
    return f"{number}\t{form}\t_\tNOUN\t_\t_\t_\t_\t_\t{misc}\n"


def test_the_confidence_of_conllu_goes_in_misc():
    text = "# text = ab\n" + word("1-2", "ab", "_") + word(1, "a", "_") + word(2, "b", "Confidence=0.1|SpaceAfter=No")
    expected = text.replace("_\n2", "Confidence=1\n2").replace(
        "Confidence=0.1|SpaceAfter=No", "SpaceAfter=No|Confidence=1"
    )
    assert predict(train(text), text, "--confidence") == expected
    assert predict(train(word(1, "a", "_"), "--label", "misc"), word(1, "a", "x"), "--confidence") == word(
        1, "a", "Confidence=1"
    )
    plus = "# global.columns = ID FORM UPOS\n1\ta\tX\n"
    assert predict(train(plus), plus, "--confidence") == "# global.columns = ID FORM UPOS MISC\n1\ta\tX\tConfidence=1\n"
