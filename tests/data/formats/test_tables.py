"""Tables to features, against plain Python."""

import csv
import io
import math
import random
import statistics
from collections import Counter

import pyarrow as pa
import pytest
from pyarrow import parquet

from perceptron.core.errors import UserError
from perceptron.data.description import Description, LearnerNeeds
from perceptron.data.formats import splitting
from perceptron.data.formats.detect import detect_format
from perceptron.data.formats.readers import reader_for
from perceptron.data.formats.training_input import training_spec
from perceptron.data.io.sources import Source
from perceptron.data.specs import STANDARDISED
from tests.data.formats.test_any_bytes import check_arrays, mangled
from tests.support import examples_of, read_shard, write

CLEAN = 'y,city,size,note\n1,Oslo,1.5,a\n0,"Da, Nang",2.25,"b\nc"\n1,Zürich,,d\n0,Oslo,-4,e\n1,東京,8,f\n'
FORMULA = "y ~ city*size"


def examples(content, formula=FORMULA, **settings):
    return examples_of(read_shard(content, formula=formula, **settings)[1])


def refusal(content, formula=FORMULA, **settings):
    with pytest.raises(UserError) as error:
        read_shard(content, formula=formula, **settings)
    return str(error.value)


def saved(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def as_parquet(**columns):
    sink = io.BytesIO()
    parquet.write_table(pa.table(columns), sink, row_group_size=2)
    return sink.getvalue()


ROWS = list(csv.reader(io.StringIO(CLEAN)))
RESAVED = {
    "crlf and a mark": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "no last newline": CLEAN[:-1],
    "tabs": saved(ROWS, delimiter="\t"),
    "bars": saved(ROWS, delimiter="|"),
    "semicolons": saved(ROWS, delimiter=";"),
    "decimal commas": saved(ROWS, delimiter=";").replace(".", ","),
    "quoted decimal commas": saved(ROWS, quoting=csv.QUOTE_ALL).replace(".", ","),
    "spaces": CLEAN.replace(",", ", ").replace("Da,  ", "Da, "),
    "separate accents": CLEAN.replace("ü", "u\u0308"),
    "a title": "Cities, by size\n\n" + CLEAN,
    "a padded title": "y,,,\n,,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n0", "\n\n,,,\n0"),
    "joined files": CLEAN.replace("0,Oslo", "y,city,size,note\n0,Oslo"),
    "another order": saved(row[::-1] for row in ROWS),
    "row numbers": saved([number or "", *row] for number, row in enumerate(ROWS)),
    "undecodable and unused": CLEAN.encode().replace(b",e\n", b",\xe9\n"),
    "parquet": as_parquet(
        y=[1.0, 0, 1, 0, 1], city=[row[1] for row in ROWS[1:]], size=[1.5, 2.25, None, -4, 8], note=[[1]] * 5
    ),
} | {f"missing as {word}": CLEAN.replace(",,", f",{word},") for word in ("NA", "?", "n/a", "#N/A", "NULL", "nan")}


@pytest.mark.parametrize("name", RESAVED)
def test_a_file_saved_another_way_gives_the_same_examples(name):
    assert examples(RESAVED[name]) == examples(CLEAN)


@pytest.mark.parametrize("seed", range(30))
def test_features_are_those_of_a_plain_twin(seed):
    rng = random.Random(seed)
    scale, terms = 10 ** rng.randint(-9, 9), ["a", "x", "z", "a:b", "a:x", "x:z", "b:z:a"]

    def word():
        return "w" + "".join(rng.choices('ab,;\t" \né', k=rng.randrange(4))) + "w"

    draws = {"y": lambda: rng.randrange(5), "a": word, "b": word, "z": lambda: rng.randrange(99)}
    draws["x"] = lambda: rng.gauss(100, 1) * scale
    rows = [{name: draw() if rng.random() > 0.1 else "?" for name, draw in draws.items()} for _ in range(40)]
    text = saved([draws, *(row.values() for row in rows)], delimiter=rng.choice(",;\t"), quoting=rng.choice([0, 1, 2]))
    reader, shard = read_shard(text, formula=f"y >= 2 ~ {' + '.join(terms)}")
    scaling = reader.spec.column_scaling()
    for name in "xz":
        numbers = [row[name] for row in rows if "?" not in (row[name], row["y"])]
        deviation = statistics.pstdev(numbers)
        assert scaling[name] == pytest.approx([statistics.fmean(numbers), deviation], abs=deviation / 1e4)

    def factor(name, cell):
        if cell == "?" or name in "ab":
            return f"{name}={'NA' if cell == '?' else cell}", 1
        return name, (cell - scaling[name][0]) / scaling[name][1]

    def features(row):
        factors = [zip(*(factor(name, row[name]) for name in term.split(":")), strict=True) for term in terms]
        return pytest.approx({":".join(names): math.prod(values) for names, values in factors}, rel=1e-5, abs=1e-9)

    assert examples_of(shard) == [(str(row["y"] >= 2).lower(), features(row)) for row in rows if row["y"] != "?"]
    assert shard.unlabelled == sum(row["y"] == "?" for row in rows)


@pytest.mark.parametrize(
    ("left", "truths"),
    {"y>2": "001", "y>=2": "011", "y<2": "100", "y<=2": "110", "y==2": "010", "y!=2": "101", "y=='2'": "010"}.items(),
)
def test_a_comparison_makes_the_label_true_or_false(left, truths):
    labels = [label for label, _ in examples("y,a\n1,p\n2.0,q\n3,r\n", f"{left} ~ a")]
    assert labels == ["true" if truth == "1" else "false" for truth in truths]


def test_a_level_has_one_spelling():
    found = examples('y;a;b\nTrue;7,0;TRUE\nno;1,5;"Al" Y\n', "y == TRUE ~ C(a) + b")
    assert found == [("true", {"a=7": 1, "b=true": 1}), ("false", {"a=1.5": 1, 'b="Al" Y': 1})]


def test_with_no_label_every_column_is_centred_and_not_scaled():
    reader, shard = read_shard("a,b,c\n1,p,5\n5,q,5\n", "t.csv", supervised=False)
    assert reader.spec.scaling == [(3, 1), None, (5, 1)]
    assert examples_of(shard) == [(None, {"a": -2, "b=p": 1, "c": 0}), (None, {"a": 2, "b=q": 1, "c": 0})]


@pytest.mark.parametrize("above", ["", "A title\n", "y,a,b\n"])
def test_named_columns_lose_no_row_that_looks_like_a_header(above):
    found = examples(above + "1,a,b\nno,b,a\nno,a,b\n", "y ~ .", columns="y, a, b")
    assert found == [("1", {"a=a": 1, "b=b": 1}), ("no", {"a=b": 1, "b=a": 1}), ("no", {"a=a": 1, "b=b": 1})]


def test_types_scales_and_features_do_not_depend_on_the_shards():
    rng = random.Random(0)
    rows = [[n % 2, n % 2, rng.gauss(1e6, 3), 4 if n == 9 else "", rng.choice(["7", "8", "p", "q"])] for n in range(64)]
    whole, shard = read_shard(saved(["yabcd", *rows]), formula="y ~ . + a:d")
    assert [scaling is None for scaling in whole.spec.scaling] == [False, False, False, True]
    source = Source("input")
    needs = LearnerNeeds(supervised=True, numbers=STANDARDISED)
    reader = reader_for(training_spec([source], Description(formula="y ~ . + a:d"), needs))
    dialect = reader.dialect(source, True)
    for count in 2, 3, 7, 100:
        pieces = [[] for _ in range(count)]
        for dealt in splitting.split(reader, [source], [dialect], count, 0):
            for piece, part in zip(pieces, dealt.parts, strict=True):
                piece.append(part.as_block(["input"], dialect, reader.framing(dialect)))
        surveyed = reader_for(reader.completed_spec(map(reader.survey, pieces)))
        assert surveyed.spec == whole.spec
        found = [example for piece in pieces for example in examples_of(surveyed.prepare(piece))]
        assert sorted(found, key=str) == sorted(examples_of(shard), key=str)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,Oslo,big,g", "input:8: size is a column of numbers, and here it is 'big'; mend it, or write C(size)"),
        ("1,Oslo,1e999,g", "input:8: size is a column of numbers"),
        ('1,Oslo,"1,234.5",g', "input:8: size is '1,234.5'; write numbers with one kind of decimal point"),
        ("1,Oslo,12%,g", "input:8: size is '12%'"),
        ("1,Oslo,1e200,g", "the numbers in the column size are too large"),
        ("Total,,7.75,", "input:8: the last row looks like totals"),
        ("1,Oslo,3", "input:8: expected 4 cells, found 3"),
        ("1,Da, Nang,3,g", "input:8: expected 4 cells, found 5"),
        ('1,Oslo,3,"g\n0,Oslo,4,h\n', "input:8: a quote is left open"),
        ('1,Oslo,3,"g\n0,Oslo,4,"h\n', "input:8: a quote is left open"),
        ("1,Z\udcfcrich,3,g", "input:8: bytes that do not decode; set ENCODING"),
    ],
)
def test_a_bad_row_is_named(row, message):
    assert refusal((CLEAN + row).encode(errors="surrogateescape")).startswith(message)


def test_a_level_named_total_is_no_row_of_totals():
    assert len(examples("a,y\nTotal,1\nShell,0\nTotal,1\n", "y ~ a")) == 3


def test_a_name_is_found_however_its_accents_are_written():
    assert examples("y,cafe\u0301\n1,p\n", "y ~ CAFÉ") == [("1", {"cafe\u0301=p": 1})]


def test_a_bad_description_is_named():
    assert "has no column sise; did you mean size?" in refusal(CLEAN, "y ~ sise")
    assert "has 2 columns named size" in refusal(CLEAN.replace("note", "size"))
    assert "needs FORMULA" in refusal(CLEAN, None, name="t.csv")
    assert "needs a label" in refusal(CLEAN, "~ .")
    assert "name its columns with COLUMNS" in refusal("1,2,3\n4,5,6\n")
    assert "has 3 columns, and COLUMNS (--columns) names 2" in refusal("1,2,3\n4,5,6\n", columns="y,a")
    assert "input:2: city is compared with a number, and here it is 'Oslo'" in refusal(CLEAN, "city > 1 ~ size")
    assert "input:5: the weight size must be a number" in refusal(CLEAN, "y ~ city", weight="size")
    assert "input:2: a row's weight must be a number from 0" in refusal("y,a,w\n1,p,-1\n", "y ~ a", weight="w")
    assert "cannot be read as Parquet" in refusal(RESAVED["parquet"][:-9])


def test_parquet_text_is_a_category_and_a_row_of_nulls_is_a_row():
    found = examples(as_parquet(a=["1", "2", None], b=[1, 3, None]), "~ .", supervised=False)
    assert [features for _, features in found] == [{"a=1": 1, "b": -1}, {"a=2": 1, "b": 1}, {"a=NA": 1, "b=NA": 1}]


@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_header_above_numbers_tells_a_table(delimiter):
    assert detect_format(Source(write("t", saved(["ab", "1p", "2q", "3r"], delimiter=delimiter)))) == "csv"


@pytest.mark.parametrize("name", ["spaces", "decimal commas", "tabs", "parquet"])
def test_any_bytes_give_a_result_or_a_message(name):
    rng, outcomes, sample = random.Random(name), Counter(), RESAVED[name]
    known = read_shard(CLEAN, formula=FORMULA)[0]

    def learn(path, data):
        formula, columns = rng.choice([FORMULA, "y > 0 ~ ."]), rng.choice([None, None, "y,city,size,note"])
        return [read_shard(data, path, formula=formula, columns=columns)[1]]

    def predict(path, data):
        blocks = known.blocks(Source(path), known.dialect(Source(path), False), 20)
        return [known.prepare([block], training=False) for block in blocks]

    for number in range(300):
        data = mangled(rng, sample if name == "parquet" else sample.encode())
        data = data.replace(b"_", b'"').replace(b"#", b";") if name != "parquet" else data
        for use in learn, predict:
            try:
                for shard in use(f"t{number}", data):
                    check_arrays(shard)
                outcomes["read"] += 1
            except UserError:
                outcomes["refused"] += 1
    assert min(outcomes["read"], outcomes["refused"]) > 10
