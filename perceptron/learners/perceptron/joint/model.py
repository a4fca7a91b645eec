"""A joint tagger's model. Its labels are the tags and edits of training, and its outputs the parts of those tags."""

from perceptron.core.errors import require
from perceptron.data.formats.treebank.labels import joint_label, tag_columns
from perceptron.learners.perceptron.hashed.model import HashedModel
from perceptron.learners.perceptron.joint.tags import parts_of


def all_parts(labels: list[str], learned: list[str]) -> list[str]:
    columns = tag_columns(learned)
    tags = {joint_label(label, len(columns)).tag for label in labels}
    return sorted({part for tag in tags for part in parts_of(tag, columns)})


class JointModel(HashedModel):
    def check(self) -> None:
        super().check()
        require(
            len(set(self.learned)) == len(self.learned) and "head" not in self.learned, "its columns are not a tagger's"
        )
        require("form" in (self.input.field_values()["seen"] or ["form"]), "it does not see the words")
        require(set(all_parts(self.labels, self.learned)) <= set(self.outputs), "a tag has a part that it lacks")
