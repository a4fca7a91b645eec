"""A checkout's first `make` compiles only the kernels of a tagger. The rest are compiled when one is first imported."""

import os
import sys
from typing import Any

_PREFIX = "perceptron."


class LateKernels:
    """The last of `sys.meta_path`, which Python asks only for a module that it cannot find."""

    @staticmethod
    def find_spec(name: str, folders: list[str] | None, target: object = None) -> Any:
        source = name.rpartition(".")[2] + ".pyx"
        if not (name.startswith(_PREFIX) and folders and os.path.exists(os.path.join(folders[0], source))):
            return None
        from importlib.machinery import PathFinder

        from perceptron.core import extras

        if extras.runs_in_own_venv():
            extras.set_up("kernels", "could not compile the kernels")
        return PathFinder.find_spec(name, folders)


def compile_when_imported() -> None:
    sys.meta_path.append(LateKernels)  # type: ignore[arg-type]
