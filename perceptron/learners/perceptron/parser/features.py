"""The parser's features. Each joins a few atoms, such as `s0.word+b0.tag`. A model keeps its own list.

s0 is the top of the stack, s1 the subtree below it, and b0 the first word of the buffer. s0l and s0r are the outermost
children of s0 on the left and the right, and s0l2 and s0r2 the next. `attributes_for_parsing` says what a word has.
They were chosen on the development data of English and Turkish.
"""

from perceptron.core.kernels.buffers import array_of
from perceptron.core.records import U32
from perceptron.data.specs import ConlluSpec

# As in kernels/atoms.pxd.
_SIDES = ("s0l", "s0r", "s1l", "s1r")
_SLOTS = ["s0", "s1", "s2", "s3", "b0", "b1", "b2", *(side + which for side in _SIDES for which in ("", "2"))]
_NUMBERS = [
    *(side + each for side in _SIDES for each in (".label", "2.label", ".count", ".set")),
    "distance",
    "swapped",
]

OF_LABELS = "label:"  # comes before each feature of an arc's label. The others are of actions

_OF_ACTIONS = """
s0.word s0.tag s0.word+s0.tag s1.word s1.tag s1.word+s1.tag b0.word b0.word+b0.tag b1.word+b1.tag s2.word+s2.tag
s0.word+s1.word s0.tag+s1.tag s0.tag+b0.tag s0.word+s0.tag+s1.tag s0.tag+s1.word+s1.tag s0.word+s0.tag+s1.word+s1.tag
s0.word+b0.word s0.word+b0.tag s0.tag+b0.word s0.tag+s1.tag+b0.word s1.word+b0.word+s0.tag s1.word+b0.tag+s0.tag
s0.tag+b0.tag+b1.tag s1.tag+s0.tag+b0.tag s0.word+b0.tag+b1.tag s1.tag+s0.word+b0.tag s0.tag+b0.word+b1.tag
s0.tag+b0.tag+b1.word s0.tag+b0.tag+b1.tag+b2.tag s1.tag+s0.tag+b0.tag+b1.tag
s2.tag+s1.tag+s0.tag s2.tag+s1.tag+s0.word s2.tag+s1.word+s0.tag s2.word+s1.tag+s0.tag s2.tag+s1.tag+s0.tag+b0.tag
s3.tag+s2.tag+s1.tag+s0.tag
s1.tag+s0.tag+s0l.tag s1.tag+s0.tag+s0r.tag s1.tag+s0.tag+s1l.tag s1.tag+s0.tag+s1r.tag
s1.tag+s0.tag+s0l.word s1.tag+s0.tag+s0r.word s1.tag+s0.tag+s1l.word s1.tag+s0.tag+s1r.word
s1.word+s0.tag+s0l.word s1.tag+s0.word+s0l.word s1.word+s0.word+s0l.word s1.tag+s0.tag+s0l2.word
s1.word+s0.tag+s0l2.word
s1.word+s0.tag+s0l.label s1.word+s0.tag+s1r.label s1.tag+s0.word+s0l.label s1.tag+s0.word+s1r.label
s1.tag+s0.tag+s0l.label+s0l2.label s1.tag+s0.tag+s0r.label+s0r2.label
s1.tag+s0.tag+s1l.label+s1l2.label s1.tag+s0.tag+s1r.label+s1r2.label
s1.tag+s0.tag+s0l.label+s1l.label s1.tag+s0.tag+s0l.label+s1r.label s1.tag+s0.tag+s0l.word+s1l.word
s1.tag+s0.tag+s0l.word+s1r.label s2.tag+s1.tag+s0.tag+s0l.word s2.word+s0.tag+s0l.word
s0.tag+b0.tag+s0l.label s0.tag+b0.tag+s0r.label s0.tag+b0.word+s0l.label s0.tag+b0.word+s0r.label
s0.tag+b0.word+s0l.word distance+s0.tag+s1.tag distance+s0.word+s1.tag distance+s0.tag+s1.word distance+s0.word+s1.word
distance+s0.tag+s1.tag+s0l.word distance+s0.tag+s1.tag+b0.tag
s0.word+s0l.count s0.word+s0r.count s1.word+s1l.count s1.word+s1r.count s0.tag+s1.tag+s1r.count s0.tag+s1.tag+s0l.count
s0.word+s0l.set s0.word+s0r.set s1.word+s1l.set s1.word+s1r.set
s0.tag+s1.tag+s0l.set s0.tag+s1.tag+s0r.set s0.tag+s1.tag+s1l.set s0.tag+s1.tag+s1r.set s0.tag+b0.tag+s0l.set
s0.tag+s1.tag+s0l.set+s1l.set
s0.suffix+s0.tag+s1.tag s1.suffix+s0.tag+s1.tag s0.suffix+s1.suffix s0.suffix+b0.tag s0.tag+b0.suffix
s0.suffix+s1.tag+s0l.label s0.shape+s1.shape+s0.tag+s1.tag s0.shape+b0.shape+s0.tag+b0.tag
s0.tag+s0.tag_before+s1.tag+s1.tag_after s0.tag+s0.tag_after+s1.tag+s1.tag_before
s0.tag+s0.tag_before+s1.tag+s1.tag_before s0.tag+s0.tag_after+s1.tag+s1.tag_after
s0.tag+s1.tag+s0.word_before s0.tag+s1.tag+s1.word_after s0.tag+s1.tag+s0l.word_before s0.tag+b0.tag+b0.word_before
swapped+s0.tag+s1.tag+b0.tag
"""
_OF_LABELS = """
s0.word+s0.tag s1.word+s1.tag s0.tag+s1.tag s0.word+s1.word s0.word+s1.tag s0.tag+s1.word s0.tag s1.tag
s0.suffix+s0.tag+s1.tag s1.suffix+s0.tag+s1.tag s0.shape+s1.shape+s0.tag+s1.tag distance+s0.tag+s1.tag
s0.tag+s1.tag+s0l.word s0.tag+s1.tag+s1l.word s0.tag+s1.tag+s0l2.word s0.tag+s1.tag+s1l2.word s0.tag+s1.tag+s0r.word
s0.tag+s1.tag+s1r.word s1.word+s0l.word s1.word+s0l.set s0.word+s0l.set s0.word+s1l.set s0.suffix+s0l.set
s0.tag+s1.tag+s0l.set s0.tag+s1.tag+s0r.set s0.tag+s1.tag+s1l.set s0.tag+s1.tag+s1r.set
s0.tag+s1.tag+b0.tag s0.tag+s1.tag+b0.word s0.tag+s1.tag+s2.tag s1.tag+s0.word_before s0.tag+s1.word_after
s0.tag+s1.word_before s1.tag+s0.word_after s1.word+s0.suffix s1.tag+s0.suffix+s0l.word s1.word+b0.tag+s0.tag
"""
# For each column after the word and the tag.
_OF_ACTIONS_BY_COLUMN = """
s0.{0}+s1.{0} s0.{0}+s0.tag+s1.tag s1.{0}+s0.tag+s1.tag s0.{0}+b0.{0} s0.tag+b0.{0}+b0.tag s0.{0}+s1.{0}+b0.{0}
s0.{0}+s1.word s0.word+s1.{0} s0.{0}+s1.{0}+s0l.word s0.{0}+s1.tag+s0l.set s0.{0}+s1.{0}+s2.{0} s0.{0}+b0.{0}+b1.{0}
"""
_OF_LABELS_BY_COLUMN = "s0.{0}+s0.tag s1.{0}+s1.tag s0.{0}+s1.{0} s0.{0}+s1.word s1.{0}+s0.word s0.{0}+s0l.set"


def features_for(spec: ConlluSpec) -> list[str]:
    columns = [f"column{column}" for column in range(2, spec.template_columns)]
    of_actions = " ".join([_OF_ACTIONS, *map(_OF_ACTIONS_BY_COLUMN.format, columns)]).split()
    of_labels = " ".join([_OF_LABELS, *map(_OF_LABELS_BY_COLUMN.format, columns)]).split()
    return of_actions + [OF_LABELS + feature for feature in of_labels]


def encoded(features: list[str], spec: ConlluSpec) -> tuple[U32, U32]:
    """Those of actions and those of labels, as the kernel takes them. Raises ValueError for an unknown atom."""
    attributes = [template.partition(":")[0].removeprefix("U") for template in spec.template]
    words: dict[bool, list[int]] = {False: [], True: []}
    for feature in features:
        atoms, own = feature.removeprefix(OF_LABELS).split("+"), words[feature.startswith(OF_LABELS)]
        own.append(len(atoms))
        for atom in atoms:
            slot, _, attribute = atom.partition(".")
            own += (
                (len(_SLOTS), _NUMBERS.index(atom))
                if atom in _NUMBERS
                else (_SLOTS.index(slot), attributes.index(attribute))
            )
    return array_of("I", words[False]), array_of("I", words[True])
