"""The layout of our files, below the level of records."""

import io
import json

import numpy as np
import pytest
from safetensors import safe_open

from perceptron.core import bundle
from perceptron.core.errors import DamagedFile, UserError
from tests.support import write

META = {"labels": ["é", '"\n\\', "😀"], "seed": 2**63 - 1, "nested": {"rate": 0.1, "none": None, "on": True}}
each_way_of_loading = pytest.mark.parametrize("size", [3, 20_001], ids=["read", "mapped"])


def sample_arrays(size=3):
    arrays = {dtype: np.arange(size).astype(dtype) for dtype in ("u1", "u2", "i4", "u4", "i8", "u8", "f4", "f8")}
    return arrays | {"empty": np.zeros(0, np.float32)}


def file_bytes(meta, arrays):
    file = io.BytesIO()
    bundle.write(file, bundle.to_json(meta), {name: memoryview(array) for name, array in arrays.items()})
    return file.getvalue()


def comparable(arrays):
    return {name: (np.asarray(array).dtype, bytes(array)) for name, array in arrays.items()}


def every_array(loaded):
    return {name: loaded.array(name) for name in loaded.array_names}


@each_way_of_loading
def test_a_file_gives_back_what_was_saved_with_its_arrays_aligned(size):
    loaded = bundle.load(write("file", file_bytes(META, sample_arrays(size))))
    assert loaded.meta == META
    assert comparable(every_array(loaded)) == comparable(sample_arrays(size))
    assert all(np.asarray(array).flags.aligned for array in every_array(loaded).values())


@each_way_of_loading
def test_a_file_opens_as_safetensors(size):
    with safe_open(write("file", file_bytes(META, sample_arrays(size))), "numpy") as file:
        assert json.loads(file.metadata()["meta"]) == META
        arrays = {name: file.get_tensor(name) for name in list(file.keys())}
    assert comparable(arrays) == comparable(sample_arrays(size))


def test_the_order_of_names_changes_no_byte():
    forwards = file_bytes({"a": 1, "b": 2}, {"x": b"1", "y": b"2"})
    backwards = file_bytes({"b": 2, "a": 1}, {"y": b"2", "x": b"1"})
    assert forwards == backwards


def test_bundles_can_follow_one_another_in_a_file():
    contents = [(META, sample_arrays()), ({}, {}), (META, sample_arrays(5))]
    file = io.BytesIO(b"".join(file_bytes(meta, arrays) for meta, arrays in contents))
    for meta, arrays in contents:
        loaded = bundle.read(file, "file")
        assert loaded.meta == meta
        assert comparable(every_array(loaded)) == comparable(arrays)


def test_every_cut_and_every_flipped_byte_is_noticed():
    whole = file_bytes(META, sample_arrays())
    for at in range(len(whole)):
        flipped = bytearray(whole)
        flipped[at] ^= 1 << (at % 8)
        for damaged in whole[:at], flipped:
            with pytest.raises(DamagedFile, match="^file: damaged"):
                every_array(bundle.read(io.BytesIO(damaged), "file"))


@each_way_of_loading
def test_damage_on_disk_is_noticed(size):
    whole = file_bytes(META, sample_arrays(size))
    for damaged in b"", whole[:-1], whole + b"\0", whole[:-1] + b"\xff", b"1 1:1\n" * 20:
        with pytest.raises(DamagedFile):
            every_array(bundle.load(write("damaged", damaged)))


def test_a_later_version_is_refused(monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(bundle, "FORMAT_VERSION", bundle.FORMAT_VERSION + 1)
        write("file", file_bytes(META, sample_arrays()))
    with pytest.raises(UserError, match="upgrade") as refusal:
        bundle.load("file")
    assert not isinstance(refusal.value, DamagedFile)


def test_json_is_that_of_the_standard_library():
    assert bundle.to_json(META) == json.dumps(META, sort_keys=True, separators=(",", ":"))
    assert bundle.from_json(json.dumps(META)) == META
