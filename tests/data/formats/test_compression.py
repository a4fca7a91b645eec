import bz2
import gzip
import io
import lzma
import sys
import tarfile
import zipfile
from importlib import import_module
from pathlib import Path

import pytest

from perceptron.core.errors import UserError
from perceptron.data.io.sources import Source
from tests.data.formats.samples import SAMPLES, prepared
from tests.support import libsvm_text, write

zstd = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
TEXT = SAMPLES["libsvm"].encode()


def zipped(data, names=("data.txt",)):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, data)
    return packed.getvalue()


STREAMS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lambda data: lzma.compress(data, preset=0),
    "zst": lambda data: zstd.compress(data, options={zstd.CompressionParameter.checksum_flag: 1}),
}
PACKERS = STREAMS | {"zip": zipped}


def unpacked(data):
    Path("input").unlink(missing_ok=True)  # some file systems wait for the disk when a file is overwritten
    return b"".join(Source(write("input", data)).chunks(1000))


@pytest.mark.parametrize("kind", PACKERS)
def test_compression_is_told_from_the_contents_and_changes_nothing(kind):
    assert prepared(PACKERS[kind](TEXT)) == prepared(TEXT, name=f"plain.{kind}") == prepared(TEXT)


@pytest.mark.parametrize("kind", STREAMS)
@pytest.mark.parametrize("padding", [b"", bytes(8)])
def test_joined_streams_are_all_read(kind, padding):
    parts = [TEXT[:50], b"", libsvm_text(100).encode() * 60, TEXT[50:]]
    assert unpacked(b"".join(STREAMS[kind](part) + padding for part in parts)) == b"".join(parts)


@pytest.mark.parametrize("kind", PACKERS)
def test_a_cut_file_is_refused(kind):
    whole = PACKERS[kind](TEXT)
    for size in range(10, len(whole), 3):
        with pytest.raises(UserError, match="^input: .*damaged or cut short"):
            unpacked(whole[:size])


@pytest.mark.parametrize("kind", PACKERS)
def test_a_damaged_file_is_read_whole_or_refused(kind):
    copies = 2 if kind in STREAMS else 1
    whole, refused = PACKERS[kind](TEXT) * copies, 0
    for at in range(10, len(whole), 2):
        try:
            assert unpacked(whole[:at] + bytes([whole[at] ^ 0x10]) + whole[at + 1 :]) == TEXT * copies, at
        except UserError:
            refused += 1
    assert refused > len(whole) / 4


@pytest.mark.parametrize("kind", STREAMS)
def test_text_after_the_last_stream_is_refused(kind):
    with pytest.raises(UserError, match="damaged"):
        unpacked(STREAMS[kind](TEXT) + TEXT)


def test_a_zip_may_hold_what_a_mac_adds():
    assert unpacked(zipped(TEXT, ["folder/data", "__MACOSX/folder/._data", "folder/.DS_Store"])) == TEXT


def test_an_archive_of_several_files_is_refused():
    with tarfile.open(fileobj=(tar := io.BytesIO()), mode="w:gz") as archive:
        archive.add(write("data", TEXT))
    for data in zipped(TEXT, ["train", "test"]), tar.getvalue():
        with pytest.raises(UserError, match="unpack it first"):
            prepared(data)
