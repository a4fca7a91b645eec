"""Output that appears whole or not at all."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import BinaryIO

from perceptron.core.errors import UserError, one_line

UNFINISHED = ".unfinished-"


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


def check_output(path: str, inputs: list[str]) -> None:
    """Refuses, before any work is done, an output that could not be written or would destroy an input."""
    if path == "-":
        return
    if os.path.isdir(path) or not os.path.basename(path):
        raise UserError(f"{path}: the output must name a file, not a folder")
    if os.path.exists(path) and any(os.path.exists(other) and os.path.samefile(path, other) for other in inputs):
        raise UserError(f"{path}: the output would overwrite an input; choose another name")
    folder = os.path.dirname(os.path.abspath(path))
    while not os.path.exists(folder):
        folder = os.path.dirname(folder)
    if not _is_stream(path) and not (os.path.isdir(folder) and os.access(folder, os.W_OK)):
        raise UserError(f"{path}: cannot write in {folder}")


def _is_stream(path: str) -> bool:
    return path in ("-", "/dev/stdout") or (os.path.exists(path) and not os.path.isfile(path))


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
        self.temporary = None if _is_stream(path) else temporary_name(path)

    def __enter__(self) -> BinaryIO:
        if self.temporary:
            os.makedirs(os.path.dirname(self.path) or ".", exist_ok=True)
        self.file = open(os.dup(1) if self.path == "-" else self.temporary or self.path, "wb", self.buffer_bytes)
        return _Terminal(self.file) if self.file.isatty() else self.file  # type: ignore[return-value]

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        try:
            with self.file:
                if self.temporary and self.durable and error is None:
                    self.file.flush()
                    os.fsync(self.file.fileno())
            if self.temporary and error is None:
                os.replace(self.temporary, self.path)
        except OSError as closing_error:
            error = closing_error
            raise
        finally:
            if self.temporary and error is not None:
                remove(self.temporary)
            if isinstance(error, OSError):
                error.filename = error.filename or self.path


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
