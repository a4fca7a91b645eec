"""A lemma as an edit of its word, so that what is learned of `walked` serves for `talked`."""

from collections.abc import Callable
from difflib import SequenceMatcher
from functools import lru_cache
from typing import NamedTuple

_LONGEST_COMPARED = 100  # characters. Finding what two words share takes the product of their lengths
_WORDS_REMEMBERED = 1 << 16
_WHOLE = "whole"  # in place of a case: the edit replaces one word, such as `was`, and is no rule for others
_LONGEST_ENDING = 3  # that may follow a stem of one letter, as in `men` and `man`


def folded(text: str) -> str:
    """In lower case, with as many characters as before."""
    return text.replace("İ", "i").lower()


_CASES: dict[str, Callable[[str], str]] = {
    "lower": folded,
    "kept": str,
    "title": lambda text: text[:1].upper() + folded(text[1:]),
    "upper": str.upper,
    _WHOLE: str,
}


class Edit(NamedTuple):
    """It takes the old start and end, which are folded, from a word, puts the rest in a case, and adds the new ones."""

    case: str
    old_start: str
    new_start: str
    old_end: str
    new_end: str

    def applied_to(self, word: str) -> str:
        return (
            self.new_start + _CASES[self.case](word[len(self.old_start) : len(word) - len(self.old_end)]) + self.new_end
        )

    @property
    def is_known(self) -> bool:
        return self.case in _CASES

    def fits(self, folded_word: str) -> bool:
        """Whether the word has the old start and end, and would not come to nothing."""
        stem = len(folded_word) - len(self.old_start) - len(self.old_end)
        if self.case == _WHOLE:
            return folded_word == self.old_end and bool(self.new_end)
        has_both = folded_word.startswith(self.old_start) and folded_word.endswith(self.old_end)
        return has_both and stem >= 0 and bool(stem or self.new_start or self.new_end)


UNCHANGED = Edit("kept", "", "", "", "")


@lru_cache(_WORDS_REMEMBERED)
def edit_between(word: str, lemma: str) -> Edit:
    old, new = folded(word), folded(lemma)
    if old.startswith(new):
        first, first_in_lemma, size = 0, 0, len(new)
    else:
        matcher = SequenceMatcher(None, old[:_LONGEST_COMPARED], new[:_LONGEST_COMPARED], autojunk=False)
        first, first_in_lemma, size = matcher.find_longest_match()
    if size > 1 or (size and first == first_in_lemma == 0 and len(new) <= 1 + _LONGEST_ENDING):
        ends = old[:first], lemma[:first_in_lemma], old[first + size :], lemma[first_in_lemma + size :]
        for case in _CASES:
            if (edit := Edit(case, *ends)).applied_to(word) == lemma:
                return edit
    return Edit(_WHOLE, "", "", old, lemma)
