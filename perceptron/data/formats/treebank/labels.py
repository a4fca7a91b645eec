"""The label of a word for a joint tagger: its cells between tabs, and last the fields of any edit."""

from typing import NamedTuple

from perceptron.data.formats.treebank.edits import Edit

LEMMA = "lemma"


class JointLabel(NamedTuple):
    tag: tuple[str, ...]  # a cell for each of the `tag_columns`
    edit: Edit | None  # None if the lemma is not learned, or not annotated

    def text(self) -> str:
        return "\t".join([*self.tag, *(self.edit or ())])


def tag_columns(learned: list[str]) -> list[str]:
    return [name for name in learned if name != LEMMA]


def joint_label(text: str, tag_size: int) -> JointLabel:
    """Raises ValueError for a text that is no such label."""
    cells = text.split("\t") if text or tag_size else []
    if len(cells) not in (tag_size, tag_size + len(Edit._fields)):
        raise ValueError("a label does not have the columns that are learned")
    edit = Edit(*cells[tag_size:]) if cells[tag_size:] else None
    if edit and not edit.is_known:
        raise ValueError("the edit of a lemma is not known")
    return JointLabel(tuple(cells[:tag_size]), edit)
