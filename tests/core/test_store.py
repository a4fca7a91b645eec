import io
import json
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open

from perceptron.core import store
from perceptron.core.errors import DamagedFile, UserError
from perceptron.core.store import Bundle
from tests.support import write

META = {"labels": ["é", '"\n\\', "😀"], "seed": 2**63 - 1, "nested": {"rate": 0.1, "none": None, "on": True}}


def sample(size=3):
    arrays = {dtype: np.arange(size).astype(dtype) for dtype in ("u1", "u2", "i4", "u4", "i8", "u8", "f4", "f8")}
    return Bundle(META, arrays | {"empty": np.zeros(0, np.float32)})


def contents(bundle):
    return bundle.meta, {name: (np.asarray(array).dtype, bytes(array)) for name, array in bundle.arrays().items()}


def saved(bundle):
    store.save("file", bundle)
    return Path("file").read_bytes()


@pytest.mark.parametrize("size", [3, 20_001])  # read, and mapped
def test_a_file_gives_back_what_was_saved_and_opens_as_safetensors(size):
    store.save("file", sample(size))
    loaded = store.load("file")
    assert contents(loaded) == contents(sample(size))
    assert all(np.asarray(loaded[name]).flags.aligned for name in loaded)
    with safe_open("file", "numpy") as file:
        arrays = {name: file.get_tensor(name) for name in list(file.keys())}
        assert contents(Bundle(json.loads(file.metadata()["meta"]), arrays)) == contents(loaded)


def test_the_order_of_names_changes_no_byte():
    assert saved(Bundle({"a": 1, "b": 2}, {"x": b"1", "y": b"2"})) == saved(
        Bundle({"b": 2, "a": 1}, {"y": b"2", "x": b"1"})
    )


def test_bundles_can_follow_one_another_in_a_file():
    bundles = [sample(), Bundle({}), sample(5)]
    file = io.BytesIO(b"".join(map(saved, bundles)))
    assert [contents(store.read(file, "file")) for _ in bundles] == list(map(contents, bundles))


def test_every_cut_and_every_flipped_byte_is_noticed():
    whole = saved(sample())
    for at in range(len(whole)):
        for damaged in whole[:at], whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :]:
            with pytest.raises(DamagedFile, match="^file: damaged"):
                store.read(io.BytesIO(damaged), "file").arrays()


@pytest.mark.parametrize("size", [3, 20_001])
def test_damage_on_disk_is_noticed(size):
    whole = saved(sample(size))
    for damaged in b"", whole[:-1], whole + b"\0", whole[:-1] + b"\xff", b"1 1:1\n" * 20:
        with pytest.raises(DamagedFile):
            store.load(write("damaged", damaged)).arrays()


def test_a_later_version_is_refused(monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(store, "FORMAT_VERSION", store.FORMAT_VERSION + 1)
        store.save("file", sample())
    with pytest.raises(UserError, match="upgrade") as refusal:
        store.load("file")
    assert not isinstance(refusal.value, DamagedFile)


def test_in_a_join_the_right_side_wins():
    joined = Bundle({"a": 1, "b": 1}, {"x": b"1", "y": b"1"}) | Bundle({"b": 2}, {"y": b"2"})
    assert contents(joined) == contents(Bundle({"a": 1, "b": 2}, {"x": b"1", "y": b"2"}))


def test_a_join_still_checks_the_arrays_that_it_keeps():
    damaged = store.load(write("damaged", saved(Bundle({}, {"x": b"1"}))[:-1] + b"2"))
    assert bytes((damaged | Bundle({}, {"x": b"3"}))["x"]) == b"3"
    for joined in damaged | Bundle({}), Bundle({}, {"x": b"3"}) | damaged:
        with pytest.raises(DamagedFile):
            joined["x"]


def test_json_is_that_of_the_standard_library():
    assert store.to_json(META) == json.dumps(META, sort_keys=True, separators=(",", ":"))
    assert store.from_json(json.dumps(META)) == META
