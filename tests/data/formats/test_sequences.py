import pytest

from perceptron.cli import dump, evaluate, merge
from perceptron.core.errors import UserError
from perceptron.models.files import open_model
from tests.data.formats.samples import conllu_row, predicted, prepared, sentence_lengths, trained
from tests.support import examples_of, read_shard, write


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("# # B-NP\n40 CD I-NP\n\n#rain NN B-NP\n", [["#", "40"], ["#rain"]]),
        ("at IN\n9:30 CD\n: :\n", [["at", "9:30", ":"]]),
        ("Da Nang\tB-LOC\nrocks\tO\n", [["Da Nang", "rocks"]]),
        ("a\tX\n\t\nb\tY\n\n\n", [["a"], ["b"]]),
        ("-DOCSTART- O\nOslo B-LOC\nvotes O\n", [["Oslo", "votes"]]),
        ("a X\n -DOCSTART- -X- O O\nb Y\n", [["a"], ["b"]]),
        ("  a     X\nlonger  Y\n", [["a", "longer"]]),
        ("a\t\tX\nlonger \t Y\n", [["a", "longer"]]),
        ('" X\nb Y\n\n" X\n', [['"', "b"], ['"']]),
    ],
)
def test_conll_tokens(text, sentences):
    _, shard = read_shard(text, template=write("template", "U%x[0,0]"))
    assert [features for _, features in examples_of(shard)] == [{f"U{word}": 1} for word in sum(sentences, [])]
    assert sentence_lengths(text) == list(map(len, sentences))


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("a A X\nb B Y\n\nc Z\n", 4),
        ("a X\nb B Y\nc C Z\n", 1),
        ("a X\nb Y\nDa Nang Z\n", 3),
        ("a\tA\tX\nb\t\tY\nc\tC\tZ\n", 2),
        ("a\tX\nb Y\nc\tZ\n", 2),
    ],
)
def test_a_row_with_other_columns_is_refused_with_its_line(text, line):
    with pytest.raises(UserError, match=f"^input:{line}: expected"):
        read_shard(text)


def test_colons_are_plain_text_through_train_merge_dump_and_predict(capfd):
    text = "at IN\n9:30 CD\n: :\n"
    merge.main([trained(text, model="a"), trained(text, model="b"), "--output", "merged"])
    dump.main(["--model", "merged"])
    assert {("Uword[0]:9:30", "CD"), ("Uword[0]::", ":")} <= {
        tuple(line.split("\t")[:2]) for line in capfd.readouterr().out.splitlines()
    }
    assert predicted("merged", text) == "at IN IN\n9:30 CD CD\n: : :\n"


def test_predict_keeps_the_document_marker_and_takes_files_without_labels():
    model = trained("Da Nang\tB-LOC\nvotes\tO\n")
    assert (
        predicted(model, "-DOCSTART-\tO\nDa Nang\tO\nvotes\tO\n") == "-DOCSTART-\tO\nDa Nang\tO\tB-LOC\nvotes\tO\tO\n"
    )
    assert predicted(model, "votes\n\nDa Nang\nvotes") == "votes\tO\n\nDa Nang\tB-LOC\nvotes\tO\n"


def test_an_unseen_label_is_wrong_and_listed_with_one_warning(capfd):
    model = trained("a X\n\nb Y\n")
    evaluate.main(["--model", model, "--input", write("test", "-DOCSTART- O\na X\n\nb NEW\n\nb NEW\n\nb Y\n")])
    out, err = capfd.readouterr()
    assert "50.00%" in out.split("NEW")[0]
    assert "recall:   0.00%" in next(line for line in out.splitlines() if "NEW" in line)
    assert (err.count("warning"), "NEW" in err) == (1, True)


def test_bio_forbids_a_chunk_that_changes_its_kind():
    model = trained("Ann B-PER\n\nSan B-LOC\nJose I-LOC\n", "--template", write("template", "U%x[0,0]"))
    assert predicted(model, "Ann\nJose\n", "--bio=false").split()[1::2] == ["B-PER", "I-LOC"]
    first, second = predicted(model, "Ann\nJose\n").split()[1::2]
    assert second != "I-LOC" or first == "B-LOC"


def treebank(*labels):
    return "".join(
        [
            "# text = del mar\n",
            conllu_row("1-2", "del"),
            conllu_row(1, "de", labels[0]),
            conllu_row(2, "#", labels[1]),
            conllu_row("2.1", "unsaid", "VERB"),
            conllu_row(3, "10 000", labels[2]),
            "\n",
        ]
    )


def test_conllu_has_words_alone_as_tokens_and_predict_copies_the_rest():
    assert sentence_lengths("# newdoc\n\n" + treebank("A", "B", "C")) == [3]
    assert predicted(trained(treebank("A", "B", "C")), treebank("_", "_", "_")) == treebank("A", "B", "C")


def test_conllu_ids_that_start_again_start_a_sentence():
    assert sentence_lengths(treebank("A", "B", "C")[:-1] * 2) == [3, 3]


def test_no_other_conllu_column_leaks_into_the_features():
    gold = dict.fromkeys(["lemma", "xpos", "feats", "head", "deprel", "deps", "misc"], "gold")
    assert prepared(conllu_row(1, "a", "X", **gold)) == prepared(conllu_row(1, "a", "X"))
    with pytest.raises(UserError, match="out of reach"):
        read_shard(conllu_row(1, "a", "X"), template=write("template", "U%x[0,1]"))


@pytest.mark.parametrize("column", ["lemma", "xpos", "feats", "deprel", "misc"])
def test_another_conllu_column_can_be_learned(column):
    text = conllu_row(1, "a", "X", **{column: "chosen"})
    as_plain_label = ["--type", "crf"] if column == "lemma" else []  # mp learns a lemma as an edit
    assert open_model(trained(text, "--label", column, *as_plain_label)).labels == ["chosen"]
    assert predicted("model", conllu_row(1, "a", "X")) == text


@pytest.mark.parametrize(
    "row", ["2\tb\t_\tX\n", conllu_row(2, "b").replace("\t", " "), conllu_row("x", "b"), conllu_row(2, "b", "")]
)
def test_a_bad_conllu_row_is_refused_with_its_line(row):
    with pytest.raises(UserError, match="^input:3: "):
        read_shard("# text\n" + conllu_row(1, "a", "X") + row, format="conllu")


@pytest.mark.parametrize(
    ("line", "label", "features"),
    [
        ("X\ta\tb:2\tc:-1e-0", "X", {"a": 1, "b": 2, "c": -1}),
        ("X\tw=9\\:30\tw=\\::2", "X", {"w=9:30": 1, "w=:": 2}),
        ("X\ta\\\\:2\tb\\n\tc\\", "X", {"a\\": 2, "b\\n": 1, "c\\": 1}),
        ("X\tw=Da Nang\t\t#\t", "X", {"w=Da Nang": 1, "#": 1}),
        ("X\ta\ta:2", "X", {"a": 3}),
        ("#", "#", {}),
        (":\ta", ":", {"a": 1}),
        ("\\:\ta", ":", {"a": 1}),
    ],
)
def test_crfsuite_attributes(line, label, features):
    assert examples_of(read_shard(line, format="crfsuite")[1]) == [(label, features)]


@pytest.mark.parametrize("line", ["X\tw=http://a", "X\ta:nan", "X\ta:1e999", "X\tw=:", "\ta", "X a b"])
def test_a_bad_crfsuite_line_is_refused_with_its_line(line):
    with pytest.raises(UserError, match="^input:3: "):
        read_shard(f"X\ta\n\n{line}\n", format="crfsuite")
