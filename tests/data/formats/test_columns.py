"""Which column of a file of tokens is what."""

import json
import random
from pathlib import Path

import pytest

from tests.cli.tools import call, predict, refusal, scores, train, weights
from tests.data.formats.samples import conllu_row, sentence_lengths
from tests.make.runs import make
from tests.support import examples_of, read_shard, write

SENTENCES = [
    [("Mira", "NNP", "B-PER"), ("Holt", "NNP", "I-PER"), ("left", "VBD", "O")],
    [("Avenby", "NNP", "B-LOC"), ("votes", "VBZ", "O")],
]
WORDS_AND_TAGS = [(tag, word) for sentence in SENTENCES for word, _, tag in sentence]


def laid_out(pattern, before=""):
    """The pattern has {n} for the token's number, and {word}, {pos} and {tag}."""
    return "\n".join(
        before
        + "".join(pattern.format(n=n, word=word, pos=pos, tag=tag) + "\n" for n, (word, pos, tag) in enumerate(each, 1))
        for each in SENTENCES
    )


def tokens(content, template="U%x[0,0]", **description):
    """(label, what the template makes of the token)."""
    _, shard = read_shard(content, template=write("template", template), **description)
    return [(label, "".join(features)[1:]) for label, features in examples_of(shard)]


def training_refusal(content, *flags):
    return refusal("train-mp", "--input", write("input", content), "--output", "model", *flags)


def training_warnings(content, *flags):
    return call("train-mp", "--input", write("input", content), "--output", "model", *flags).stderr


@pytest.mark.parametrize(
    ("pattern", "description"),
    [
        ("{n}\t{word}\t{tag}", {"columns": "_,word,tag"}),
        ("{n}\t{word}\t{tag}\t-\tcoder1", {"columns": "_ word label _ _"}),
        ("{tag} {word}", {"columns": "label,word"}),
        ("{tag}\t{word}\t{pos}", {"columns": "NER,word,_", "label": "ner"}),
        ("{word} {tag} O", {"columns": "word,outer,_"}),
    ],
)
def test_named_columns(pattern, description):
    assert tokens(laid_out(pattern), **description) == WORDS_AND_TAGS


def test_templates_count_the_columns_that_are_left():
    found = tokens(laid_out("{n} {word} {tag} x {pos}"), "U%x[0,1]/%x[0,0]", columns="_,word,label,_,pos")
    assert found[0] == ("B-PER", "NNP/Mira")


@pytest.mark.parametrize(
    ("pattern", "setting"),
    [
        ("{n}\t{word}\t{tag}", "COLUMNS=_,word,label "),
        ("7-{n} {word} {pos}", "COLUMNS=_,word,label "),
        ("{n}\t{word}\t{tag}\t-\tcoder1", "COLUMNS=_,word,label,_,_ "),
        ("{n}\t{word}\t{tag}\tO", "COLUMNS=_,word,label,_ "),
        ("{tag}\t{word}", "COLUMNS=label,word "),
    ],
)
def test_a_word_column_without_words_is_refused_with_the_setting(pattern, setting):
    assert setting in training_refusal(laid_out(pattern))
    assert training_warnings(laid_out(pattern), "--columns", setting.partition("=")[2].strip()) == ""


def test_a_long_file_with_the_label_first_leads_to_columns():
    text = "".join(f"{'O' if number % 3 else 'B-X'}\tw{number}\n" + "\n" * (number % 5 == 4) for number in range(90))
    assert "COLUMNS" in training_refusal(text)
    assert tokens(text, columns="label,word")[:2] == [("B-X", "w0"), ("O", "w1")]


@pytest.mark.parametrize("pattern", ["{word}\t{tag}\tO", "{word} {tag} coder1", "{word} {tag} {pos}"])
def test_chunk_tags_that_are_not_the_label_are_refused(pattern):
    assert "COLUMNS=word,label,_ " in refusal("train-mp", "--input", write("input", laid_out(pattern)), "--output", "m")


def test_a_sparse_nested_column_is_refused():
    write("input", "Bank B-ORG O\nof I-ORG O\nAvenby I-ORG B-LOC\n\nOslo B-LOC O\n")
    assert "COLUMNS=word,label,_ " in refusal("train-mp", "--input", "input", "--output", "model")


def test_a_constant_label_gets_a_warning():
    assert "every token has the label coder1" in training_warnings(laid_out("{word} {pos} coder1"))


def test_plausible_layouts_get_no_warning():
    assert training_warnings(laid_out("{word} {pos} B-NP {tag}")) == ""
    assert training_warnings(laid_out("{n} {word} {tag}"), "--template", write("template", "U%x[0,1]")) == ""


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--columns", "word,label"], "found 3 columns, and COLUMNS (--columns) names 2"),
        (["--columns", "word,word,label"], "names word twice"),
        (["--columns", "_,_,label"], "must name the word and the label"),
        (["--columns", "word,pos,tag", "--label", "tags"], "did you mean tag?"),
        (["--label", "tag"], "needs COLUMNS"),
    ],
)
def test_bad_names(flags, message):
    assert message in training_refusal(laid_out("{word} {pos} {tag}"), *flags)


def test_the_model_keeps_the_layout():
    text = laid_out("{n}\t{word}\t{tag}\tcoder1")
    model = train(text, "--columns", "_,word,label,_")
    assert scores(text, "--model", model)["f1"] == 1
    assert predict(model, text) == laid_out("{n}\t{word}\t{tag}\tcoder1\t{tag}")
    assert predict(model, laid_out("{n}\t{word}\tcoder1")) == laid_out("{n}\t{word}\tcoder1\t{tag}")
    assert predict(model, laid_out("{word}")) == laid_out("{word}\t{tag}")
    assert predict(model, laid_out("{pos} {word}"), "--columns", "_,word") == laid_out("{pos} {word} {tag}")
    assert scores(laid_out("{tag} {word}"), "--model", model, "--columns", "label,word")["f1"] == 1
    assert scores(predict(model, text), "--columns", "_,_,gold,_,predicted")["f1"] == 1
    assert weights(train(laid_out("{word} {tag}"), model="plain")) == weights(model)


def test_a_model_without_names_reads_named_columns_in_order():
    model = train(laid_out("{word} {pos} {tag}"))
    assert scores(laid_out("{tag} {n} {word} {pos}"), "--model", model, "--columns", "label,_,a,b")["f1"] == 1
    further = train(laid_out("{n} {word} {pos} {tag}"), "--init", model, "--columns", "_,w,p,t", model="further")
    assert scores(laid_out("{n} {word} {pos} {tag}"), "--model", further)["f1"] == 1


def test_make_says_what_it_understood():
    done = make(INPUT=write("input", laid_out("{n} {word} {tag}")), COLUMNS="_,word,ner", SHARD=2, ITER=1)
    first_line = done.stdout.splitlines()[0]
    assert first_line.endswith("4 labels, 2 shards; conll, ner from word: O, B-LOC, B-PER, I-PER (IOB2)")


@pytest.mark.parametrize("pattern", ["{word}\t{tag}", "{word} {tag}", "{word} _ _ {tag}"])
@pytest.mark.parametrize("comment", ["# sent_id = s1\n", "#\thttp://example.org\t[2009]\ta\tb\tc\n# text = a b c d\n"])
def test_comments(pattern, comment):
    text = laid_out(pattern, comment)
    assert tokens(text) == WORDS_AND_TAGS
    predicted = predict(train(text), text)
    assert predicted == laid_out(pattern + pattern[6] + "{tag}", comment)
    assert scores(predicted)["f1"] == 1


def test_comments_and_hashtags_among_bare_tokens():
    model = train("#rain\tX\n#\tX\n\nit\tY\n")
    assert predict(model, "# sent_id = 1\n#rain\n\n#\nit\n") == "# sent_id = 1\n#rain\tX\n\n#\tX\nit\tY\n"


def test_a_short_line_inside_a_sentence_is_no_comment():
    assert "input:2: expected 2" in training_refusal("a\tX\n#rain\nb\tY\n")


@pytest.mark.parametrize("blank", [" \tO", "\tO"])
def test_blank_tokens(blank):
    text = f"Mira\tB-PER\n{blank}\nleft\tO\n"
    assert tokens(text) == [("B-PER", "Mira"), ("O", ""), ("O", "left")]
    assert predict(train(text), text) == f"Mira\tB-PER\tB-PER\n{blank}\tO\nleft\tO\tO\n"


def test_a_blank_token_between_spaces_unless_all_lines_are_indented():
    assert tokens("Mira B-PER\n  O\nleft O\n") == [("B-PER", "Mira"), ("O", ""), ("O", "left")]
    assert "input:2: expected 2 columns, found 1" in training_refusal("  Mira B-PER\n  Holt\n  left O\n")


def test_spaces_in_every_line_of_a_file_with_tabs():
    text = "He PRP\tB-NP\nruns VBZ\tB-VP\n"
    assert "both separate its 3 columns" in training_warnings(text)
    assert tokens(text, "U%x[0,1]") == [("B-NP", "PRP"), ("B-VP", "VBZ")]
    assert scores(text, "--model", "model")["f1"] == 1
    assert predict("model", text) == "He PRP\tB-NP B-NP\nruns VBZ\tB-VP B-VP\n"
    assert training_warnings(text, "--dialect", "separator=tab") == ""
    assert ("Uword[0]:He PRP", "B-NP") in weights("model")


def test_scoring_what_paste_joined():
    assert scores("He PRP B-NP\tB-NP\nruns VBZ B-VP\tB-NP\n\t\n")["accuracy"] == 0.5


def test_second_words_are_not_taken_for_labels():
    model = train("Port Avenby\tB-LOC\nvotes\tO\n\nNew Dunmere\tB-LOC\n")
    assert predict(model, "Port Avenby\nNew Dunmere\n") == "Port Avenby\tB-LOC\nNew Dunmere\tB-LOC\n"
    assert predict(model, "votes O\n") == "votes O O\n"
    assert predict(model, "votes ?\n") == "votes ? O\n"
    assert predict(model, "Port Avenby\tB-LOC\n") == "Port Avenby\tB-LOC\tB-LOC\n"


def test_the_boundary_of_conlleval():
    assert sentence_lengths("a B-X\n-X- O\nb I-X\n-X-ray O\n") == [1, 2]
    assert scores("a B-X B-X\n-X- -X- -X-\nb I-X B-X\n")["f1"] == 1


def test_conllu_with_other_columns_as_features():
    text = conllu_row(1, "dogs", "NOUN", feats="Number=Plur") + conllu_row(2, "and", "CCONJ")
    found = tokens(text, "U%x[0,0]/%x[0,1]", columns="FORM,UPOS", label="feats")
    assert found == [("Number=Plur", "dogs/NOUN"), ("_", "and/CCONJ")]
    assert "cannot also be a feature" in training_refusal(text, "--columns", "form,upos")
    model = train(text, "--columns", "form,upos", "--label", "feats")
    assert predict(model, text.replace("Number=Plur", "_")) == text
    bare = write("bare", conllu_row(1, "dogs"))
    assert "predicts from upos" in refusal("predict-mp", "--model", model, "--input", bare)


def test_unannotated_is_not_a_label():
    text = conllu_row(1, "a", "X") + conllu_row(2, "b") + conllu_row(3, "c", "Y") + "\n" + conllu_row(1, "d")
    assert tokens(text, "U%x[-1,0]") == [("X", "_B-1"), (None, "a"), ("Y", "b")]
    assert sentence_lengths(text) == [3]
    warnings = training_warnings(text)
    assert "1 token with no label was left out" in warnings and "1 token has no label, and may have any" in warnings
    found = scores(text, "--model", "model")
    assert (found["examples"], found["unlabelled"], list(found["labels"])) == (2, 2, ["X", "Y"])
    assert "_\t_\t_\t_\t_\t_\t_\t_" not in predict("model", text)
    assert "xpos is _" in call("train-mp", "--input", "input", "--output", "m", "--label", "xpos", status=2).stderr


def test_the_lemma_of_an_underscore():
    assert tokens(conllu_row(1, "_", "SYM") + conllu_row(2, "a", "X"), label="lemma") == [("_", "_"), (None, "a")]


PLUS = "# global.columns = ID FORM UPOS NER\n" + laid_out("{n}\t{word}\t{pos}\t{tag}")


def test_conllu_plus():
    assert tokens(PLUS)[0] == ("NNP", "Mira")
    assert tokens(PLUS, label="NER") == WORDS_AND_TAGS
    model = train(PLUS, "--label", "ner")
    assert predict(model, PLUS.replace("B-PER", "_")) == PLUS
    assert scores(PLUS.partition("\n")[2], "--model", model)["f1"] == 1
    assert scores("# global.columns = NER FORM\n" + laid_out("{tag}\t{word}"), "--model", model)["f1"] == 1
    assert "set LABEL" in training_refusal(PLUS.replace("UPOS", "POS"))


def test_more_than_ten_columns():
    rows = laid_out("{n}\t{word}\t_\t{pos}" + "\t_" * 6 + "\t{tag}")
    header = "# global.columns = ID FORM LEMMA UPOS XPOS FEATS HEAD DEPREL DEPS MISC PARSEME:MWE\n"
    assert tokens(header + rows, label="parseme:mwe") == WORDS_AND_TAGS
    assert "COLUMNS=_,word," in training_refusal(rows)
    assert "global.columns" in training_refusal(rows, "--format", "conllu")


def test_each_shard_of_conllu_plus_names_its_columns():
    call("split-train", "--input", write("input", PLUS), "--shard", 2, "--prefix", "part")
    parts = [tokens(Path(f"part.{number}").read_text(), label="ner") for number in (1, 2)]
    assert sorted(parts[0] + parts[1]) == sorted(WORDS_AND_TAGS)


def json_lines(**keys):
    """Each key is that of the column with this number."""
    return "".join(
        json.dumps({"id": "s", **{key: [token[column] for token in each] for key, column in keys.items()}}) + "\n"
        for each in SENTENCES
    )


def test_json_lines():
    assert tokens(json_lines(tokens=0, tags=2)) == WORDS_AND_TAGS
    assert tokens(json_lines(ner_tags=2, pos_tags=1, tokens=0)) == WORDS_AND_TAGS
    assert tokens(json_lines(text=0, entities=2)) == WORDS_AND_TAGS
    assert tokens(json_lines(a=1, b=2, c=0), "U%x[0,0]/%x[0,1]", columns="c,a,b")[0] == ("B-PER", "Mira/NNP")
    with_gap = '{"tokens": ["a b", "c", "d"], "tags": ["3", null, "0"]}\n'
    assert tokens(with_gap) == [("3", "a b"), (None, "c"), ("0", "d")]
    assert "COLUMNS" in training_refusal(json_lines(tokens=0, pos=1, ner=2))


def test_json_lines_give_the_model_of_conll_and_get_their_predictions():
    model = train(json_lines(tokens=0, tags=2))
    assert weights(model) == weights(train(laid_out("{word} {tag}"), model="plain"))
    predicted = predict(model, '{"tokens": []}\n\n' + json_lines(tokens=0))
    assert [json.loads(line)["predicted"] for line in predicted.splitlines()] == [
        [],
        ["B-PER", "I-PER", "O"],
        ["B-LOC", "O"],
    ]
    assert scores(json_lines(tokens=0, tags=2), "--model", model)["f1"] == 1


def test_json_lines_under_make():
    done = make(INPUT=write("input", json_lines(tokens=0, tags=2) * 3), SHARD=2, ITER=2, TEST="input")
    assert "15 tokens" in done.stdout and "jsonl, tags from tokens" in done.stdout and "test F1 100.00" in done.stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"tokens": ["a", "b"], "tags": ["O"]}', "tokens has 2 items, and tags has 1"),
        ('{"tokens": ["a"], "tags": ["O"]', "not JSON"),
        ('{"text": ["a"], "tags": ["O"]}', "has no list named tokens"),
        ('{"tokens": [["a"]], "tags": ["O"]}', "each item of tokens must be"),
        ('{"tokens": ["\\ud83d"], "tags": ["O"]}', "tokens has half of a surrogate pair"),
        ("[" * 100_000, "the JSON is nested too deeply"),
    ],
    ids=range(6),
)
def test_bad_json_lines(line, message):
    assert f"input:3: {message}" in training_refusal(json_lines(tokens=0, tags=2) + line + "\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Mira/NNP left/VBD\n", "a sentence a line, in words such as Mira/NNP"),
        ("Mira_NNP left_VBD ._.\nGo_VB\n", "a sentence a line"),
        ("Sentence,Word,Tag\n1,Mira,B-PER\n1,left,O\n", "a CSV of tokens"),
        ("1 0:3:1 1:7:1\n", "'0:3:1' is libffm's field:index:value"),
    ],
)
def test_layouts_that_are_not_read_are_named(text, message):
    assert message in training_refusal(text)


def test_chunk_labels_in_a_table_get_a_warning():
    text = "Word,Tag\nMira,B-PER\nHolt,I-PER\nleft,O\n"
    assert "a CSV of tokens" in training_warnings(text, "--formula", "Tag ~ Word")


@pytest.mark.parametrize("seed", range(20))
def test_any_layout_gives_the_same_tokens(seed):
    rng = random.Random(seed)
    columns = [
        ("{word}", "word"),
        ("{tag}", "label"),
        *rng.sample([("{n}", "_"), ("x", "_"), ("{pos}", "_")], seed % 4),
    ]
    rng.shuffle(columns)
    patterns, names = zip(*columns, strict=True)
    text = laid_out(rng.choice(["\t", " ", "  "]).join(patterns), rng.choice(["", "# id = 7\n"]))
    assert tokens(text, columns=",".join(names)) == WORDS_AND_TAGS
