"""Importing by name, for tables of classes of which a job needs only one."""

from typing import Any


def import_name(path: str) -> Any:
    """What a dotted path inside the package names, such as `forest.learner.Forest`."""
    module, _, name = f"perceptron.{path}".rpartition(".")
    return getattr(__import__(module, fromlist=[name]), name)
