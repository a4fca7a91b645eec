"""Features follow Unicode 14.0 on every Python."""

import unicodedata

import pytest

from perceptron.data.features.patterns import Pattern
from perceptron.data.kernels.characters import Property, lower_case, properties_of, ranges_with
from perceptron.data.unicode import composed, lowered
from tests.cli.tools import predict, train
from tests.support import examples_of, read_shard, write

# From Unicode 15 and 16: an emoji, a capital, a digit, and a letter that composes with a dot above.
PINK_HEART, RAMS_HORN, KAWI_ONE, TODHRI_I = "\U0001fa77", "\ua7cb", "\U00011f51", "\U000105d2"


def pythons_properties(character):
    category = unicodedata.category(character)
    kind = {"L": "LETTER", "M": "MARK", "N": "NUMBER", "P": "SIGN", "S": "SIGN", "Z": "SEPARATOR"}.get(category[0])
    tests = {"LOWER_CASE": str.islower, "UPPER_CASE": str.isupper, "DIGIT": str.isdigit, "DECIMAL": str.isdecimal}
    names = [kind, category == "Cc" and "SEPARATOR", category != "Cn" and "ASSIGNED"]
    return sum(Property[name] for name in [*names, *(name for name in tests if tests[name](character))] if name)


@pytest.mark.skipif(unicodedata.unidata_version != "14.0.0", reason="only Python 3.11 has Unicode 14.0")
def test_the_table_is_that_of_python_3_11():
    codes = [*range(0x3500), *range(0xA000, 0xAD00), *range(0xF900, 0x20000), *range(0, 0x110000, 101), 0x10FFFF]
    assert [properties_of(code) for code in codes] == [pythons_properties(chr(code)) for code in codes]
    assert [lower_case(code) for code in codes] == [ord(chr(code).lower()[0]) for code in codes]


def test_ranges():
    assert ranges_with(Property.LETTER | Property.NUMBER)[:3] == [(0x30, 0x39), (0x41, 0x5A), (0x61, 0x7A)]


def test_newer_characters_are_read_as_python_3_11_reads_them():
    _, shard = read_shard(f"__label__a Love{PINK_HEART} É{RAMS_HORN}!\n")
    assert set(examples_of(shard)[0][1]) == {f"love{PINK_HEART}", f"é{RAMS_HORN}", "!"}
    word = f"Éé٣{RAMS_HORN}{KAWI_ONE}"
    _, shard = read_shard(f"{word} X\n", template=write("template", "U%shape[0,0]\nU%lower[0,0]\n"))
    assert set(examples_of(shard)[0][1]) == {f"UAa0{RAMS_HORN}{KAWI_ONE}", f"Ué{word[1:]}"}
    assert [Pattern(rf"\{name}").search(RAMS_HORN + KAWI_ONE + PINK_HEART) for name in "adpuw"] == [None] * 5
    assert composed(f"e\u0301{TODHRI_I}\u0307") == f"é{TODHRI_I}\u0307"
    assert lowered(f"ΟΔΟΣ {RAMS_HORN}") == f"οδος {RAMS_HORN}"
    tokens = predict(train("one X\ntwo Y\n"), f"né{RAMS_HORN}\n", "--format", "text").split()[::2]
    assert tokens == ["né", RAMS_HORN]
