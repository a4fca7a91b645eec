"""predict-mp --keep."""

import pandas
import pytest

from tests.cli.tools import call, predict, refusal, train
from tests.models.release import RELEASED
from tests.support import write

TABLE = RELEASED / "2" / "tron.csv.model"
ROWS = 'id,origin,miles,month,note\n007,EWR,1.50,1,"a,""b"""\n,JFK,900,2,"two\nlines\there"\n,,,,\nNA,LGA,5,3,e\u0301\n'


@pytest.mark.parametrize("flags", [[], ["--scores"], ["--confidence"]])
def test_cells_are_printed_as_they_were_written(flags):
    kept = ['a,"b"\t007\t1.50', "two\\nlines\\there\t\t900", "\t\t", "e\u0301\tNA\t5"]
    kept = ["note\tID\tmiles"] * (flags == ["--scores"]) + kept
    expected = list(map("\t".join, zip(kept, predict(TABLE, ROWS, *flags).splitlines(), strict=True)))
    assert predict(TABLE, ROWS, "--keep", "note,ID,miles", *flags).splitlines() == expected


def test_parquet_and_partitions_have_cells_too():
    frame = pandas.DataFrame({"id": ["007", "x"], "day": [1, 2], "origin": "EWR", "miles": 5, "month": 1})
    frame.to_parquet("table", partition_cols=["day"])
    lines = call("predict-mp", "--model", TABLE, "--input", "table", "--keep", "day,id").stdout.splitlines()
    assert [line.split("\t")[:2] for line in lines] == [["1", "007"], ["2", "x"]]


def test_the_tag_of_a_vw_row():
    model = train("1 | a\n-1 | b\n")
    text = "1 'first | a\n-1 2 second| b\n| a\n'third| b\n1| a\n"
    assert predict(model, text, "--keep", "tag") == "first\t1\nsecond\t-1\n\t1\nthird\t-1\n\t1\n"


@pytest.mark.parametrize(
    ("name", "message"),
    [("tron.csv", "did you mean miles"), ("mp.vw", "--keep tag"), ("mp.conll", "whole"), ("mp.libsvm", "paste")],
)
def test_what_cannot_be_kept_is_refused(name, message):
    data = write("data", (RELEASED / "2" / f"input.{name.partition('.')[2]}").read_bytes())
    assert message in refusal(
        "predict-mp", "--model", RELEASED / "2" / f"{name}.model", "--input", data, "--keep", "mile"
    )
