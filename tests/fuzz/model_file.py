"""Takes a model file apart and puts it together, with right checksums, as docs/model-file.md describes it."""

import json
from dataclasses import dataclass

import numpy as np
from xxhash import xxh64_hexdigest, xxh64_intdigest

DTYPES = {"U8": "u1", "U16": "u2", "I32": "i4", "U32": "u4", "I64": "i8", "U64": "u8", "F32": "f4", "F64": "f8"}
_DTYPE_NAMES = {np.dtype(code): name for name, code in DTYPES.items()}
# A header opens with this, and then the checksum of all that follows.
_OPENING = b'{"__metadata__":{"checksum":"'
_BLANK_CHECKSUM = "0" * 16


@dataclass
class ModelParts:
    version: str
    meta: dict
    arrays: dict[str, np.ndarray]


def split_header(content):
    """(the header's text, the arrays' bytes)."""
    end = 8 + int.from_bytes(content[:8], "little")
    return content[8:end], content[end:]


def take_apart(content):
    text, data = split_header(content)
    header = json.loads(text)
    described = header.pop("__metadata__")
    arrays = {
        name: np.frombuffer(data[slice(*entry["data_offsets"])], DTYPES[entry["dtype"]]).copy()
        for name, entry in header.items()
    }
    return ModelParts(described["version"], json.loads(described["meta"]), arrays)


def header_and_data(parts):
    """The header as a dict, and the arrays' bytes."""
    checksums = {name: xxh64_intdigest(array.tobytes()) for name, array in parts.arrays.items()}
    described = {"version": parts.version, "meta": json.dumps(parts.meta), "arrays": json.dumps(checksums)}
    header, data = {"__metadata__": {"checksum": _BLANK_CHECKSUM, **described}}, b""
    # The widest items come first, which keeps every array aligned.
    for name, array in sorted(parts.arrays.items(), key=lambda item: -item[1].itemsize):
        span = [len(data), len(data) + array.nbytes]
        header[name] = {"dtype": _DTYPE_NAMES[array.dtype], "shape": [len(array)], "data_offsets": span}
        data += array.tobytes()
    return header, data


def header_text(header):
    return json.dumps(header, separators=(",", ":")).encode()


def sealed(text, data):
    """A whole file, from a header's text, whatever that holds."""
    text += b" " * (-(8 + len(text)) % 64)
    checked = text[len(_OPENING) + len(_BLANK_CHECKSUM) :]
    text = text[: len(_OPENING)] + xxh64_hexdigest(checked).encode() + checked
    return len(text).to_bytes(8, "little") + text + data
