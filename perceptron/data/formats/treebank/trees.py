"""The heads of a sentence's words, and whether they make a tree."""

from perceptron.core.kernels.sorted_keys import MISSING
from perceptron.data.formats.treebank.sentences import NO_VALUE, Sentence

_LONGEST_NUMBER = 9


def heads_of(sentence: Sentence, head_place: int) -> list[int]:
    """A cell that is no number gives MISSING."""
    cells = (word[head_place] for word in sentence.words)
    return [
        int(cell) if cell.isascii() and cell.isdecimal() and len(cell) <= _LONGEST_NUMBER else MISSING for cell in cells
    ]


def check_tree(sentence: Sentence, id_place: int, head_place: int) -> None:
    heads = heads_of(sentence, head_place)
    for word, (cells, head) in enumerate(zip(sentence.words, heads, strict=True)):
        if cells[id_place] != str(word + 1):
            raise sentence.error(word, f"the id is {cells[id_place]}, where {word + 1} should come")
        if cells[head_place] == NO_VALUE:
            raise sentence.error(word, "the word has no head, though others of its sentence have")
        if head > len(heads):
            raise sentence.error(
                word, f"the head {cells[head_place][:20]!r} is out of range: it must be 0 to {len(heads)}"
            )
    roots = [word for word, head in enumerate(heads) if head == 0]
    if not roots:
        raise sentence.error(0, "the sentence has no root: one word must have the head 0")
    if len(roots) > 1:
        raise sentence.error(roots[1], f"the sentence has a second root, after word {roots[0] + 1}")
    # Each walk towards the root marks the words that it passes, and stops at one that has a mark.
    walks = [0] * (len(heads) + 1)
    for first in range(1, len(heads) + 1):
        word = first
        while word and not walks[word]:
            walks[word], word = first, heads[word - 1]
        if word and walks[word] == first:
            raise sentence.error(word - 1, f"the heads form a cycle, through word {word}")
