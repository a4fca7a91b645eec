"""What a model does with data. Its predictor makes predictions, scores them, and chooses how they are printed."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from perceptron.core.errors import UserError, listing
from perceptron.core.records import replace
from perceptron.data.chunk_labels import MARKS_OF_NO_LABEL
from perceptron.data.formats.readers import reader_for
from perceptron.data.io.sources import BLOCK_BYTES, Source
from perceptron.data.keys import position_of
from perceptron.data.label_checks import NEEDLESS_BASE_SCORES
from perceptron.data.schema import index_in
from perceptron.data.shard import Shard
from perceptron.data.specs import TableSpec
from perceptron.evaluation.scores import Scores
from perceptron.models.model import Model
from perceptron.prediction.explanations import Explanation, Shares
from perceptron.prediction.printer import Printer, Wanted
from perceptron.registry import learner_class

# With more labels than this, blocks get smaller, since each example has a score for every label.
_FEW_LABELS = 32
NOTHING_TO_SCORE = "has no labelled examples to score, or only ones of weight 0"


class Detail(NamedTuple):
    """What is wanted beyond the usual figures."""

    log_loss: bool = False  # of a tagger whose scores are not probabilities, which takes longer
    mistakes: int = 0  # how many
    class_weights: Mapping[str, float] | None = None  # by label, for scores by which something is chosen


class Entry(NamedTuple):
    """Something that a model has learned, as a line of `dump-mp`."""

    feature: str
    label: str
    value: float


def largest_first(weights: NDArray[np.float32], most: int | None) -> NDArray[np.intp]:
    """The positions of those that are not 0, by their absolute values."""
    return np.argsort(-np.abs(weights), kind="stable")[: np.count_nonzero(weights)][:most]


def weights_of(shard: Shard) -> NDArray[np.float64]:
    """[examples]: how much each counts in a score."""
    return np.ones(shard.example_count) if shard.weights is None else np.array(shard.weights, float)


class ModelPredictor(ABC):
    takes_base_scores = False
    has_log_loss = False  # whether its scores are probabilities

    def __init__(self, model: Model) -> None:
        self.model = model
        self.reader = reader_for(model.input, model)
        self.labels = model.labels  # what it has a score for; a subclass may put clusters or components here

    @abstractmethod
    def answers(self, shard: Shard) -> NDArray[Any]:
        """Predicts each example. With `classes`, an answer is a position among those."""

    @abstractmethod
    def evaluate(self, blocks: Iterable[Any], name: str, detail: Detail) -> Scores:
        """`name` is what messages call the data."""

    @abstractmethod
    def printer(self, wanted: Wanted) -> Printer: ...

    @property
    def classes(self) -> list[str]:
        return []

    def probabilities(self, shard: Shard) -> NDArray[np.floating]:
        """[examples, classes]."""
        cause = "" if self.classes else "predicts no labels, so it "
        raise UserError(f"a {self.model.type} model {cause}has no probabilities")

    def shares(self, shard: Shard, answers: NDArray[Any]) -> Shares:
        """The terms of the score of each example's answer."""
        raise UserError(
            f"the predictions of a {self.model.type} model are no sums of shares, so it cannot explain them"
        )

    def explanations(self, shard: Shard, answers: NDArray[Any], top: int) -> list[Explanation]:
        return self.shares(shard, answers).explanations(shard.example_count, top, by_size=not self.classes)

    @abstractmethod
    def entries(self, top: int | None) -> Iterator[Entry]:
        """All that the model has learned, or the `top` largest."""

    def highlights(self, top: int) -> dict[str, list[Entry]]:
        """Short lists for the report, by title."""
        return {"The largest weights": list(self.entries(top))}

    def block_size(self, usual: int) -> int:
        """How much input to score at once, in whatever unit `usual` has."""
        return usual // max(1, len(self.model.labels) // _FEW_LABELS)

    def check_base_scores(self, shard: Shard, file: str) -> None:
        if shard.has_base_scores and not self.takes_base_scores:
            raise UserError(f"{file}: {NEEDLESS_BASE_SCORES}")

    def indexed(self, shard: Shard) -> Shard:
        """Fills in the shard's `index`: where its features and labels are in the model."""
        return replace(shard, index=index_in(self.model, shard))

    def blocks_of(self, source: Source, with_scores: bool, need_labels: bool, copies: int = 1) -> Iterator[Any]:
        """Blocks are smaller if the output will have several `copies` of each."""
        reader = self.reader
        holds_all_scores = with_scores or not reader.spec.has_sequences  # tagging holds those of one sentence
        block_bytes = self.block_size(BLOCK_BYTES) if holds_all_scores else BLOCK_BYTES
        reader.check_overrides(source, reader.spec.format)
        return reader.blocks(source, reader.dialect(source, need_labels), block_bytes // copies)

    def shard_of(self, block: Any) -> Shard:
        """A held-out part of the training data is a shard already."""
        if isinstance(block, Shard):
            return block
        shard = self.reader.prepare([block], training=False)
        if self.model.input.format == "crfsuite":
            _check_label_column(self.model, shard.label_names, block.name)
        self.check_base_scores(shard, block.name)
        return self.holding_labels(shard, block.name) if self.reader.holds_labels else shard

    def holding_labels(self, shard: Shard, file: str) -> Shard:
        """The shard of sentences, with its labels to be kept by prediction."""
        if unknown := sorted(set(shard.label_names).difference(self.labels, MARKS_OF_NO_LABEL)):
            raise UserError(f"{file}: the model lacks the labels {listing(unknown)}, so it cannot hold them")
        return replace(shard, holds_labels=True)

    def evaluate_files(self, sources: list[Source], detail: Detail) -> Scores:
        with_scores, spec = self.has_log_loss or detail.log_loss or detail.mistakes > 0, self.model.input
        need_labels = spec.supervised or isinstance(spec, TableSpec)  # a table's weights come with them
        blocks = (block for source in sources for block in self.blocks_of(source, with_scores, need_labels))
        return self.evaluate(blocks, sources[0].name, detail)


def _check_label_column(model: Model, first_column: list[str], file: str) -> None:
    """Where the label comes first, a file that lacks it would lose each token's first attribute unnoticed."""
    has_no_labels = set(model.labels).isdisjoint(first_column)
    if has_no_labels and any(position_of(cell, model.keys) is not None for cell in first_column):
        raise UserError(
            f"{file}: its first column ({listing(first_column, 3)}) has attributes, not labels; "
            "where a token has no label, start its line with a tab"
        )


def predictor_for(model: Model) -> ModelPredictor:
    """A model with several parts is predicted by the first."""
    return learner_class(model.type).predictor(model)


def predictors_for(model: Model) -> list[ModelPredictor]:
    return list(map(predictor_for, model.parts().values()))


def shared_predictor(model: Model) -> ModelPredictor:
    """Returns the same one at every call, since making one takes longer than a small prediction."""
    if "_predictor" not in vars(model):  # `cached_property` would take a lock, which a fork could leave held
        vars(model)["_predictor"] = predictor_for(model)
    return vars(model)["_predictor"]
