"""The one way to write a file: it appears whole or not at all, and is no more readable than the one it replaces."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

from perceptron.core.errors import UserError, one_line

UNFINISHED = ".unfinished-"
# These names stand for a descriptor, even if that is open on a file.
_DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")
_open_drafts: set[str] = set()


def temporary_name(path: str) -> str:
    """A name beside `path` that no other writer has, not even a leftover job on another host."""
    return os.path.join(os.path.dirname(path), UNFINISHED + os.urandom(8).hex())


def remove(path: str) -> None:
    """Removes a file or folder if it is there. A folder vanishes at once, so none is ever seen half empty."""
    try:
        if os.path.isdir(path) and not os.path.islink(path):
            from shutil import rmtree

            hidden = temporary_name(path)
            os.rename(path, hidden)
            rmtree(hidden, ignore_errors=True)
        else:
            os.remove(path)
    except FileNotFoundError:
        pass


def identity(status: os.stat_result) -> tuple[int, int]:
    """It is the same for all the names of one file."""
    return status.st_dev, status.st_ino


def statuses_of(paths: Iterable[str]) -> Iterator[os.stat_result]:
    """The status of each that is a regular file. `-` is the standard input."""
    for path in paths:
        with suppress(OSError):  # whoever reads it says why that fails
            if stat.S_ISREG((status := os.stat(0 if path == "-" else path)).st_mode):
                yield status


def check_output(path: str, inputs: list[str]) -> None:
    """Refuses, before any work is done, an output that could not be written or would destroy an input."""
    if path == "-":
        return
    if os.path.isdir(path) or not os.path.basename(path):
        raise UserError(f"{path}: the output must name a file, not a folder")
    if os.path.exists(path) and identity(os.stat(path)) in map(identity, statuses_of(inputs)):
        raise UserError(f"{path}: the output would overwrite an input; choose another name")
    folder = os.path.dirname(os.path.realpath(path))
    while not os.path.exists(folder):
        folder = os.path.dirname(folder)
    if not is_stream(path) and not (os.path.isdir(folder) and os.access(folder, os.W_OK)):
        raise UserError(f"{path}: cannot write in {folder}")


def is_stream(path: str) -> bool:
    """Whether an output is written directly, and not replaced."""
    return path == "-" or path.startswith(_DESCRIPTORS) or (os.path.exists(path) and not os.path.isfile(path))


class Draft:
    """A hidden, empty file that replaces `path`, or the target of that link, when its `with` block succeeds."""

    def __init__(self, path: str) -> None:
        self._target = os.path.realpath(path) if os.path.islink(path) else path
        self._path = temporary_name(self._target)

    def __enter__(self) -> str:
        """Returns its own path. Open that with "r+b", which does not make it again once it has been removed."""
        os.makedirs(os.path.dirname(self._target) or ".", exist_ok=True)
        old = next(statuses_of([os.path.join(".", self._target)]), None)
        mode = old.st_mode & 0o666 | 0o600 if old else 0o666
        _open_drafts.add(self._path)
        os.close(os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode))
        if old and mode & stat.S_IRGRP and not mode & stat.S_IROTH:  # then it matters which group that is
            try:
                os.chown(self._path, -1, old.st_gid)
            except OSError:
                os.chmod(self._path, 0o600)
        return self._path

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        try:
            if error is None:
                os.replace(self._path, self._target)
                _open_drafts.remove(self._path)
        finally:
            if self._path in _open_drafts:
                remove(self._path)
                _open_drafts.remove(self._path)


def remove_drafts() -> None:
    """Cleans up for a process that a signal is about to end."""
    for path in list(_open_drafts):
        remove(path)


class _Terminal:
    """What we print may hold a user's text, whose control codes a terminal would obey. They are written as escapes."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def write(self, content: bytes) -> None:
        lines = str(content, "utf-8", "backslashreplace").split("\n")
        self._file.write("\n".join(map(one_line, lines)).encode())

    def writelines(self, contents: Iterable[bytes]) -> None:
        for content in contents:
            self.write(content)

    def flush(self) -> None:
        self._file.flush()


class NewFile:
    """A file that replaces `path` when its `with` block succeeds. `-`, devices and pipes are written directly."""

    def __init__(self, path: str, durable: bool = False, buffer_bytes: int = -1) -> None:
        self.buffer_bytes = buffer_bytes
        self.path = path
        self.durable = durable  # a cache can do without: what a power cut damages there is made again
        self._writing = self._written()

    def __enter__(self) -> BinaryIO:
        return self._writing.__enter__()

    def __exit__(self, *error: Any) -> None:
        self._writing.__exit__(*error)

    @contextmanager
    def _written(self) -> Iterator[Any]:
        try:
            if is_stream(self.path):
                with open(os.dup(1) if self.path == "-" else self.path, "wb", self.buffer_bytes) as stream:
                    yield _Terminal(stream) if stream.isatty() else stream
                return
            with Draft(self.path) as draft, open(draft, "r+b", self.buffer_bytes) as file:
                yield file
                if self.durable:
                    file.flush()
                    os.fsync(file.fileno())
        except OSError as error:
            error.filename = error.filename or self.path
            raise


def move_into_place(finished: str, path: str) -> None:
    """Replaces `path` by a file that was written elsewhere, as `NewFile` would. It is copied only if it must be."""
    from shutil import copyfileobj, copymode

    if not is_stream(path):
        try:
            with Draft(path) as draft:
                os.chown(finished, -1, os.stat(draft).st_gid)
                copymode(draft, finished)
                os.replace(finished, draft)
            return
        except OSError:  # as when the two are on different file systems
            if not os.path.exists(finished):
                raise
    with open(finished, "rb") as source, NewFile(path, durable=True) as file:
        copyfileobj(source, file)
    remove(finished)


class NewFolder:
    """A folder that appears at `path` with all its files when its `with` block succeeds."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.temporary = temporary_name(path)

    def __enter__(self) -> str:
        os.makedirs(self.temporary)
        return self.temporary

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        try:
            if error is None:
                os.rename(self.temporary, self.path)
        except OSError:
            if not os.path.isdir(self.path):  # or else a second copy of the job got there first, with the same bytes
                raise
        finally:
            remove(self.temporary)
