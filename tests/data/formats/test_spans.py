"""Texts with spans, in the shapes that doccano, Prodigy and Label Studio export."""

import gzip
import json
import re
from itertools import pairwise
from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow import parquet

from perceptron.data.kernels.segmenting import sentence_starts, token_bounds
from tests.annotated import annotated, doccano, export, json_lines
from tests.cli.tools import call, refusal, scores, train
from tests.support import examples_of, read_shard, write

DOCUMENTS = annotated(20)


def objects(text, spans, start="start", end="end"):
    return [{start: first, end: last, "label": label} for first, last, label in spans]


def prodigy(text, spans, answer="accept", **more):
    tokens = [
        {"text": text[start:end], "start": start, "end": end} for start, end in zip(*token_bounds(text), strict=True)
    ]
    return {
        "text": text,
        "tokens": tokens,
        **({"spans": objects(text, spans)} if spans else {}),
        "answer": answer,
    } | more


def regions(text, spans):
    return [{"start": start, "end": end, "text": text[start:end], "labels": [label]} for start, end, label in spans]


def annotation(text, spans, **more):
    results = [{"type": "labels", "from_name": "ner", "value": region} for region in regions(text, spans)]
    others = [{"type": "choices", "value": {"choices": ["news"]}}, {"type": "relation", "from_id": "a", "to_id": "b"}]
    return {"id": 3, "result": others + results, "was_cancelled": False, "ground_truth": False} | more


def label_studio(text, spans):
    guess = annotation(text, [(0, 1, "GUESS")])
    return {"annotations": [annotation(text, spans)], "predictions": [guess], "data": {"ref": "x", "body": text}}


TOOLS = {
    "doccano 1.0": lambda text, spans: {
        "text": text,
        "annotations": objects(text, spans, "start_offset", "end_offset"),
    },
    "doccano 1.4": lambda text, spans: {"id": 1, "data": text, "label": spans},
    "doccano relations": lambda text, spans: {
        "text": text,
        "entities": objects(text, spans, "start_offset", "end_offset"),
        "relations": [{"from_id": 0, "to_id": 1, "type": "in"}],
    },
    "doccano intents": lambda text, spans: {"text": text, "cats": ["trip"], "entities": spans, "Comments": ["ok"]},
    "spreadsheet": lambda text, spans: {"text": text, "label": [[str(a), float(b), c] for a, b, c in spans]},
    "prodigy": prodigy,
    "label studio": label_studio,
    "label studio min": lambda text, spans: (
        {"text": text, "annotation_id": 4} | ({"ner": regions(text, spans)} if spans else {})
    ),
}
LAYOUTS = {
    "lines": json_lines,
    "array": json.dumps,
    "indented": lambda records: "\ufeff" + json.dumps(records, indent=2).replace("\n", "\r\n"),
    "objects": lambda records: "".join(json.dumps(record, indent=2) + "\n" for record in records),
    "compressed": lambda records: gzip.compress(json.dumps(records).encode()),
}


def sentences(*records, name="input", **description):
    """Each as `word/label` between spaces, with bare words for O."""
    content = records[0] if isinstance(records[0], str | bytes) else json_lines(records)
    _, shard = read_shard(content, name, template=write("words", "U%x[0,0]"), **description)
    tokens = [f"{next(iter(names))[1:]}/{label}".removesuffix("/O") for label, names in examples_of(shard)]
    return [" ".join(tokens[first:end]) for first, end in pairwise(shard.bounds)]


def messages(*records, flags=(), status=0):
    return call(
        "train-mp", "--input", write("input", json_lines(records)), "--output", "m", *flags, status=status
    ).stderr


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("tool", TOOLS)
def test_every_export_gives_the_same_sentences(tool, layout):
    expected = sentences(export(DOCUMENTS))
    assert expected[:2] == ["Nothing happened .", "We met Zoë/B-PER Ng/E-PER there , at last !"]
    assert sentences(LAYOUTS[layout]([TOOLS[tool](*document) for document in DOCUMENTS])) == expected


def test_spans_in_parquet():
    parquet.write_table(
        pa.Table.from_pylist([prodigy(text, spans) | {"spans": objects(text, spans)} for text, spans in DOCUMENTS]), "p"
    )
    assert sentences(Path("p").read_bytes()) == sentences(export(DOCUMENTS))


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Lee's well-known O'Neil, don't...", "Lee 's well - known O ' Neil , don 't ..."),
        ("$1,200.50 at 9:30; 10mg of B12.", "$ 1,200.50 at 9:30 ; 10 mg of B12 ."),
        ("l'Oréal 'as' cafe\u0301\u00a0नमस्ते", "l ' Oréal ' as ' cafe\u0301 नमस्ते"),
        ("ok👍🏽👨\u200d🚒🇳🇴🇸🇪❤\ufe0f\u200bgo\u200e", "ok 👍🏽 👨\u200d🚒 🇳🇴 🇸🇪 ❤\ufe0f go"),
        ("東京へiPhoneをไป", "東 京 へ iPhone を ไ ป"),
    ],
)
def test_tokens(text, tokens):
    assert [text[start:end] for start, end in zip(*token_bounds(text), strict=True)] == tokens.split(" ")


@pytest.mark.parametrize(
    "marked",
    [
        'It rained. |"We left!" |Then? |3 days.',
        "Dr. J. Holt of the U.S. Navy left. so did we",
        "東京。|「大阪。」|京都",
        "Oslo\r\n|Lima\r\nand more\n \n|end",
        "This line is as long as those of wrapped text, in New\nYork",
    ],
)
def test_sentences_of_a_document(marked):
    text = marked.replace("|", "")
    starts, ends = token_bounds(text)
    cuts = [starts[token] for token in sentence_starts(text, starts, ends)]
    assert [text[start:end] for start, end in pairwise([*cuts, len(text)])] == marked.split("|")


def test_a_text_without_stops_is_cut_into_sentences_that_fit():
    assert max(len(each.split()) for each in sentences(doccano("a " * 150_000, [(0, 1, "A")]))) == 2000


def test_spans_split_words_join_sentences_and_lose_their_outer_space():
    record = doccano("Osloers love Yahoo! Answers  now", [(0, 4, "LOC"), (12, 29, "ORG"), (7, 8, "NOTHING")])
    assert sentences(record) == ["Oslo/S-LOC ers love Yahoo/B-ORG !/I-ORG Answers/E-ORG now"]
    assert "1 span starting or ending inside a word" in messages(record)


def test_of_overlapping_spans_the_longest_trains_and_all_are_scored():
    record = doccano(
        "the Bank of Oslo", [(12, 16, "LOC"), (4, 16, "ORG"), (4, 16, "ORG"), (4, 16, "SHOP"), (12, 14, "X")]
    )
    assert sentences(record) == ["the Bank/B-ORG of/I-ORG Oslo/E-ORG"]
    assert "3 spans left out of training for overlapping" in messages(record)
    counts = scores(json_lines([record]), "--model", "m")
    assert (counts["support"], counts["found"], counts["correct"]) == (4, 1, 1)


def test_prodigy_s_answers_and_tokens():
    whole = prodigy("Jo left", [(0, 2, "PER")])
    records = [
        whole,
        prodigy("Oslo left", [(0, 4, "PER")], "reject"),
        prodigy("asdf", [], "ignore"),
        prodigy("Jo and Al", [(7, 9, "PER")], _view_id="ner"),
        whole
        | {
            "text": "Jo-Al\ncannot",
            "tokens": [{"start": 0, "end": 5}, {"text": "\n", "start": 0, "end": 1}, {"start": 6, "end": 9}],
            "spans": [],
        },
    ]
    assert sentences(*records) == ["Jo/S-PER left", "Jo/None and/None Al/S-PER", "Jo - Al can not"]
    assert "2 texts left out" in messages(*records)
    assert scores(json_lines(records), "--model", "m")["support"] == 1
    assert "nothing shows what is no entity" in messages(records[3], status=2)


def test_prodigy_s_stale_quotes_are_not_compared():
    span = {"start": 0, "end": 6, "token_start": 0, "token_end": 0, "text": "Eliš", "label": "PER"}
    assert sentences(prodigy("Eliška left", []) | {"spans": [span]}) == ["Eliška/S-PER left"]


@pytest.mark.parametrize(
    "name", ["18 Elm Street\nSpringfield", "Elm Street\r\n\r\nOslo", "Yahoo! Japan", "Messrs. Smith"]
)
def test_a_model_does_not_end_a_sentence_where_its_spans_go_on(name):
    record = doccano(f"It came. Send to {name} today", [(17, 17 + len(name), "TO")])
    assert len(sentences(record)) == 2
    assert "crossing" not in messages(*[record] * 20)
    assert scores(json_lines([record]), "--model", "m")["correct"] == 1


def test_a_rare_span_across_lines_does_not_join_them_all():
    records = [doccano("Jo\nAl", [(0, 2, "PER")])] * 200 + [doccano("Jo\nNg", [(0, 5, "PER"), (2, 3, "PER")])]
    assert sentences(*records)[-3:] == ["Jo/S-PER", "Al", "Jo/B-PER Ng/E-PER"]
    assert re.search("1 span crossing the end(.|\n)*1 span left out for holding no text", messages(*records))


@pytest.mark.parametrize("as_lists", [False, True])
def test_spans_in_parquet_have_hugging_face_s_names(as_lists):
    label = {"names": ["LOC", "PER"], "_type": "ClassLabel"}
    spans = {"start": [0], "end": [2], "label": [1]} if as_lists else [{"start": 0, "end": 2, "label": 1}]
    for feature in {"feature": {"label": label}}, [{"label": label}], {"label": {"feature": label}}:
        metadata = {"huggingface": json.dumps({"info": {"features": {"text": {}, "spans": feature}}})}
        parquet.write_table(pa.Table.from_pylist([{"text": "Jo left", "spans": spans}], metadata=metadata), "p")
        assert sentences(Path("p").read_bytes()) == ["Jo/S-PER left"]


def test_earlier_output_has_its_prediction_replaced():
    model = train(export(DOCUMENTS))
    once = call("predict-mp", "--model", model, "--input", write("texts", export(DOCUMENTS))).stdout
    assert call("predict-mp", "--model", model, "--input", write("again", once)).stdout == once


def test_label_studio_says_which_field_is_annotated():
    def task(value):
        result = {"to_name": "body", "value": value}
        return {"data": {"url": "a much longer string", "body": "Jo left"}, "annotations": [{"result": [result]}]}

    assert sentences(task({"start": 0, "end": 2, "labels": ["PER"]})) == ["Jo/S-PER left"]
    assert "regions of an image" in messages(task({"x": 1, "y": 2, "rectanglelabels": ["PER"]}), status=2)


def test_label_studio_s_annotations():
    def task(*annotations):
        return {"data": {"text": "Jo left"}, "annotations": list(annotations)}

    a, b = (annotation("Jo left", [(0, 2, label)]) for label in "AB")
    records = (
        task(),
        task(a | {"was_cancelled": True}),
        task(a, b),
        task(a | {"ground_truth": True}, b),
        task(a | {"result": []}),
    )
    assert sentences(*records) == ["Jo/S-B left", "Jo/S-A left", "Jo left"]


def in_utf16(text, spans):
    return [(*(len(text[:offset].encode("utf-16-le")) // 2 for offset in span[:2]), span[2]) for span in spans]


def test_offsets_may_count_code_points_or_utf16_units():
    documents = annotated(60, filler=lambda rng: rng.choice(["", "😀 ", "👨‍🚒🎉 "]))
    expected = sentences(export(documents))
    assert sentences(export((text, in_utf16(text, spans)) for text, spans in documents)) == expected
    assert {token for each in expected for token in each.split() if "S-" in token} == {"Jo/S-PER", "Oslo/S-LOC"}


def test_offsets_that_fit_both_ways_need_a_quote_or_a_setting():
    text = "😀在东京工作"
    record = doccano(text, [(3, 5, "LOC")])
    assert re.search("input:2: .*'京工'.*'东京'.*offsets=utf16", messages(doccano("a", []), record, status=2))
    for unit, word in ("utf16", "东"), ("codepoints", "京"):
        messages(record, flags=["--dialect", f"offsets={unit}"])
        assert f"Uword[0]:{word}\tB-LOC" in call("dump-mp", "--model", "m").stdout
    quoted = {"text": text, "label": [{"start": 3, "end": 5, "text": "东京", "labels": ["LOC"]}]}
    assert sentences(quoted) == ["😀 在 东/B-LOC 京/E-LOC 工 作"]


GOOD = '{"text": "Jo left", "label": [[0, 2, "PER"]]}'


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (GOOD + '\n{"text": "Jo", "label": [[0, 3, "PER"]]}', "input:2: the span from 0 to 3 does not lie"),
        (GOOD + '\n{"text": "Jo", "label": [[2, 0, "PER"]]}', "input:2: the span from 2 to 0"),
        (GOOD + '\n{"text": "Jo", "label": ["PER"]}', "input:2: 'PER' is not a span"),
        (GOOD + '\n{"text": "Jo", "label": [[0.5, 2, "PER"]]}', "input:2: .* is not a span"),
        (GOOD + '\n{"body": "Jo", "label": []}', "input:2: has no text named text, only body"),
        (GOOD + '\n{"text": "\\ud83d", "label": []}', "input:2: .*surrogate"),
        (
            '{"text": "Jo left", "label": [{"start": 1, "end": 3, "text": "Jo", "label": "A"}]}',
            "should be 'Jo', and is 'o '",
        ),
        ('{"text": "Jo", "a": [[0, 2, "A"]], "b": [[0, 2, "B"]]}', "has spans in a, b; .*LABEL"),
        (f'[{GOOD}, {{"text": "Al went", "label": [[0, 9, "A"]]}}]', "input:1: in 'Al went': the span"),
        (f'[\n{GOOD},\n\n{{"text":\n "Al",,}}]', "input:5: not JSON"),
        (f"[\n{GOOD}\n{GOOD}]", "input:3: expected an array of objects"),
        (f"[\n{GOOD},\n{GOOD}", "input:3: the JSON is cut short"),
        (f'[{GOOD},\n{{"text": "\udce9"}}]', "input:2: bytes that do not decode"),
        ("[]", "has no records"),
        (
            export((text, [(start, end - 1, label) for start, end, label in spans]) for text, spans in DOCUMENTS),
            "offsets do not fit",
        ),
        ("T1\tPER 0 2\tJo\n", "brat"),
    ],
)
def test_faults_are_named(content, cause):
    path = write("input", content.encode(errors="surrogateescape"))
    assert re.search(cause, refusal("train-mp", "--input", path, "--output", "m"))


def test_a_folder_of_brat_is_refused_by_name():
    Path("corpus").mkdir()
    write("corpus/a.txt", "Jo left.\n"), write("corpus/a.ann", "")
    write("corpus/b.txt", "Al left.\n"), write("corpus/b.ann", "T1\tPER 0 2\tAl\n")
    assert "brat" in refusal("train-mp", "--input", "corpus", "--output", "m")


def test_keys_can_be_named():
    record = {"title": "Oslo", "body": "Jo left", "places": [[0, 4, "LOC"]], "people": [[0, 2, "PER"]]}
    assert sentences(record, label="people") == ["Jo/S-PER left"]
    assert sentences(record, columns="title,places") == ["Oslo/S-LOC"]


def test_a_long_array_is_read_in_parts_by_any_number_of_jobs(monkeypatch):
    records = [doccano(*document) for document in annotated(300)]
    expected = Path(train(json_lines(records), "--shard", 4, "--iter", 1, model="lines")).read_bytes()
    monkeypatch.setenv("PERCEPTRON_JOB_SCALE", "0.0001")
    assert Path(train(json.dumps(records, indent=1), "--shard", 4, "--iter", 1)).read_bytes() == expected
