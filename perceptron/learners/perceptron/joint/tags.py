"""The tags and edits that a joint tagger chooses among, which are those of its training data.

A tag has a cell for each column but the lemma. Its parts are those cells, with FEATS divided into its items.
"""

from functools import lru_cache
from itertools import accumulate, chain

from perceptron.core.kernels.buffers import array_of
from perceptron.core.kernels.sorted_keys import MISSING
from perceptron.core.records import U32
from perceptron.data.formats.treebank.edits import folded
from perceptron.data.formats.treebank.labels import joint_label, tag_columns
from perceptron.data.keys import key_of
from perceptron.data.shard import Shard

_WORDS_REMEMBERED = 1 << 16


def parts_of(tag: tuple[str, ...], columns: list[str]) -> list[str]:
    """Such as `upos=NOUN` and `feats Case=Nom`. What comes before the last = is the part's group."""
    parts = []
    for column, cell in zip(columns, tag, strict=True):
        is_divided = column == "feats" and "=" in cell
        parts += [f"{column} {item}" for item in cell.split("|")] if is_divided else [f"{column}={cell}"]
    return list(dict.fromkeys(parts))


def _group_of(part: str) -> str:
    return part.partition("=")[0]


def _starts(lists: list[list[int]]) -> U32:
    return array_of("I", list(accumulate(map(len, lists), initial=0)))


class Inventory:
    """Its arrays are for the kernels."""

    def __init__(self, labels: list[str], learned: list[str], outputs: list[str]) -> None:
        self.columns = tag_columns(learned)
        parsed = [joint_label(label, len(self.columns)) for label in labels]
        self.tags = list(dict.fromkeys(label.tag for label in parsed))
        self.edits = list(dict.fromkeys(label.edit for label in parsed if label.edit))
        self._tag_ids = {tag: place for place, tag in enumerate(self.tags)}
        self._edit_ids = {edit: place for place, edit in enumerate(self.edits)}

        places, groups = {part: place for place, part in enumerate(outputs)}, sorted(set(map(_group_of, outputs)))
        parts = [sorted(parts_of(tag, self.columns), key=_group_of) for tag in self.tags]
        own_parts = [[places[part] for part in own] for own in parts]
        self.part_starts, self.parts = _starts(own_parts), array_of("I", list(chain.from_iterable(own_parts)))
        group_ids = {group: place for place, group in enumerate(groups)}
        self.part_groups = array_of("I", [group_ids[_group_of(part)] for part in outputs])
        self.part_keys = array_of("Q", [key_of(part) for part in outputs])
        self.tag_keys = array_of("Q", [key_of("\t".join(["tag", *tag])) for tag in self.tags])
        self.edit_keys = array_of("Q", [key_of("\t".join(edit)) for edit in self.edits])

        # A word can have only an edit that training saw with its class: its UPOS, or else its first column.
        of_class = self.columns.index("upos") if "upos" in self.columns else 0
        class_ids: dict[tuple[str, ...], int] = {}
        classes = [class_ids.setdefault(tag[of_class : of_class + 1], len(class_ids)) for tag in self.tags]
        self.tag_classes, self.class_keys = (
            array_of("I", classes),
            array_of("Q", [key_of("".join(each)) for each in class_ids]),
        )
        self._by_ends: dict[tuple[str, str], dict[int, set[int]]] = {}
        for tag, edit in parsed:
            if edit:
                of_edits = self._by_ends.setdefault((edit.old_start, edit.old_end), {})
                of_edits.setdefault(self._edit_ids[edit], set()).add(classes[self._tag_ids[tag]])
        self._start_sizes = sorted({len(start) for start, _ in self._by_ends})
        self._end_sizes = sorted({len(end) for _, end in self._by_ends})
        self._starts_known = {start for start, _ in self._by_ends}
        self._choices_for = lru_cache(_WORDS_REMEMBERED)(self._find_choices)

    def gold(self, shard: Shard) -> tuple[list[int], list[int]]:
        """The tag and the edit of each of the shard's labels. One that is not here is MISSING."""
        parsed = [joint_label(label, len(self.columns)) for label in shard.label_names]
        edits = [self._edit_ids.get(edit, MISSING) if edit else MISSING for _, edit in parsed]
        return [self._tag_ids.get(tag, MISSING) for tag, _ in parsed], edits

    def choices(self, words: list[str]) -> tuple[U32, U32, U32]:
        """Returns each word's place among the distinct ones, where each of those has its choices, and the choices.

        A choice is a class and an edit.
        """
        places: dict[str, int] = {}
        of_words = [places.setdefault(word, len(places)) for word in map(folded, words)]
        choices = list(map(self._choices_for, places))
        return array_of("I", of_words), _starts(choices), array_of("I", list(chain.from_iterable(choices)))

    def _find_choices(self, word: str) -> list[int]:
        starts = [word[:size] for size in self._start_sizes if size <= len(word) and word[:size] in self._starts_known]
        ends = [word[len(word) - size :] for size in self._end_sizes if size <= len(word)]
        return [
            number
            for start in starts
            for end in ends
            for edit, classes in self._by_ends.get((start, end), {}).items()
            if self.edits[edit].fits(word)
            for each in sorted(classes)
            for number in (each, edit)
        ]


@lru_cache(1)
def shared_inventory(labels: tuple[str, ...], learned: tuple[str, ...], outputs: tuple[str, ...]) -> Inventory:
    """All the steps of a run have the same."""
    return Inventory(list(labels), list(learned), list(outputs))


def words_of(shard: Shard) -> list[str]:
    return str(shard.words, "utf-8").split("\n") if shard.words is not None and shard.example_count else []
