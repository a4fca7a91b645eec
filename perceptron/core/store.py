"""Saving and loading records. A file's every field is checked against the record's annotation as it is read.

Arrays, and groups of arrays, become the file's arrays; so do the groups in a field that is a record. All other fields
become its JSON: they may be numbers, strings, None, records without arrays, and lists, tuples, dicts and unions of
those. A field whose default is None is left out while it is None, so such a field can be added without changing the
files that do not use it.
"""

from collections.abc import Container
from io import BytesIO
from typing import Any, BinaryIO, TypeVar

from perceptron.core import bundle
from perceptron.core.bundle import FORMAT_VERSION, ArrayOutline, Bundle, header_of, remember_verified, starts_a_record
from perceptron.core.errors import DamagedFile
from perceptron.core.files import NewFile
from perceptron.core.records import ArrayGroup, ArrayType, Record

# These are passed on, since no other module sees `bundle`.
__all__ = ["FORMAT_VERSION", "ArrayOutline", "header_of", "remember_verified", "starts_a_record"]

Loaded = TypeVar("Loaded", bound=Record)

_UNION: Any = type(int | None)
_NONE = type(None)
_LARGEST_INTEGER = 2**100  # any integer can then be used as a float


def save(path: str, record: Record, durable: bool = False) -> None:
    with NewFile(path, durable) as file:
        write(file, record)


def write(file: BinaryIO, record: Record) -> None:
    bundle.write(file, *layout(record))


def layout(record: Record, only: Container[str] | None = None) -> tuple[str, dict[str, memoryview]]:
    """Returns a file's JSON, and its arrays by name. Both can be limited to some of the record's fields."""
    fields = {name: value for name, value in _saved_fields(record).items() if only is None or name in only}
    meta, arrays = {}, {}
    for name, value in fields.items():
        if isinstance(value, memoryview):
            arrays[name] = value
        elif not isinstance(value, ArrayGroup):
            meta[name] = value
    for holder in [fields, *(_saved_fields(value) for value in meta.values() if isinstance(value, Record))]:
        for name, group in holder.items():
            if isinstance(group, ArrayGroup):
                prefix = f"{name}." if group.has_prefix else ""
                arrays.update({prefix + inner: array for inner, array in _saved_fields(group).items()})
    return to_json(meta), arrays


def load(path: str, kind: type[Loaded], copied: bool = False) -> Loaded:
    """Unless it is `copied`, its arrays may be the file's own pages."""
    return _record(kind, bundle.load(path, copied))


def load_without_arrays(path: str, kind: type[Loaded]) -> Loaded:
    """For records that are kept in great numbers, since a file whose arrays are mapped keeps a descriptor open."""
    return _record(kind, Bundle(path, bundle.load(path).meta, {}, {}))


def save_without_arrays(path: str, record: Record) -> None:
    with NewFile(path) as file:
        bundle.write(file, layout(record)[0], {})


def copy_without_arrays(path: str, copy_path: str) -> None:
    with NewFile(copy_path) as file:
        bundle.write(file, to_json(bundle.load(path).meta), {})


def without_arrays(record: Loaded) -> Loaded:
    return type(record)(
        **{
            name: None if isinstance(each, memoryview | ArrayGroup) else each
            for name, each in record.field_values().items()
        }
    )


def read(file: BinaryIO, path: str, kind: type[Loaded]) -> Loaded:
    """The record that starts at the file's position. `path` is for messages."""
    return _record(kind, bundle.read(file, path))


def read_every_field(record: Record) -> None:
    """Raises DamagedFile now for any damage that using the record would meet later."""
    for value in record.field_values().values():
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, Record):
                read_every_field(item)


def to_bytes(record: Record) -> bytes:
    file = BytesIO()
    write(file, record)
    return file.getvalue()


def to_json(value: object, sort_keys: bool = True) -> str:
    """Takes any value that a record's JSON can hold."""
    return bundle.to_json(value, _as_json_value, sort_keys)


def from_json(text: str, kind: type[Loaded]) -> Loaded:
    """A record without arrays. Raises ValueError if the text is not one."""
    record: Loaded = _value(kind, bundle.from_json(text), Bundle("JSON", {}, {}, {}))
    read_every_field(record)
    return record


def _as_json_value(value: Any) -> Any:
    """Converts a record, or a NumPy number."""
    if isinstance(value, Record):
        return {name: field for name, field in _saved_fields(value).items() if not isinstance(field, ArrayGroup)}
    if hasattr(value, "__len__"):
        raise TypeError(f"a record cannot hold this {type(value).__name__}; give an array as a flat memoryview")
    return value.item()


def _saved_fields(record: Record) -> dict[str, Any]:
    optional = [name for name, default in record._defaults.items() if default is None]
    return {name: value for name, value in record.field_values().items() if value is not None or name not in optional}


def _record(kind: type[Loaded], file: Bundle) -> Loaded:
    try:
        kind = kind.class_for(file.meta)
    except ValueError as error:
        raise DamagedFile(file.path, str(error)) from None
    record: Loaded = _StoredFields(kind, file, file.meta).record()
    return record if file.version == FORMAT_VERSION else record.migrated_from(file.version)


class _StoredFields:
    """Where one record's fields are in a file: in the JSON object `values`, or in arrays named `prefix` + field."""

    def __init__(self, kind: type[Record], file: Bundle, values: dict[str, Any], prefix: str = "") -> None:
        self.kind = kind
        self.file = file
        self.values = values
        self.prefix = prefix

    def record(self) -> Any:
        return self.kind.read_on_demand(self._read)

    def _read(self, name: str) -> Any:
        annotation = self.kind.field_type(name)
        choices = _choices(annotation)
        if _is_subclass(choices[0], ArrayType):
            if self.prefix + name in self.file.array_names:
                return self._array(self.prefix + name, choices)
        elif _is_subclass(choices[0], ArrayGroup):
            prefix = f"{name}." if choices[0].has_prefix else ""
            if any(array.startswith(prefix) for array in self.file.array_names):
                return _StoredFields(choices[0], self.file, {}, prefix).record()
        elif name in self.values:
            try:
                return _value(annotation, self.values[name], self.file)
            except ValueError:
                raise DamagedFile(self.file.path, f"damaged: `{name}` holds the wrong kind of value") from None
        if name not in self.kind._defaults:
            raise DamagedFile(self.file.path, f"damaged: `{self.prefix}{name}` is missing")
        return self.kind._defaults[name]

    def _array(self, name: str, choices: list[Any]) -> memoryview:
        array = self.file.array(name)
        if not any(choice is not _NONE and choice.typecode == array.format for choice in choices):
            raise DamagedFile(self.file.path, f"damaged: `{name}` holds the wrong type of number")
        return array


def _choices(annotation: Any) -> list[Any]:
    """The members of a union, or else the annotation alone."""
    return list(annotation.__args__) if isinstance(annotation, _UNION) else [annotation]


def _is_subclass(annotation: Any, base: type) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, base)


def _value(annotation: Any, stored: Any, file: Bundle) -> Any:
    """The value that some JSON stands for. Raises ValueError unless it fits the annotation."""
    found = type(stored)
    if found is int:
        if annotation in (int, float) and abs(stored) <= _LARGEST_INTEGER:
            return stored
    elif found is annotation or (stored is None and annotation is None):
        return stored
    if isinstance(annotation, _UNION):
        return _one_of(_choices(annotation), stored, file)
    if _is_subclass(annotation, Record) and found is dict:
        return _StoredFields(annotation.class_for(stored), file, stored).record()
    container = getattr(annotation, "__origin__", None)  # such as `list`, for `list[str]`
    parts = list(getattr(annotation, "__args__", []))
    if container is list and found is list:
        return _list(parts[0], stored, file)
    if container is tuple and found is list:
        return tuple(_value(part, item, file) for part, item in zip(parts, stored, strict=True))
    if container is dict and found is dict:
        return {key: _value(parts[1], item, file) for key, item in stored.items()}
    raise ValueError(f"expected {annotation}")


def _list(item_annotation: Any, stored: list[Any], file: Bundle) -> list[Any]:
    plain_types = {str, float, _NONE}.intersection(_choices(item_annotation))
    if plain_types.issuperset(map(type, stored)):  # quick, for the millions of means of a wide array
        return stored
    return [_value(item_annotation, item, file) for item in stored]


def _one_of(choices: list[Any], stored: Any, file: Bundle) -> Any:
    """Several kinds of record in one union are told apart by the names of their fields."""
    records = [choice for choice in choices if _is_subclass(choice, Record)]
    if len(records) > 1 and type(stored) is dict:
        choices = [record for record in records if record._fields.keys() == stored.keys()]
    for choice in choices:
        try:
            return _value(choice, stored, file)
        except ValueError:
            continue
    raise ValueError(f"expected one of {choices}")
