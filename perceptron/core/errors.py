"""Faults that the user can mend, and how they are told."""

from __future__ import annotations

import sys

# A message may quote a user's text, in which these characters would break the line or upset a terminal.
_CONTROL_CODES = [*range(0x09), *range(0x0A, 0x20), *range(0x7F, 0xA0), 0x2028, 0x2029]


def one_line(message: str) -> str:
    if message.isprintable():
        return message
    return message.translate({code: ascii(chr(code)).strip("'") for code in _CONTROL_CODES})


def one_field(text: str) -> str:
    """A name from a quoted table cell must not break the columns or lines of our output."""
    return text if text.isprintable() else text.replace("\t", "\\t").replace("\n", "\\n").replace("\r", "\\r")


class UserError(ValueError):
    """Bad usage or input. The message is the whole report: file, line, cause and remedy."""

    def __init__(self, message: str) -> None:
        super().__init__(one_line(message))


class BadRecord(Exception):
    """A kernel met bad text. The caller knows which file and line the byte offset is in."""

    def __init__(self, offset: int, cause: str) -> None:
        super().__init__(cause)
        self.offset = offset


class DamagedFile(UserError):
    """One of our own files is not as it was written."""

    def __init__(self, path: str, cause: str) -> None:
        super().__init__(f"{path}: {cause}")
        self.path = path


class MissingFile(DamagedFile):
    """A file that another job should have left in WORK is not to be seen."""

    def __init__(self, path: str) -> None:
        super().__init__(path, "missing")


def require(condition: object, cause: str) -> None:
    """Checks what a file holds. Whoever opened the file adds its name to the message."""
    if not condition:
        raise ValueError(cause)


def warn(message: str) -> None:
    print(f"warning: {one_line(message)}", file=sys.stderr)


def explain(error: BaseException) -> str:
    """The message for an error that the user can mend."""
    if isinstance(error, OSError) and error.strerror:
        return one_line(f"{error.filename}: {error.strerror}") if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return "out of memory; more shards make each job smaller"
    return str(error)


def suggestion(word: str, known: list[str]) -> str:
    """The end of a message about an unknown name: the near ones, or else the first few."""
    from difflib import get_close_matches

    by_folded = {name.casefold(): name for name in known}
    if near := get_close_matches(word.casefold(), by_folded):
        return f"did you mean {' or '.join(by_folded[name] for name in near)}?"
    return f"there are {listing(known, 30)}"


def counted(count: int, noun: str) -> str:
    """Such as `1 row` or `2,000 rows`."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def in_units(byte_count: float) -> str:
    """Such as `730 kB` or `1.2 GB`."""
    for unit in "bytes", "kB", "MB", "GB":
        if byte_count < 999.5:
            return f"{byte_count:.2g} {unit}" if byte_count < 10 else f"{byte_count:.0f} {unit}"
        byte_count /= 1000
    return f"{byte_count:,.1f} TB"


def listing(names: list[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
