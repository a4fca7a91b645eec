"""Text by the rules of Unicode 14.0, whatever Python's version. Use these wherever text becomes features."""

import re
from collections.abc import Callable
from functools import cache, partial
from unicodedata import is_normalized, normalize

from perceptron.data.kernels.characters import Property, ranges_with


def character_set(properties: int, last: int = 0x10FFFF) -> str:
    """The characters that have any of these properties, to go between the brackets of a regular expression."""
    ranges = ((low, min(high, last)) for low, high in ranges_with(properties))
    return "".join(f"{re.escape(chr(low))}-{re.escape(chr(high))}" for low, high in ranges if low <= high)


def composed(text: str) -> str:
    """The text with its accents composed (NFC)."""
    return text if is_normalized("NFC", text) else _on_known_characters(partial(normalize, "NFC"), text)


def standard_word(word: str) -> str:
    """As a model of a treebank sees it, whichever way its accents and apostrophes were typed."""
    return composed(word).replace("’", "'")


def lowered(text: str) -> str:
    """Works as `str.lower`, which minds a Greek word's end. The kernels' `lower_case` takes one character."""
    return text.lower() if text.isascii() else _on_known_characters(str.lower, text)


def _on_known_characters(function: Callable[[str], str], text: str) -> str:
    """Later versions of Unicode keep the case and the composition of older characters, so only newer ones differ."""
    return _known_characters().sub(lambda run: function(run[0]), text)


@cache
def _known_characters() -> re.Pattern[str]:
    return re.compile(f"[{character_set(Property.ASSIGNED)}]+")
