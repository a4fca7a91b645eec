"""The hashes that name what is in WORK: of our code, of the user's files, and of settings."""

import os
from contextlib import suppress
from functools import cache
from typing import TypeVar

from perceptron.core import store
from perceptron.core.errors import DamagedFile
from perceptron.core.extras import IS_CHECKOUT, PACKAGE
from perceptron.core.kernels.hashing import derive_seed, hash64
from perceptron.core.own_files import DIGESTS
from perceptron.core.ranks import FIRST, Ranks
from perceptron.core.records import Record, replace
from perceptron.core.threads import map_in_order
from perceptron.workspace.plan import InputFile

Key = TypeVar("Key")

_BYTES_AT_ONCE = 1 << 20
_BYTES_A_PART = 1 << 22  # which one thread hashes
_SMALL_BYTES = 1 << 18  # such a file is hashed sooner than a note about it is written


def hashed_name(kind: str, *deciding: object) -> str:
    """Such as `split-0123456789abcdef`."""
    return f"{kind}-{hash64(store.to_json(deciding).encode()):016x}"


@cache
def code_digest() -> int:
    """Other code may compute other things, so it gets other folders."""
    paths = [os.path.join(folder, name) for folder, _, names in os.walk(PACKAGE) for name in names]
    # A checkout may have compiled only some of its kernels so far.
    kinds = (".py", ".pyx", ".pxd", ".pxi", ".h") if IS_CHECKOUT else (".py", ".so")
    code = [path for path in sorted(paths) if path.endswith(kinds)]
    starts = (range(0, os.path.getsize(path), _BYTES_A_PART) for path in code)
    return derive_seed(*(_digest_of_part(path, start) for path, own in zip(code, starts, strict=True) for start in own))


class _KnownDigest(Record):
    digest: int


def unhashed_file(name: str) -> InputFile:
    """Describes a file, but for its digest and its dialect."""
    path = os.path.realpath(name)
    status = os.stat(path)
    size, modified, changed = status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return InputFile(name=name, path=path, size=size, modified=modified, changed=changed, digest=0, dialect=None)


class FileDigests:
    """The digest of a file is remembered in WORK, and trusted while the file's size, times and inode stay the same.

    A command without a WORK gives None.
    """

    def __init__(self, work: str | None) -> None:
        self.work = work
        self._new: dict[str, int] = {}  # by the path of the note

    def describe(self, name: str) -> InputFile:
        file = unhashed_file(name)
        return replace(file, digest=self.of([file], [[FIRST]], Ranks())[0]) if self.work else file

    def of(self, files: list[InputFile], readers: list[list[int]], ranks: Ranks) -> list[int]:
        """All ranks call this together. Each file is hashed in parts, by all the threads of its `readers`."""
        notes = {at: self._note_path(file) for at, file in enumerate(files) if readers[at][0] == ranks.number}
        known = _united(ranks.allgather({at: digest for at, path in notes.items() if (digest := self._noted(path))}))
        starts = [range(0, 0 if at in known else file.size, _BYTES_A_PART) for at, file in enumerate(files)]
        parts = [(at, start) for at, own in enumerate(starts) for start in own]
        own_parts = [
            (at, start)
            for turn, (at, start) in enumerate(parts)
            if readers[at][turn % len(readers[at])] == ranks.number
        ]
        hashed = map_in_order(lambda part: _digest_of_part(files[part[0]].path, part[1]), own_parts, ranks.threads)
        by_part = _united(ranks.allgather(dict(zip(own_parts, hashed, strict=True))))
        digests = [
            known.get(at) or derive_seed(*(by_part[at, start] for start in own)) for at, own in enumerate(starts)
        ]
        self._new |= {path: digests[at] for at, path in notes.items() if path and at not in known}
        return digests

    def _note_path(self, file: InputFile) -> str | None:
        if not self.work or file.size < _SMALL_BYTES:
            return None
        identity = file.size, file.modified, file.changed, os.stat(file.path).st_ino
        return os.path.join(self.work, DIGESTS, hashed_name("file", file.path, *identity))

    def _noted(self, note_path: str | None) -> int | None:
        with suppress(FileNotFoundError, DamagedFile):
            return self._new.get(note_path) or store.load(note_path, _KnownDigest).digest if note_path else None
        return None

    def remember(self) -> None:
        """Writes down the digests that had to be computed."""
        for note_path, digest in self._new.items():
            with suppress(OSError):  # it only saves time
                store.save(note_path, _KnownDigest(digest=digest))


def _united(by_rank: list[dict[Key, int]]) -> dict[Key, int]:
    return {key: digest for own in by_rank for key, digest in own.items()}


def identity_of(status: os.stat_result) -> list[int]:
    """While this stays the same, so do a file's contents."""
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]


def _digest_of_part(path: str, start: int) -> int:
    digest = 0
    with open(path, "rb") as file:
        file.seek(start)
        while file.tell() < start + _BYTES_A_PART and (chunk := file.read(_BYTES_AT_ONCE)):
            digest = hash64(chunk, digest)
    return digest
