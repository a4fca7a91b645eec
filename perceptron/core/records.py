"""Records: the named types that cross modules and that files hold, such as a shard, a state or a model.

A record is declared and used like a frozen, keyword-only dataclass, and mypy checks it as one:

    class Change(Record):
        loss: float
        rows: U32  # [features]

    smaller = replace(change, loss=0.5)

Its annotations also tell `store.py` how to save it and what to demand of a file. A record that was loaded reads each
field when it is first used, so a job pays only for the arrays that it needs.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias, dataclass_transform

__all__ = ["F32", "F64", "I64", "U8", "U32", "U64", "Array", "ArrayGroup", "ArrayType", "Record", "replace"]


class ArrayType:
    """The base of the annotations for flat arrays. The arrays themselves are memoryviews."""

    typecode: str  # as in the `struct` module


if TYPE_CHECKING:
    from dataclasses import replace

    Array: TypeAlias = Any  # what a kernel takes: a memoryview or a contiguous NumPy array
    U8: TypeAlias = memoryview[int]
    U32: TypeAlias = memoryview[int]
    U64: TypeAlias = memoryview[int]
    I64: TypeAlias = memoryview[int]
    F32: TypeAlias = memoryview[Any]
    F64: TypeAlias = memoryview[Any]
else:
    Array = object

    class U8(ArrayType):
        typecode = "B"

    class U32(ArrayType):
        typecode = "I"

    class U64(ArrayType):
        typecode = "Q"

    class I64(ArrayType):
        typecode = "q"

    class F32(ArrayType):
        typecode = "f"

    class F64(ArrayType):
        typecode = "d"

    def replace(record, /, **changes):
        """A copy with some fields changed. Fields that have not been read from their file stay unread."""
        record._refuse_unknown(changes)
        copy = object.__new__(type(record))
        kept = {name: value for name, value in vars(record).items() if name in record._fields or name == "_read_field"}
        vars(copy).update(kept, **changes)
        return copy


@dataclass_transform(kw_only_default=True, frozen_default=True)
class Record:
    _fields: ClassVar[dict[str, tuple[Any, str]]] = {}  # each field's annotation, and the module that it was written in
    _defaults: ClassVar[dict[str, Any]] = {}

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls._fields = cls._fields | {name: (text, cls.__module__) for name, text in cls.__annotations__.items()}
        cls._defaults = dict(cls._defaults)
        for name in cls.__annotations__:
            if name in vars(cls):
                cls._defaults[name] = vars(cls)[name]
                delattr(cls, name)  # or it would hide a field that is still to be read from a file

    def __init__(self, **values: Any) -> None:
        self._refuse_unknown(values)
        vars(self).update(self._defaults, **values)
        if missing := self._fields.keys() - vars(self).keys():
            raise TypeError(f"{type(self).__name__} needs the fields {sorted(missing)}")

    @classmethod
    def _refuse_unknown(cls, values: Mapping[str, Any]) -> None:
        if unknown := values.keys() - cls._fields.keys():
            raise TypeError(f"{cls.__name__} has no fields {sorted(unknown)}")

    @classmethod
    def class_for(cls, stored: Mapping[str, Any]) -> type[Self]:
        """The class to read a file's JSON as. A record with subclasses chooses here, or raises ValueError."""
        return cls

    def migrated_from(self, version: int) -> Self:
        """What it comes to today, if it was read from a file of this earlier format version."""
        return self

    @classmethod
    def read_on_demand(cls, read_field: Callable[[str], Any]) -> Self:
        record = object.__new__(cls)
        vars(record)["_read_field"] = read_field
        return record

    @classmethod
    def field_type(cls, name: str) -> Any:
        annotation, module = cls._fields[name]
        if isinstance(annotation, str):  # as `from __future__ import annotations` leaves it
            annotation = eval(annotation, vars(sys.modules[module]))
            cls._fields[name] = annotation, module
        return annotation

    def field_values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._fields}

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and other.field_values() == self.field_values()

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in self.field_values().items())
        return f"{type(self).__name__}({fields})"

    def __reduce__(self) -> tuple[Any, ...]:
        """Memoryviews cannot be pickled, so each array goes as its bytes and its type."""
        fields = self.field_values()
        arrays = {name: (bytes(each), each.format) for name, each in fields.items() if isinstance(each, memoryview)}
        return _unpickled, (type(self), {name: fields[name] for name in fields if name not in arrays}, arrays)

    if not TYPE_CHECKING:  # with these in sight, mypy would accept any misspelt field

        def __getattr__(self, name):
            if name not in self._fields:
                raise AttributeError(f"{type(self).__name__} has no field {name}")
            value = vars(self)[name] = self._read_field(name)
            return value

        def __setattr__(self, name, value):
            raise AttributeError(f"{type(self).__name__} cannot be changed; use replace()")


def _unpickled(kind: type[Record], fields: dict[str, Any], arrays: dict[str, tuple[bytes, Any]]) -> Record:
    return kind(**fields, **{name: memoryview(content).cast(code) for name, (content, code) in arrays.items()})


class ArrayGroup(Record):
    """A record of nothing but arrays, which can be a field of another. In a file they are named `field.array`."""

    has_prefix = True  # without it, they are named just `array`, and the field cannot be optional
