"""Tables and rows as other tools write them."""

import csv
import io
import os
import pty
import random
import subprocess
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import dataset, parquet
from scipy.optimize import minimize

from perceptron.data.io import sources
from tests.cli.tools import call, predict, refusal, scores, train, weights
from tests.make.runs import make
from tests.support import ROOT, examples_of, read_shard, write

FORMULA = "--formula", "y ~ C(t)"


def levels(content, *flags):
    """Those of the column t, from a model that keeps every one."""
    model = train(content, *FORMULA, "--type", "tron", *flags)
    return sorted({feature.removeprefix("t=") for feature, _ in weights(model)} - {"(bias)"})


def training_refusal(content, *flags):
    return refusal("train-mp", "--input", write("input", content), "--output", "model", *flags)


def training_warnings(content, *flags):
    return call("train-mp", "--input", write("input", content), "--output", "model", *flags).stderr


@pytest.mark.parametrize("separator", "\t,;")
def test_stray_quotes_do_not_swallow_rows(separator):
    text = 'y|t\n0|"open\n1|b\n0|c\n1|close"\n0|e\n'.replace("|", separator)
    message = training_refusal(text, *FORMULA)
    assert "input:2: " in message and "line 5" in message and "DIALECT=quote=none" in message
    assert levels(text, "--dialect", "quote=none") == ['"open', "b", "c", 'close"', "e"]
    assert "line 5" in refusal("predict-mp", "--model", "model", "--input", "input")
    assert predict("model", text, "--dialect", "quote=none").count("\n") == 5


def test_stray_quotes_in_different_columns():
    assert "to line 4" in training_refusal('y\tt\tu\n0\t"a\tx\n1\tb\tx\n0\tc\tx"\n1\td\tx\n0\te\tx\n', *FORMULA)


def test_prose_with_line_breaks_is_no_stray_quote():
    assert levels('y,t\n0,"Dear\nSir, or\nMadam, hi"\n1,b\n') == ["Dear\\nSir, or\\nMadam, hi", "b"]


def test_make_takes_the_dialect_for_all_its_files():
    text = write("input.tsv", 'y\tt\n0\t"open\n1\tb\n0\tc\n1\tclose"\n')
    done = make(INPUT=text, TEST=text, FORMULA="y ~ t", DIALECT="quote=none", SHARD=2, ITER=2)
    assert done.stdout.startswith("4 rows, 4 features, 2 labels, 2 shards; table, y from 1 category column: 0, 1\n")
    assert "test accuracy 100.00%" in done.stdout


@pytest.mark.parametrize("plain_rows", [0, 300])
def test_backslashes_before_quotes(plain_rows):
    text = "y,t\n" + "1,b\n" * (plain_rows + 1) + '0,"say \\"hi\\", ok"\n'
    assert levels(text) == ["b", 'say "hi", ok']


def test_backslashes_that_only_the_whole_head_explains():
    assert levels('y,t\n0,"5\\""\n1,"c:\\\\a,b"\n') == ['5"', "c:\\a,b"]
    assert levels('y,t\n0,"c:\\"\n1,"a\\""b"\n') == ['a\\"b', "c:\\"]
    late = "y,t\n" + "1,b\n" * 300 + '0,"5\\", nail"\n'
    assert "DIALECT=quote=backslash" in training_refusal(late, *FORMULA)
    assert levels(late, "--dialect", "quote=backslash") == ['5", nail', "b"]


@pytest.mark.parametrize("seed", range(30))
def test_any_cells_as_the_csv_module_writes_them(seed):
    rng, file = random.Random(seed), io.StringIO()
    cells = sorted({"x" + "".join(rng.choices('a",\\; ', k=rng.randrange(6))) + "x" for _ in range(12)})
    quote, separator = rng.choice(["double", "backslash"]), rng.choice(",; \t")
    escapes = {"doublequote": False, "escapechar": "\\"} if quote == "backslash" else {}
    writer = csv.writer(file, delimiter=separator, quoting=csv.QUOTE_NONNUMERIC, **escapes)
    writer.writerows([["y", "t"], *([number % 2, cell] for number, cell in enumerate(cells))])
    assert levels(file.getvalue(), *(["--dialect", "quote=backslash"] if escapes else [])) == cells


@pytest.mark.parametrize(
    "text",
    [
        '"y" "t"\n"1" 0 "a b"\n"2" 1 "c"\n',
        '"y"\t"t"\n"r1"\t0\t"a b"\n"r2"\t1\t"c"\n',
        "y,t\nr1,0,a b\nr2,1,c\n",
        '"","y","t"\n"1",0,"a b"\n"2",1,"c"\n',
        "y,t\n0,a b,\n1,c,\n",
        'y   t \n0   "a b"\n1   c\n',
    ],
)
def test_row_names_and_spaces(text):
    _, shard = read_shard(text, formula="y ~ .")
    assert examples_of(shard) == [("0", {"t=a b": 1}), ("1", {"t=c": 1})]


def test_a_short_header_above_repeated_first_cells_is_refused():
    assert "expected 2 cells, found 3" in training_refusal("y,t\n0,1,5\n0,2,5\n", *FORMULA)


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("y:t\n0:a\n1:b\n", ["separator=:"]),
        ("y,t\n1,x\ny,t\n0,a\n1,b\n", ["skip=2"]),
        ("#\n" * 500 + "y,t\n0,a\n1,b\n", ["skip=500"]),
        ("y,t\nr,0,a\nr,1,b\n", ["row_names=yes"]),
        ("t,y\na,0\nb,1\n", ["decimal=comma quote=double totals=no header=yes"]),
        ("first,second\n0,a\n1,b\n", ["header=yes", "--columns", "y,t"]),
    ],
    ids=range(6),
)
def test_overrides(text, flags):
    assert levels(text, "--dialect", *flags) == ["a", "b"]


def test_more_overrides():
    assert levels("y,t\n0,a\n", "--dialect", "header=no", "--columns", "y,t") == ["a", "t"]
    assert "DIALECT=totals=no" in training_refusal("t,y\na,0\nsum,1\n", *FORMULA)
    assert levels("t,y\na,0\nsum,1\n", "--dialect", "totals=no") == ["a", "sum"]
    model = train(
        "x\tz\n1,250\t0\n2,750\t0\n", "--formula", "~ x", "--type", "kmeans", "--k", 1, "--dialect", "decimal=,"
    )
    assert weights(model) == {("x", "0"): 2}


@pytest.mark.parametrize(
    ("dialect", "message"),
    [
        ("seperator=,", "did you mean separator?"),
        ("quote", "expected settings"),
        ("separator=ab", "separator: expected"),
    ],
)
def test_bad_overrides(dialect, message):
    assert message in training_refusal("y,t\n0,a\n", *FORMULA, "--dialect", dialect)


def test_an_override_of_another_format_is_refused():
    assert "quote does not apply to vw" in training_refusal("1 | a\n", "--format", "vw", "--dialect", "quote=none")


def partitioned(format):
    rng = random.Random(0)
    regions = [rng.choice(["n", "s e/w", 'a"b,c', None]) for _ in range(40)]
    years = [rng.choice([2020, 2021]) for _ in regions]
    table = pa.table(
        {"y": [int(region == "n") for region in regions], "x": range(40), "region": regions, "year": years}
    )
    dataset.write_dataset(table, "parts", format=format, partitioning=["region", "year"], partitioning_flavor="hive")
    for name in "_SUCCESS", "_metadata", ".part-0.crc", "_temporary/part-9", "region=n/_started_1":
        Path("parts", name).parent.mkdir(exist_ok=True)
        write(f"parts/{name}", b"PAR1\0")
    return dataset.dataset("parts", format=format, partitioning="hive").to_table()


@pytest.mark.parametrize("format", ["parquet", "csv"])
@pytest.mark.parametrize("pattern", ["parts", "parts/", "parts/*/*/part-*"])
def test_a_partitioned_folder_is_read_as_pyarrow_reads_it(format, pattern):
    parquet.write_table(partitioned(format), "whole.parquet")
    training = "train-mp", "--type", "tron", "--formula", "y ~ .", "--output"
    call(*training, "whole", "--input", "whole.parquet")
    call(*training, "model", "--input", pattern)
    assert weights("model") == pytest.approx(weights("whole"))
    assert ("region=s e/w", "1") in weights("model")
    predictions = [
        call("predict-mp", "--model", "model", "--input", data).stdout for data in (pattern, "whole.parquet")
    ]
    assert predictions[0] == predictions[1]
    call("split-train", "--input", pattern, "--formula", "y ~ .", "--shard", 1, "--prefix", "shard")
    call(*training, "again", "--input", "shard.1")
    assert weights("again") == pytest.approx(weights("whole"), abs=1e-3)


def test_make_notices_that_a_partition_was_renamed():
    partitioned("parquet")
    variables = {"INPUT": "parts", "TEST": "parts", "FORMULA": "y ~ region", "SHARD": 2, "ITER": 2}
    assert "test accuracy 100.00%" in make(**variables).stdout
    os.rename("parts/region=n", "parts/region=north")
    make(**variables)
    assert ("region=north", "1") in weights("output.mp")


def test_which_files_of_a_folder_are_read():
    for name in "a/_1.vw", "a/2.vw", "a/old/3.vw", "b/2020/1.vw", "b/2021/1.vw":
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        write(name, f"1 | {name}\n-1 | x\n")
    for folder, expected in ("a/*.vw", {"a/_1.vw", "a/2.vw"}), ("b", {"b/2020/1.vw", "b/2021/1.vw"}):
        call("train-mp", "--input", folder, "--output", "model", "--type", "tron")
        assert {feature for feature, _ in weights("model")} - {"x", "(bias)"} == expected


CODES = ["042", "0042", "42", "250.10", "250.1", "008.0", "12E3"]


@pytest.mark.parametrize(("pattern", "flags"), [("{} {}:1\n", []), ("{} | f{}\n", []), ("{},v{}\n", FORMULA)])
def test_codes_stay_apart_and_equal_numbers_do_not(pattern, flags):
    labels = [*CODES, "+1", "1", "1.0", "1.000e+00"]
    text = "y,t\n" * bool(flags) + "".join(pattern.format(label, number) for number, label in enumerate(labels))
    model = train(text, *flags, "--iter", 30)
    assert predict(model, text).split() == [*CODES, "1", "1", "1", "1"]
    assert scores(text, "--model", model)["accuracy"] == 1


def test_a_model_of_the_first_version_still_merges_codes():
    model = ROOT / "tests" / "models" / "released" / "1" / "mp.libsvm.model"
    text = "00 1:1\n002 2:1\n"
    assert scores(text, "--model", model)["unseen"] == []
    assert scores(text, "--model", train(text, "--init", model))["labels"].keys() == {"0", "2"}


def test_the_text_na_is_a_label_in_parquet():
    parquet.write_table(pa.table({"y": ["NA", "EU", None], "t": ["a", "b", "c"]}), "regions.parquet")
    done = call("train-mp", "--input", "regions.parquet", *FORMULA, "--output", "model")
    assert "1 row with no label was left out" in done.stderr
    assert predict("model", "t\na\nb\n") == "NA\nEU\n"


def minutes(least):
    return "ArrDelay,Origin\n" + "".join(f"{least + row % 150},o{row % 7}\n" for row in range(600))


def test_a_quantity_is_not_taken_for_classes():
    assert "'ArrDelay > 55 ~ ...'" in training_refusal(minutes(-20), "--formula", "ArrDelay ~ Origin")
    assert "'ArrDelay > 75 ~ ...'" in training_refusal(minutes(0), "--formula", "ArrDelay ~ Origin")
    assert training_warnings(minutes(-20), "--formula", "C(ArrDelay) ~ Origin") == ""


def test_a_column_of_sentences_is_refused_unless_only_the_dot_brings_it_in():
    rows = {
        "y": [0, 1, 0],
        "n": [1, 2, 3],
        "note": ["the food was cold", "we will come back soon", "not worth the long wait"],
    }
    parquet.write_table(pa.table(rows), "notes.parquet")
    text = "y,n,note\n" + "".join(f"{y},{n},{note}\n" for y, n, note in zip(*rows.values(), strict=True))
    for content in text, Path("notes.parquet").read_bytes():
        assert "note holds sentences" in training_warnings(content, "--formula", "y ~ .")
        assert training_warnings(content, "--formula", "y ~ C(note)") == ""
        for formula in "y ~ n + note", "y ~ . - n":
            words = "--input", write("notes", content), "--formula", formula, "--output", "new"
            assert "write text(note)" in refusal("train-mp", *words)


@pytest.mark.parametrize("formula", ["y ~ city + n", "y ~ city:n", "y ~ C(city)"])
def test_a_column_that_is_mostly_unknown_gets_a_warning(formula):
    model = train("y,city,n\n0,Paris,1\n1,Lyon,7\n0,Paris,3\n", "--formula", formula, "--type", "tron")

    def warnings(tool, *cities):
        text = "y,city,n\n" + "".join(f"0,{city},1\n" for city in cities)
        return call(tool, "--model", model, "--input", write("new", text)).stderr

    for tool in "predict-mp", "eval-mp":
        assert "new:3: most values of city" in warnings(tool, "Lyon", "PARIS", "LYON")
        assert warnings(tool, "Lyon", "PARIS", "Paris") == ""
    assert "such as city=PARIS" in warnings("predict-mp", *["PARIS", "PARIS", "Lyon"] * 5000)
    assert warnings("predict-mp", *["PARIS", "Paris", "Lyon"] * 5000) == ""


def test_day_and_month_swapped():
    days = range(1, 29)
    model = train("y,day\n" + "".join(f"{day % 2},01/{day:02}/2024\n" for day in days), "--formula", "y ~ day")
    swapped = write("new", "day\n" + "".join(f"{day:02}/01/2024\n" for day in days))
    assert "day=02/01/2024, where it knows day=01/" in call("predict-mp", "--model", model, "--input", swapped).stderr


def test_every_row_gets_an_answer():
    model = train("y,word,n\na,sum,3\nb,x,1\n", "--formula", "y ~ .")
    assert predict(model, "word,n\nsum,3\n") == "a\n"
    for separator in ",\t":
        assert predict(model, "word,n\nx,1\n,\n\nsum,3\n".replace(",", separator)).count("\n") == 3


@pytest.mark.parametrize(
    ("line", "features"),
    [
        ("1 |u city:Avenby", {"u^city^Avenby": 1}),
        ("1 |u:2 city:Avenby n:3", {"u^city^Avenby": 1, "u^n": 6}),
        ("1 | a:inform", {"a^inform": 1}),
        ("1 1 0.3 |u a", {"u^a": 1}),
        ("k1\t1 |u a", {"u^a": 1}),
        ("k1\t1 2 'tag|u a", {"u^a": 1}),
        ("1\t|u a", {"u^a": 1}),
    ],
)
def test_the_rest_of_vw(line, features):
    reader, shard = read_shard(line + "\n", format="vw" if "\t|" in line else None)
    assert (reader.spec.format, examples_of(shard)) == ("vw", [("1", features)])


@pytest.mark.parametrize("learner", [["tron", "--tol", 1e-8], ["logistic", "--iter", 300]])
def test_a_base_prediction_is_added_to_the_score(learner):
    rng = np.random.default_rng(0)
    values, bases = rng.normal(size=(60, 2)).round(2), rng.normal(size=60).round(2) * (rng.random(60) < 0.7)
    signs = np.where(values[:, 0] + bases + rng.normal(size=60) > 0, 1, -1)
    text = "".join(f"{sign} 1 {base} | a:{a} b:{b}\n" for sign, base, (a, b) in zip(signs, bases, values, strict=True))
    best = minimize(lambda w: np.logaddexp(0, -signs * (values @ w + bases)).sum() + w @ w / 2, [0, 0]).x
    model = train(text, "--bias", 0, "--c", 1, "--type", *learner)
    assert [weights(model)[name, "1"] for name in "ab"] == pytest.approx(best, abs=1e-3)
    probabilities = np.loadtxt(io.StringIO(predict(model, text, "--scores")), skiprows=1)[:, 2]
    assert probabilities == pytest.approx(1 / (1 + np.exp(-values @ best - bases)), abs=1e-3)


def test_the_perceptron_takes_a_base_prediction_and_others_refuse_it():
    text = "1 1 50 | a\n-1 1 -50 | a\n"
    assert predict(train(text), text) == "1\n-1\n"
    assert "base prediction" in training_refusal(text, "--type", "forest")
    assert "base prediction" in training_refusal(text + "2 | b\n")
    forest = train("1 | a\n-1 | b\n", "--type", "forest", "--trees", 2)
    assert "base prediction" in refusal("predict-mp", "--model", forest, "--input", "input")


def test_weights_in_libsvm():
    _, shard = read_shard("1 cost:2 1:1\n-1 sid:3 2:1\n")
    assert (examples_of(shard), list(shard.weights)) == ([("1", {"1": 1}), ("-1", {"2": 1})], [2, 1])
    assert "'1:2.0' is a label and its weight" in training_refusal("1:2.0 1:1\n")


def test_the_weight_of_a_crfsuite_sentence():
    text = "@weight:5\nB\tw=a\nA\tw=\n\nA\tw=b\n\nA\tw=c\n@weight:0.5\n"
    _, shard = read_shard(text)
    assert examples_of(shard) == [("B", {"w=a": 1}), ("A", {"w=": 1}), ("A", {"w=b": 1}), ("A", {"w=c": 1})]
    assert list(shard.weights) == [5, 5, 1, 0.5]
    assert predict(train(text), text).startswith("@weight:5\nB\tw=a\tB\n")


def test_zstd_with_a_long_window():
    zstd = __import__(sources.ZSTD, fromlist=["_"])
    compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 30})
    packed = compressor.compress(b"1 | a\n") + compressor.flush(compressor.FLUSH_BLOCK) + compressor.flush()
    with pytest.raises(zstd.ZstdError, match="memory"):
        zstd.decompress(packed)
    assert examples_of(read_shard(packed)[1]) == [("1", {"a": 1})]


def on_a_terminal(tool, *words):
    ours, theirs = pty.openpty()
    subprocess.run([ROOT / "bin" / tool, *words], stdout=theirs, stderr=theirs, check=True)
    output = os.read(ours, 1 << 16).decode()
    os.close(ours)
    os.close(theirs)
    return output


def test_labels_cannot_break_a_report_or_command_a_terminal():
    text = 'y,t\n"a\tb",x\n"c\nd",y\n\x1b[2Je,\x1b[1mz\n'
    model = train(text, *FORMULA)
    report = call("eval-mp", "--model", model, "--input", "model.txt").stdout
    assert report.count("\n") == 5 and "a\\tb" in report and "c\\nd" in report
    for words in ["dump-mp"], ["predict-mp", "--input", "model.txt"], ["eval-mp", "--input", "model.txt"]:
        output = on_a_terminal(*words, "--model", model)
        assert "\x1b" not in output and "\\x1b[2Je" in output
    assert "\x1b[2Je" in predict(model, text)


def test_named_columns_above_rows_that_end_in_a_separator():
    assert levels("0\ta\t\n1\tb\t\n", "--columns", "y,t") == ["a", "b"]


def test_crfsuite_with_the_word_before_the_label_is_refused():
    assert "cut -f2-" in training_refusal("Mira\tB-PER\tw=Mira\nleft\tO\tw=left\n", "--format", "crfsuite")
