"""The files that a name stands for: one file, those of a folder, or a glob's matches."""

from __future__ import annotations

import glob
import os
import re
from itertools import takewhile

from perceptron.core.errors import UserError
from perceptron.data.formats.overrides import NO_OVERRIDES, Overrides
from perceptron.data.formats.sources import Source

# As Hive, Spark and PyArrow name the folders of a partitioned table.
_PARTITION = re.compile(r"(?P<column>[^=]+)=(?P<value>.*)", re.DOTALL)
_MISSING_VALUE = "__HIVE_DEFAULT_PARTITION__"


def find_sources(pattern: str, encoding: str = "utf-8", overrides: Overrides = NO_OVERRIDES) -> list[Source]:
    """In order of name."""
    pattern = pattern if os.path.exists(pattern) else os.path.expanduser(pattern)
    if os.path.isdir(pattern):
        root, paths = pattern, _files_in(pattern, every_folder=False) or _files_in(pattern, every_folder=True)
    elif pattern == "-" or os.path.exists(pattern):
        return [Source(pattern, encoding, overrides=overrides)]
    elif glob.escape(pattern) == pattern:
        raise UserError(f"{pattern}: no such file or folder")
    else:
        root = os.sep.join(takewhile(lambda part: glob.escape(part) == part, pattern.split(os.sep)))
        paths = _without_metadata(list(filter(os.path.isfile, glob.glob(pattern, recursive=True))))
    if not paths:
        raise UserError(f"{pattern}: no files there")
    return [
        Source(path, encoding, overrides=overrides, partition=_partition_of(path.removeprefix(root)))
        for path in sorted(paths)
    ]


def _files_in(folder: str, every_folder: bool) -> list[str]:
    """Its own, and those of the folders in it that are partitions, or of every folder in it."""
    paths = []
    for parent, folders, files in os.walk(folder, followlinks=True):
        folders[:] = [
            name for name in folders if _PARTITION.fullmatch(name) or (every_folder and not name.startswith("_"))
        ]
        folders[:] = [name for name in folders if not name.startswith(".")]
        paths += [os.path.join(parent, name) for name in files if not name.startswith(".")]
    return _without_metadata(list(filter(os.path.isfile, paths)))


def _without_metadata(paths: list[str]) -> list[str]:
    """Names such as _SUCCESS and _metadata are not data. But `_a.txt` beside `b.txt` is."""
    plain = {path for path in paths if not os.path.basename(path).startswith("_")}
    suffixes = {os.path.splitext(path)[1] for path in plain or paths} - {"", ".parquet"}
    return [path for path in paths if path in plain or os.path.splitext(path)[1] in suffixes]


def _partition_of(path: str) -> dict[str, str]:
    """Of a path below the folder that the user named."""
    matches = list(filter(None, map(_PARTITION.fullmatch, path.split(os.sep)[:-1])))
    if not matches:
        return {}
    from urllib.parse import unquote

    return {unquote(found["column"]): unquote(found["value"]).replace(_MISSING_VALUE, "") for found in matches}
