"""The flags that the user gave to make, which it passes down in MAKEFLAGS."""

import os
import sys


def _letters_and_words() -> tuple[str, list[str]]:
    """Its first word, which may be empty, has the flags of one letter."""
    letters, *words = os.environ.get("MAKEFLAGS", "").split(" ")
    return ("", [letters, *words]) if letters.startswith("-") else (letters, words)


def has_flag(letter: str) -> bool:
    letters, _ = _letters_and_words()
    return letter in letters


def given_job_limit() -> int | None:
    """Returns the number after -j."""
    _, words = _letters_and_words()
    return next((int(word[2:] or sys.maxsize) for word in words if word.startswith("-j")), None)


def flags_for_graph() -> str:
    """Leaves out those that would ignore a failure (-i), redo finished work (-B) or override variables (-e)."""
    letters, words = _letters_and_words()
    return " ".join(["".join(letter for letter in letters if letter not in "iBe"), *words])


def take_share_of_jobs(count: int) -> None:
    """From now on this process runs so many jobs at once, apart from any other make."""
    letters, words = _letters_and_words()
    others = [word for word in words if not word.startswith(("-j", "--jobserver-"))]
    os.environ["MAKEFLAGS"] = " ".join([letters, f"-j{count}", *others])
