"""The three things from `typing` that a class needs while it is being defined.

Every job is a process, and importing `typing` would add a third to the time of a small one. Type checkers see the
real things, and a running program gets stand-ins that do nothing.
"""

__all__ = ["Generic", "TypeVar", "dataclass_transform"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Generic, TypeVar, dataclass_transform
else:

    class Generic:
        def __class_getitem__(cls, parameters):
            return cls

    def TypeVar(name, bound=None):
        return name

    def dataclass_transform(**behaviour):
        return lambda cls: cls
