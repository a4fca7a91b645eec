"""The hashes that name what is in WORK: of our code, of the user's files, and of settings."""

import os
from contextlib import suppress
from functools import cache, partial

from perceptron.core import store
from perceptron.core.errors import DamagedFile
from perceptron.core.extras import PACKAGE
from perceptron.core.kernels.hashing import derive_seed, hash64
from perceptron.core.own_files import DIGESTS
from perceptron.core.records import Record
from perceptron.core.threads import map_in_order
from perceptron.data.io.dialects import Dialect
from perceptron.workspace.plan import InputFile

_BYTES_AT_ONCE = 1 << 20
_BYTES_A_THREAD = 1 << 24
_SMALL_BYTES = 1 << 18  # such a file is hashed sooner than a note about it is written


def hashed_name(kind: str, *deciding: object) -> str:
    """Such as `split-0123456789abcdef`."""
    return f"{kind}-{hash64(store.to_json(deciding).encode()):016x}"


@cache
def code_digest() -> int:
    """Other code may compute other things, so it gets other folders."""
    paths = [os.path.join(folder, name) for folder, _, names in os.walk(PACKAGE) for name in names]
    return derive_seed(*(_digest_of_part(path, 0) for path in sorted(paths) if path.endswith((".py", ".so"))))


class _KnownDigest(Record):
    digest: int


class FileDigests:
    """The digest of a file is remembered in WORK, and trusted while the file's size, times and inode stay the same."""

    def __init__(self, work: str) -> None:
        self._folder = os.path.join(work, DIGESTS)
        self._new: dict[str, int] = {}

    def describe(self, name: str, dialect: Dialect = None) -> InputFile:
        path = os.path.realpath(name)
        status = os.stat(path)
        size, modified, changed = status.st_size, status.st_mtime_ns, status.st_ctime_ns
        digest = _digest_of_part(path, 0) if size < _SMALL_BYTES else self._digest_of_large(path, status)
        return InputFile(
            name=name, path=path, size=size, modified=modified, changed=changed, digest=digest, dialect=dialect
        )

    def _digest_of_large(self, path: str, status: os.stat_result) -> int:
        note_path = os.path.join(self._folder, hashed_name("file", path, *identity_of(status)))
        if note_path in self._new:
            return self._new[note_path]
        with suppress(FileNotFoundError, DamagedFile):
            return store.load(note_path, _KnownDigest).digest
        parts = map_in_order(partial(_digest_of_part, path), range(0, status.st_size, _BYTES_A_THREAD))
        self._new[note_path] = derive_seed(*parts)
        return self._new[note_path]

    def remember(self) -> None:
        """Writes down the digests that had to be computed."""
        for note_path, digest in self._new.items():
            with suppress(OSError):  # it only saves time
                store.save(note_path, _KnownDigest(digest=digest))


def identity_of(status: os.stat_result) -> list[int]:
    """While this stays the same, so do a file's contents."""
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]


def _digest_of_part(path: str, start: int) -> int:
    digest = 0
    with open(path, "rb") as file:
        file.seek(start)
        while file.tell() < start + _BYTES_A_THREAD and (chunk := file.read(_BYTES_AT_ONCE)):
            digest = hash64(chunk, digest)
    return digest
