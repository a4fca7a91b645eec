"""Records in files."""

import io
import os
from pathlib import Path

import numpy as np
import pytest

from perceptron.core import bundle, store
from perceptron.core.errors import DamagedFile
from perceptron.core.kernels.buffers import array_of
from perceptron.core.records import F32, F64, I64, U8, U32, U64, ArrayGroup, Record, replace
from tests.support import write


class Circle(Record):
    radius: float


class Square(Record):
    side: float


class Prefixed(ArrayGroup):
    sums: F64


class Unprefixed(ArrayGroup):
    has_prefix = False

    cells: U64


class Everything(Record):
    count: int
    rate: float
    name: str
    is_on: bool
    limit: int | None
    words: list[str]
    pair: tuple[str, float]
    sizes: dict[str, int]
    circle: Circle
    shapes: list[Circle | Square]

    text: U8
    rows: U32
    votes: I64
    values: F32 | F64
    group: Prefixed
    table: Unprefixed

    note: str | None = None
    weights: F32 | None = None
    other_group: Prefixed | None = None


EVERYTHING = Everything(
    count=2**64 - 1,
    rate=0.1,
    name='é"\n😀',
    is_on=True,
    limit=None,
    words=["a", "b"],
    pair=(">", 60.0),
    sizes={"a": 1},
    circle=Circle(radius=1.5),
    shapes=[Square(side=2.0), Circle(radius=3.0)],
    text=memoryview(b"text"),
    rows=array_of("I", [1, 2]),
    votes=array_of("q", [-1]),
    values=array_of("f", [0.5]),
    group=Prefixed(sums=array_of("d", [0.1])),
    table=Unprefixed(cells=array_of("Q", [2**63])),
)


def saved_and_loaded(record):
    store.save("file", record)
    return store.load("file", type(record))


def edited(meta=(), arrays=(), without=None):
    """EVERYTHING, from a file that has these changes and valid checksums."""
    original = bundle.read(io.BytesIO(store.to_bytes(EVERYTHING)), "file")
    meta = original.meta | dict(meta)
    arrays = {name: original.array(name) for name in original.array_names} | dict(arrays)
    meta.pop(without, None)
    arrays.pop(without, None)
    with open("file", "wb") as file:
        bundle.write(file, bundle.to_json(meta), arrays)
    return store.load("file", Everything)


def with_damaged_text():
    """EVERYTHING, from a file in which the array `text` no longer has its checksum."""
    content = store.to_bytes(EVERYTHING)
    assert content.endswith(b"text")
    return store.load(write("file", content[:-1] + b"?"), Everything)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"limit": 7},
        {"values": array_of("d", [0.1])},
        {"rows": array_of("I", []), "words": []},
        {"note": "", "weights": array_of("f", [2]), "other_group": Prefixed(sums=array_of("d", [3]))},
    ],
    ids=["plain", "the other type of a union", "the other type of an array", "empty", "optional fields"],
)
def test_every_kind_of_field_comes_back(changes):
    record = replace(EVERYTHING, **changes)
    assert saved_and_loaded(record) == record


def test_an_optional_field_is_left_out_while_it_is_none():
    store.save("file", EVERYTHING)
    file = bundle.load("file")
    assert "note" not in file.meta
    assert file.meta["limit"] is None  # it has no default, so it is not optional
    assert set(file.array_names) == {"text", "rows", "votes", "values", "group.sums", "cells"}


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("count", "1"),
        ("count", 1.0),
        ("count", True),
        ("count", None),
        ("rate", 10**400),
        ("is_on", 1),
        ("limit", "none"),
        ("words", "ab"),
        ("words", ["a", 1]),
        ("pair", [">"]),
        ("pair", [60.0, ">"]),
        ("sizes", {"a": "1"}),
        ("circle", [1.5]),
        ("circle", {"radius": "1.5"}),
        ("shapes", [{"corners": 3}]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_value_of_the_wrong_type_is_damage(field, value):
    with pytest.raises(DamagedFile, match="^file: damaged: .* holds the wrong kind of value"):
        store.read_every_field(edited(meta={field: value}))


@pytest.mark.parametrize("name", ["rows", "values", "weights", "group.sums", "cells"])
def test_an_array_of_the_wrong_type_is_damage(name):
    with pytest.raises(DamagedFile, match=f"`{name}` holds the wrong type of number"):
        store.read_every_field(edited(arrays={name: array_of("q", [1])}))


@pytest.mark.parametrize(
    ("removed", "named"),
    [("count", "count"), ("limit", "limit"), ("rows", "rows"), ("group.sums", "group"), ("cells", "cells")],
)
def test_a_missing_field_is_damage(removed, named):
    with pytest.raises(DamagedFile, match=f"`{named}` is missing"):
        store.read_every_field(edited(without=removed))


def test_an_array_is_checked_only_when_it_is_used():
    record = with_damaged_text()
    assert record.rows == EVERYTHING.rows
    with pytest.raises(DamagedFile, match="checksum"):
        _ = record.text


def test_an_array_is_checked_once(monkeypatch):
    record = saved_and_loaded(EVERYTHING)
    first_use = record.rows
    monkeypatch.delattr(bundle.Bundle, "array")  # which verifies the checksum
    assert record.rows is first_use


def test_replace_reads_no_array_and_still_checks_those_that_it_keeps():
    copy = replace(with_damaged_text(), count=1)
    assert copy.rows == EVERYTHING.rows
    with pytest.raises(DamagedFile, match="checksum"):
        _ = copy.text


def test_a_damaged_array_that_is_replaced_is_never_read():
    assert replace(with_damaged_text(), text=EVERYTHING.text) == EVERYTHING


def test_a_loaded_record_is_saved_as_the_same_bytes():
    assert store.to_bytes(saved_and_loaded(EVERYTHING)) == Path("file").read_bytes()


def test_records_can_follow_one_another_in_a_file():
    records = [EVERYTHING, Circle(radius=1.0), replace(EVERYTHING, count=0)]
    file = io.BytesIO(b"".join(map(store.to_bytes, records)))
    assert [store.read(file, "file", type(record)) for record in records] == records


def test_a_record_without_arrays_can_be_json():
    assert store.to_json(Circle(radius=1.5)) == '{"radius":1.5}'
    assert store.from_json('{"radius":1.5}', Circle) == Circle(radius=1.5)


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"radius":"1.5"}'])
def test_json_that_is_not_the_record_is_a_value_error(text):
    with pytest.raises(ValueError):
        store.from_json(text, Circle)


def test_numpy_numbers_are_saved_as_what_they_are_and_a_numpy_array_is_refused():
    assert store.to_json([np.int64(3), np.float32(0.5), np.bool_(True)]) == "[3,0.5,true]"
    with pytest.raises(TypeError, match="as a flat memoryview"):
        store.to_json(np.zeros(1))


def test_an_array_that_is_not_flat_is_refused_before_it_makes_an_unreadable_file():
    class Table(Record):
        counts: F64

    with pytest.raises(TypeError, match="must be flat"):
        store.save("table", Table(counts=np.zeros((2, 3)).data))
    assert not os.path.exists("table")
