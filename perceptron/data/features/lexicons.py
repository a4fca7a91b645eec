"""Lexicons as a model carries them: phrases with values, or words with vectors."""

from itertools import pairwise

from perceptron.core.errors import require
from perceptron.core.kernels.buffers import are_finite
from perceptron.core.records import F32, U8, U32, U64, ArrayGroup, Record

MOST_DIMENSIONS = 4096


class LexiconKind(Record):
    """What one file held."""

    digest: int  # of its entries
    dimensions: int = 0  # of its vectors; 0 if it has values
    first_number: int = 0  # where its vectors start among those of all the lexicons
    has_phrases: bool = False  # of several words. A token's value then starts with B- or I-
    has_paths: bool = False  # whether its values are paths in a tree of clusters, such as 0110


class LexiconEntries(ArrayGroup):
    """All the lexicons' entries. A phrase's key is the hash of its last word, seeded with the key of those before.

    The seed of the first word is the lexicon's number.
    """

    keys: U64  # [keys], ascending
    entries: U32  # [keys]: which value or vector it has; MISSING for the start of a longer phrase
    values: U8  # joined
    value_ends: U64  # [values]
    vectors: F32

    def check(self, kinds: list[LexiconKind]) -> None:
        """The kernel checks each entry as it uses it."""
        require(len(self.keys) == len(self.entries), "the keys and entries of its lexicons differ in number")
        for start, end in pairwise([0, *self.value_ends]):
            require(start <= end <= len(self.values), "a value of a lexicon is out of place")
            str(self.values[start:end], "utf-8")  # which raises a ValueError
        require(are_finite(self.vectors), "a vector of a lexicon is not finite")
        for kind in kinds:
            is_in_place = 0 <= kind.dimensions <= MOST_DIMENSIONS and 0 <= kind.first_number <= len(self.vectors)
            require(is_in_place, "the vectors of a lexicon are out of place")
