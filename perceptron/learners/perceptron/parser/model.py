"""A parser's model, whose outputs are the labels of arcs."""

from perceptron.core.errors import require
from perceptron.core.kernels.sorted_keys import MISSING
from perceptron.core.options import Option, whole
from perceptron.core.records import U32, U64
from perceptron.data.shard import Shard
from perceptron.data.specs import TREE, ConlluSpec
from perceptron.learners.perceptron.hashed.kernels.table import HashedTable
from perceptron.learners.perceptron.hashed.model import HashedModel
from perceptron.learners.perceptron.parser.features import encoded
from perceptron.learners.perceptron.parser.kernels.beam import WIDEST_BEAM, Beam

BEAM = Option(
    "beam", 8, whole(1, WIDEST_BEAM), "how many parses it keeps at each step; more are slower, and a little better"
)
_MOST_FEATURES = 1024


class ParserModel(HashedModel):
    features: list[str]

    def check(self) -> None:
        super().check()
        assert isinstance(spec := self.input, ConlluSpec)
        require(self.learned == TREE and not spec.lexicons, "its input does not suit its learner")
        require(all(line.startswith("U") for line in spec.template), "its templates do not suit its learner")
        require(set(self.outputs) == set(self.labels) and self.labels, "its outputs are not its labels")
        require(
            len(self.features) <= _MOST_FEATURES and all(encoded(self.features, spec)), "its features are out of range"
        )


def beam_for(
    shard: Shard,
    keys: U64,
    table: HashedTable,
    features: tuple[U32, U32],
    spec: ConlluSpec,
    labels: list[str],
    size: int,
) -> Beam:
    """Takes a shard and its `entry_keys`. Where there is a label `root`, only the root has it."""
    assert shard.bounds is not None
    root = next((place for place, label in enumerate(labels) if label.lower() == "root"), MISSING)
    return Beam(table, *features, keys, len(spec.template), shard.bounds, size, len(labels), root)
