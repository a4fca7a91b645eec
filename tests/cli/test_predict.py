import math

import pytest

import perceptron
from tests.cli.tools import call, predict, refusal, scores, train, weights
from tests.support import libsvm_text, write


def word(number, form, upos="_", xpos="_"):
    return f"{number}\t{form}\t_\t{upos}\t{xpos}\t_\t0\troot\t_\t_\n"


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("a DT O\n# NN O\n", "a DT O X\n# NN O Y\n"),
        ("a DT\n# NN", "a DT X\n# NN Y\n"),
        ("a\tDT\tX\nDa Nang\tNN\tY\n", "a\tDT\tX\tX\nDa Nang\tNN\tY\tY\n"),
        ("\n\na\tDT\n\t\n\n#\tNN\n\n\n", "\n\na\tDT\tX\n\t\n\n#\tNN\tY\n\n\n"),
        ("-DOCSTART- -X- O\n\na DT X\n", "-DOCSTART- -X- O\n\na DT X X\n"),
        ("\ufeffa DT\r\n\r\n", "a DT X\n\n"),
        ("", ""),
    ],
)
def test_conll_gains_a_column_and_keeps_all_other_lines(given, expected):
    assert predict(train("a DT X\n# NN Y\n\n# NN Y\n\na DT X\n\n" * 3), given) == expected


def test_bare_tokens_may_hold_spaces():
    assert predict(train("Da Nang\tB-LOC\nrocks\tO\n"), "Da Nang\nrocks\nrocks\n").startswith(
        "Da Nang\tB-LOC\nrocks\tO\n"
    )


@pytest.mark.parametrize("column", ["upos", "xpos"])
def test_conllu_changes_only_the_column_that_was_learned(column):
    def sentence(*labels):
        first, second = (word(n + 1, form, **{column: labels[n]}) for n, form in enumerate(["do", "n't"]))
        return "# text = don't\n" + word("1-2", "don't") + first + second + word("2.1", "go", "VERB") + "\n"

    model = train(sentence("AUX", "PART"), "--label", column)
    assert predict(model, sentence("_", "_")) == predict(model, sentence("X", "X")) == sentence("AUX", "PART")


def test_crfsuite_gains_a_column_with_or_without_labels():
    model = train("A\tw=a\tp:0.5\nB\tw=b\\:c\n\n")
    assert predict(model, "B\tw=a\n?\tw=b\\:c\n\n") == "B\tw=a\tA\n?\tw=b\\:c\tB\n\n"
    assert predict(model, "\tw=a\n\tw=b\\:c\n") == "\tw=a\tA\n\tw=b\\:c\tB\n"
    assert predict(model, "?\tw=a\n") == "?\tw=a\tA\n"
    assert "start its line with a tab" in refusal("predict-mp", "--model", model, "--input=-", stdin="w=a\tp:0.5\n")


def test_colons_are_plain_text_through_every_tool():
    text = "at IN\n9:30 CD\n: :\n"
    train(text, "--template", write("template", "U0:%x[0,0]\nB\n"))
    call("merge-mp", "model", "model", "--output", "mixed")
    assert {("U0:9:30", "CD"), ("U0::", ":"), ("B", "CD -> :")} <= weights("mixed").keys()
    assert predict("mixed", text) == "at IN IN\n9:30 CD CD\n: : :\n"
    assert scores(text, "--model", "mixed")["labels"][":"]["recall"] == 1


def test_several_files_do_not_fuse():
    write("part1", "a")
    write("part2", "b\n")
    assert call("predict-mp", "--model", train("a X\n\nb Y\n"), "--input", "part*").stdout == "a\tX\n\nb\tY\n"


@pytest.mark.parametrize("kind", ["mp", "logistic"])
def test_every_row_gets_a_label_in_its_shortest_form(kind):
    model = train("+1 1:1\n1.0 1:1\n-1 2:1\n" * 5, "--type", kind)
    assert predict(model, "1 2:1\n1:1\n-1 2:1 99:1\n1 99:1\n-1\n").split() == ["-1", "1", "-1", "1", "1"]


def test_rows_keep_their_order_across_blocks():
    expected = [str(number * number % 7 % 2) for number in range(6000)]
    text = "".join(f"{label}:1 # {'x' * 1000}\n" for label in expected)
    assert predict(train("0 0:1\n1 1:1\n"), text).split() == expected


@pytest.mark.parametrize("kind", ["mp", "logistic"])
@pytest.mark.parametrize("classes", [2, 3])
def test_scores_follow_from_the_dumped_weights(kind, classes):
    model, test = train(libsvm_text(100, classes=classes), "--type", kind), libsvm_text(10, seed=1)
    known, labels = weights(model), list(map(str, range(classes)))
    header, *rows = (line.split("\t") for line in predict(model, test, "--scores").splitlines())
    assert header == ["prediction", *labels]
    assert [row[0] for row in rows] == predict(model, test).split()
    for line, (best, *printed) in zip(test.splitlines(), rows, strict=True):
        features = [entry.split(":") for entry in [*line.split()[1:], "(bias):1"]]
        expected = [sum(known.get((name, label), 0) * float(value) for name, value in features) for label in labels]
        if kind == "logistic":
            expected = [math.exp(score) / sum(map(math.exp, expected)) for score in expected]
        assert list(map(float, printed)) == pytest.approx(expected, abs=1e-4)
        assert best == labels[expected.index(max(expected))]


def test_scores_of_sequences_have_a_blank_line_after_each_sentence():
    lines = predict(train("a X\nb Y\n\nb Y\n"), "a\nb\n\nb\n", "--scores").splitlines()
    assert [line.split("\t")[0] for line in lines] == ["prediction", "X", "Y", "", "Y", ""]
    assert {line.count("\t") for line in lines if line} == {2}


def test_dump_lists_the_largest_weights_first():
    model = train(libsvm_text(100, classes=3))
    sizes = list(map(abs, weights(model).values()))
    assert sizes == sorted(sizes, reverse=True) and min(sizes) > 0
    everything = call("dump-mp", "--model", model).stdout.splitlines()
    assert call("dump-mp", "--model", model, "--top", 5).stdout.splitlines() == everything[:5]


def test_a_model_of_very_many_columns_reads_in_linear_time():
    perceptron.SequenceTagger(n_shards=1, template=write("template", "U:%x[0,0]\n")).fit(
        [[["a"] * 60_000]], [["A"]]
    ).save("wide")
    assert "expected 60000" in refusal("predict-mp", "--model", "wide", "--input", write("words", "a\n"))


@pytest.mark.parametrize("command", [["predict-mp", "--input", "model.txt"], ["dump-mp"]])
def test_text_is_not_written_over_another_model(command):
    rows = "yes 1:1\nno 2:1\n"
    assert "is a model" in refusal(*command, "--model", train(rows), "--output", train(rows, model="other"))
