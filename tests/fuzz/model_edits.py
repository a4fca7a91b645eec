"""Damages a model behind its checksums, which would stop nearly any plain change of its bytes."""

import copy

import numpy as np

from tests.fuzz.model_file import DTYPES, header_and_data, header_text, sealed, take_apart

_NUMBERS = [0, 1, -1, 2, 3, 7, 101, 4097, 2**16, 2**31, 2**32 - 1, 2**32, 2**63, 2**64, 10**400]
_FRACTIONS = [0.0, 0.5, -0.5, 1e-45, 1e-300, 1e15, 3e38, -3e38, 1e300, float("inf"), float("nan")]
_WORDS = ["", "x", "B", "O", "I-NP", "a\tb\nc", "\0", "\ud800", "語", "0", "1", "late", "miles", "upos", "lemma"]
_WORDS += ["mp", "logistic", "tron", "forest", "kmeans", "fuzzy", "pca", "kmeans+pca", "mp+pca", "balanced"]
_WORDS += ["conll", "conllu", "crfsuite", "libsvm", "vw", "table", "array", "precise", "centred", "standardised"]
_WORDS += [
    "U:%x[0,2]",
    "U:%x[0,999]",
    "U:%x[-999,0]",
    "U:%prefix[0,0,0]",
    "U:%x[",
    "B:%x[0,0]",
    "late ~ x",
    "~",
    *DTYPES,
]
_OTHERS = [None, True, False, [], {}, [0], [[]], [[9]], [None], ["x"], [1.0, 0.0], [">", 1], {"0": 1}, {"x": None}]


def _places(holder):
    """(container, key) for every value at any depth."""
    for key in list(holder) if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], dict | list):
            yield from _places(holder[key])


def _value_like(old, choices):
    """A value of the same type gets past the first checks, and so reaches further."""
    if isinstance(old, bool):
        return not old
    if isinstance(old, int):
        return choices.among([old + 1, old - 1, *_NUMBERS])
    if isinstance(old, float):
        return choices.among(_FRACTIONS)
    if isinstance(old, str):
        at = choices.below(len(old) + 1)
        return choices.among([choices.among(_WORDS), old[:at] + chr(choices.below(128)) + old[at + 1 :]])
    if isinstance(old, list):
        return copy.deepcopy(choices.among([old[:-1], old[1:], old + old[-1:], old[::-1], old[:1], []]))
    return copy.deepcopy(choices.among(_OTHERS))


def _edit_json(tree, choices):
    holder, key = choices.among(_places(tree))
    old, how = holder[key], choices.among(["same type", "same type", "any type", "remove"])
    if how == "remove":
        del holder[key]
        return f"{key!r} removed"
    if how == "same type":
        holder[key] = _value_like(old, choices)
    else:
        holder[key] = copy.deepcopy(choices.among(choices.among([_OTHERS, _NUMBERS, _FRACTIONS, _WORDS])))
    return f"{key!r} changed from {old!r:.60} to {holder[key]!r:.60}"


def _item_like(array, at, choices):
    if array.dtype.kind == "f":
        return choices.among(_FRACTIONS)
    old, bits = int(array[at]), 8 * array.itemsize
    flipped = old ^ 1 << choices.below(bits)
    number = choices.among([flipped, old + 1, old - 1, int(array.max()) + 1, old + 2**16, old + 2**32, 0, -1])
    return np.array(number % 2**bits, f"u{array.itemsize}").view(array.dtype)


def _edit_array(arrays, choices):
    name = choices.among(arrays)
    array = arrays[name]
    how = choices.among(["item", "item", "item", "fill", "swap", "reverse", "cut", "extend", "empty", "type", "remove"])
    at, other = choices.below(len(array)), choices.below(len(array))
    if how == "remove":
        del arrays[name]
    elif how == "type":
        arrays[name] = array.astype(choices.among(DTYPES.values()))
    elif how == "extend":
        arrays[name] = np.resize(array, len(array) + 1 + at)
    elif how == "empty" or not len(array):
        arrays[name] = array[:0]
    elif how == "cut":
        arrays[name] = array[: len(array) - 1 - at]
    elif how == "reverse":
        arrays[name] = array[::-1]
    elif how == "swap":
        array[[at, other]] = array[[other, at]]
    elif how == "fill":
        array[at:] = _item_like(array, at, choices)
    else:
        array[at] = _item_like(array, at, choices)
    return f"{name}: {how} at {at}, giving {arrays[name][at : at + 2] if name in arrays else None}"


def edited(content, choices):
    """(a model file with one to three edits and right checksums, what the edits were)."""
    count = choices.among([1, 1, 1, 1, 1, 1, 2, 2, 3])
    kinds = [choices.among(["meta"] * 4 + ["array"] * 4 + ["header", "text"]) for _ in range(count)]
    parts, edits = take_apart(content), []
    for _ in range(kinds.count("meta")):
        edits.append("meta: " + _edit_json(parts.meta, choices))
    with np.errstate(all="ignore"):
        for _ in range(kinds.count("array")):
            edits.append(_edit_array(parts.arrays, choices))
    header, data = header_and_data(parts)
    for _ in range(kinds.count("header")):
        edits.append("header: " + _edit_json(header, choices))
    text = header_text(header)
    for _ in range(kinds.count("text")):
        at, dropped, added = choices.below(len(text)), choices.below(4), choices.take(choices.below(4))
        edits.append(f"header's text: {text[at : at + dropped]!r} after {text[:at][-20:]!r} changed to {added!r}")
        text = text[:at] + added + text[at + dropped :]
    return sealed(text, data), edits
