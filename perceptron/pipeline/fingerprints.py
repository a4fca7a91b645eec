"""The hashes that name what is in WORK: of our code, of the user's files, and of settings."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from perceptron.core import store
from perceptron.core.errors import DamagedFile
from perceptron.core.extras import PACKAGE
from perceptron.core.kernels.hashing import hash64
from perceptron.core.records import Record
from perceptron.data.formats.dialects import Dialect
from perceptron.pipeline.plan import InputFile

_BYTES_AT_ONCE = 1 << 20


def hashed_name(kind: str, *deciding: object) -> str:
    """Such as `split-0123456789abcdef`."""
    return f"{kind}-{hash64(store.to_json(deciding).encode()):016x}"


def code_digest() -> int:
    """Other code may compute other things, so it gets other folders."""
    digest = 0
    for path in sorted(path for path in Path(PACKAGE).rglob("*") if path.suffix in (".py", ".so")):
        digest = hash64(path.read_bytes(), digest)
    return digest


class _KnownDigest(Record):
    digest: int


class FileDigests:
    """The digest of a file is remembered in WORK, and trusted while the file's size, times and inode stay the same."""

    def __init__(self, work: str) -> None:
        self._folder = os.path.join(work, hashed_name("digests"))
        self._new: dict[str, int] = {}

    def describe(self, name: str, dialect: Dialect = None) -> InputFile:
        path = os.path.realpath(name)
        status = os.stat(path)
        identity = path, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
        note_path = os.path.join(self._folder, hashed_name("file", *identity))
        try:
            digest = store.load(note_path, _KnownDigest).digest
        except (FileNotFoundError, DamagedFile):
            digest = self._new[note_path] = _digest_of(path)
        size, modified = status.st_size, status.st_mtime_ns
        return InputFile(name=name, path=path, size=size, modified=modified, digest=digest, dialect=dialect)

    def remember(self) -> None:
        """Writes down the digests that had to be computed."""
        for note_path, digest in self._new.items():
            with suppress(OSError):  # it only saves time
                store.save(note_path, _KnownDigest(digest=digest))


def _digest_of(path: str) -> int:
    digest = 0
    with open(path, "rb") as file:
        while chunk := file.read(_BYTES_AT_ONCE):
            digest = hash64(chunk, digest)
    return digest
