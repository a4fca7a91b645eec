"""The files that a name stands for: one file, those below a folder, or a glob's matches. Each is found once."""

import filecmp
import glob
import os
import re
from collections import defaultdict, deque
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import filterfalse, takewhile

from perceptron.core import own_files
from perceptron.core.errors import UserError
from perceptron.core.files import identity, statuses_of
from perceptron.data.io.overrides import NO_OVERRIDES, Overrides
from perceptron.data.io.sources import Source

# As Hive, Spark and PyArrow name the folders of a partitioned table.
_PARTITION = re.compile(r"(?P<column>[^=]+)=(?P<value>.*)", re.DOTALL)
_MISSING_VALUE = "__HIVE_DEFAULT_PARTITION__"
# What a backup or a compressed copy adds to a file's name.
_ENDING_OF_COPY = re.compile(r"(\.~\d+~|~|\.(gz|bz2|xz|zst|zip|bak|orig|old|tmp))+$", re.IGNORECASE)


class Listing:
    """The files that a pattern stands for, from which some may still be left out. None stands for no files."""

    def __init__(self, pattern: str | None, may_be_absent: bool = False) -> None:
        if pattern is not None and not os.path.exists(pattern):
            pattern = os.path.expanduser(pattern)
            if may_be_absent and pattern != "-" and glob.escape(pattern) == pattern and not os.path.lexists(pattern):
                pattern = None
        self._pattern, self._may_be_absent = pattern, may_be_absent
        self._root = ""  # the folder that the pattern spells out
        self._wildcards: list[str] = []  # the parts of the path below that; none for a single file
        if pattern is None or pattern == "-" or (os.path.exists(pattern) and not os.path.isdir(pattern)):
            self.paths = [pattern] if pattern else []
            return
        if os.path.isdir(pattern):
            self._root, self._wildcards = pattern, ["*"]
        elif glob.escape(pattern) == pattern:
            raise UserError(f"{pattern}: no such file or folder")
        else:
            parts = pattern.split(os.sep)
            spelled_out = list(takewhile(lambda part: glob.escape(part) == part, parts))
            self._root, self._wildcards = os.sep.join([*spelled_out, ""]), list(filter(None, parts[len(spelled_out) :]))
        self._match_of = {path: match for match in _matches(self._root, self._wildcards) for path in _files_at(match)}
        paths = _each_once(_without_metadata(list(self._match_of)))
        self.paths = sorted(filterfalse(own_files.is_model_or_report, paths))

    def identities(self) -> set[tuple[int, int]]:
        return set(map(identity, statuses_of(self.paths)))

    def leave_out(self, others: list[str]) -> None:
        """Drops those files from a folder or a glob, with their backups and copies."""
        others = list(filter(os.path.isfile, others))
        if not (self._wildcards and others):
            return
        originals, by_size = set(map(_original_of, others)), defaultdict(list)
        for other in others:
            by_size[os.path.getsize(other)].append(other)

        def is_among_them(path: str) -> bool:
            alike = by_size[os.path.getsize(path)]
            return _original_of(path) in originals or any(_have_same_contents(path, other) for other in alike)

        self.paths = list(filterfalse(is_among_them, self.paths))

    def sources(self, encoding: str = "utf-8", overrides: Overrides = NO_OVERRIDES) -> list[Source]:
        """Lists the files by name. It refuses files of which it is unclear whether they are all data."""
        if not self._wildcards or (self._may_be_absent and not self.paths):
            return [Source(path, encoding, overrides=overrides) for path in self.paths]
        if not self.paths:
            raise UserError(f"{self._pattern}: no files there" + " but those with other uses" * bool(self._match_of))
        _refuse_copies(self.paths)
        if "**" not in self._wildcards:
            _refuse_strays({path: self._match_of[path] for path in self.paths})
        return [
            Source(path, encoding, overrides=overrides, partition=_partition_of(path.removeprefix(self._root)))
            for path in self.paths
        ]


def find_sources(pattern: str, encoding: str = "utf-8", overrides: Overrides = NO_OVERRIDES) -> list[Source]:
    return Listing(pattern).sources(encoding, overrides)


def find_listed(names: str, may_be_absent: bool = False) -> list[Source]:
    """`names` are files, folders or globs, between commas or spaces."""
    patterns = [names] if os.path.exists(names) else names.split(",") if "," in names else names.split()
    listings = (Listing(pattern.strip(), may_be_absent) for pattern in patterns if pattern.strip())
    return [source for listing in listings for source in listing.sources()]


def _have_same_contents(path: str, other: str) -> bool:
    return os.path.samefile(path, other) or filecmp.cmp(path, other, shallow=False)


def _original_of(path: str) -> str:
    """Returns one name for a file, its backups and its compressed copies."""
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder), _ENDING_OF_COPY.sub("", name))


def _matches(start: str, parts: list[str]) -> Iterator[str]:
    """The files and folders that the parts of a glob match. Python's own glob would follow links in circles."""
    if not parts:
        yield start
    elif not os.path.isdir(start or "."):
        return
    elif parts == ["**"]:
        yield start
    elif parts[0] == "**":
        for folder in _folders_at(start):
            yield from _matches(folder, parts[1:])
    elif glob.escape(parts[0]) == parts[0]:
        if os.path.lexists(path := os.path.join(start, parts[0])):
            yield from _matches(path, parts[1:])
    else:
        for path in _entries(start, parts[0]):
            yield from _matches(path, parts[1:])


def _entries(folder: str, wildcard: str = "*") -> list[str]:
    """Hidden files, and folders such as Spark's `_temporary`, match only a wildcard that starts as they do."""
    names = set(os.listdir(folder or "."))
    if own_files.WORK_LOCK in names:
        names -= {own_files.WORK_LOCK, *own_files.made_by_runs(folder or ".")}

    def is_wanted(name: str) -> bool:
        path = os.path.join(folder, name)
        if not os.path.isdir(path):
            return not name.startswith(".") or wildcard.startswith(".")
        is_hidden = name.startswith(".") or (name.startswith("_") and not _PARTITION.fullmatch(name))
        return (not is_hidden or wildcard[0] == name[0]) and not _leads_up(path, folder)

    return [os.path.join(folder, name) for name in sorted(names) if fnmatchcase(name, wildcard) and is_wanted(name)]


def _leads_up(path: str, folder: str) -> bool:
    """Whether it is a link to its own folder, or to one above."""
    target = os.path.realpath(path)
    return os.path.commonpath([target, os.path.realpath(folder)]) == target


def _folders_at(top: str) -> Iterator[str]:
    """The folder and all below it, each once. Links wait until last, so that a folder is found by its own name."""
    waiting, seen = deque([top]), set()
    while waiting:
        folder = waiting.popleft()
        if (real := os.path.realpath(folder)) not in seen:
            seen.add(real)
            yield folder
            for path in filter(os.path.isdir, _entries(folder)):
                (waiting.append if os.path.islink(path) else waiting.appendleft)(path)


def _files_at(match: str) -> Iterator[str]:
    is_folder = os.path.isdir(match or ".")
    for path in (path for folder in _folders_at(match) for path in _entries(folder)) if is_folder else [match]:
        if os.path.isfile(path):
            yield path
        elif not os.path.exists(path):
            raise UserError(f"{path}: is a link to nothing, so its data would be missing; mend it, or remove it")


def _without_metadata(paths: list[str]) -> list[str]:
    """Names such as _SUCCESS and _metadata are not data. But `_a.txt` beside `b.txt` is."""
    plain = {path for path in paths if not os.path.basename(path).startswith("_")}
    suffixes = {os.path.splitext(path)[1] for path in plain or paths} - {"", ".parquet"}
    return [path for path in paths if path in plain or os.path.splitext(path)[1] in suffixes]


def _each_once(paths: list[str]) -> list[str]:
    """One path for each file, and if possible one without a link."""
    names_by_file = defaultdict(list)
    for path in sorted(paths):
        names_by_file[identity(os.stat(path))].append(path)
    return [min(names, key=_link_count) if names[1:] else names[0] for names in names_by_file.values()]


def _link_count(path: str) -> int:
    parent = os.path.dirname(path)
    return 0 if parent == path else os.path.islink(path) + _link_count(parent)


def _refuse_copies(paths: list[str]) -> None:
    """They may differ, so only the user can say which is right."""
    by_original: dict[str, str] = {}
    for path in paths:
        if (first := by_original.setdefault(_original_of(path), path)) != path:
            raise UserError(
                f"{path}: looks like a copy of {first}, whose records would then count twice; "
                "move one away, or name the files with a quoted glob"
            )


def _refuse_strays(match_of: dict[str, str]) -> None:
    """Either a README lies beside the folders of data, or a folder of old data lies beside the files."""
    files = [path for path, match in match_of.items() if path == match]
    folders = [
        match for path, match in match_of.items() if path != match and not _PARTITION.fullmatch(os.path.basename(match))
    ]
    if files and folders:
        parent, suffix = os.path.dirname(files[0]), os.path.splitext(files[0])[1]
        own, below, both = (os.path.join(parent, ending) for ending in (f"*{suffix}", "*/**", "**"))
        raise UserError(
            f"{files[0]}: lies beside the folder {folders[0]}, and it is unclear which is the data; give a glob, as in "
            + (f"'{own}' for such files, " if suffix else "")
            + f"'{below}' for the folders, or '{both}' for all"
        )


def _partition_of(path: str) -> dict[str, str]:
    """The columns in a path below the folder that the user named."""
    matches = list(filter(None, map(_PARTITION.fullmatch, path.split(os.sep)[:-1])))
    if not matches:
        return {}
    from urllib.parse import unquote

    return {unquote(found["column"]): unquote(found["value"]).replace(_MISSING_VALUE, "") for found in matches}
