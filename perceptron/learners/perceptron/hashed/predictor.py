"""What the predictors of a treebank share: they fill in columns of CoNLL-U."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from perceptron.core.errors import UserError
from perceptron.data.formats.treebank.reader import ShardMaker, TreebankReader
from perceptron.data.formats.treebank.sentences import Sentence
from perceptron.data.shard import Shard
from perceptron.learners.perceptron.hashed.model import HashedModel
from perceptron.prediction.predictor import Entry, ModelPredictor, largest_first
from perceptron.prediction.printer import Printer, Wanted

_SHARE_OF_BLOCK = 16  # a block takes so much longer than a tagger's, and a small file should still fill the cores


class TreebankPredictor(ModelPredictor):
    model: HashedModel

    def __init__(self, model: HashedModel) -> None:
        super().__init__(model)
        self.table = model.table()

    @abstractmethod
    def columns(self, shard: Shard) -> list[Sequence[Any]]:
        """For each column that is learned, what it predicts for each word."""

    def answers(self, shard: Shard) -> Any:
        """A tuple for each word or, for one column, just its cell."""
        columns = self.columns(shard)
        return list(zip(*columns, strict=True)) if len(columns) > 1 else columns[0]

    def blocks_of(self, source: Any, with_scores: bool, need_labels: bool, copies: int = 1) -> Iterator[Any]:
        return super().blocks_of(source, False, need_labels, _SHARE_OF_BLOCK)

    def printer(self, wanted: Wanted) -> Printer:
        given = [name for name, value in wanted._asdict().items() if value] + ["hold"] * self.reader.holds_labels
        if given:
            raise UserError(
                f"--{given[0]} does not apply to a {self.model.type} model, which only fills in its columns"
            )
        return _FilledIn(self)

    def entries(self, top: int | None) -> Iterator[Entry]:
        """A weight has no name, but only its position in the table."""
        weights = np.asarray(self.model.weight)
        return (Entry(f"(cell {self.model.cells[at]})", "", weights[at]) for at in largest_first(weights, top))

    def highlights(self, top: int) -> dict[str, list[Entry]]:
        return {}

    def fill_in(self, sentences: list[Sentence], names: list[str]) -> None:
        assert isinstance(self.reader, TreebankReader)
        maker = ShardMaker(self.reader, training=False)
        maker.add(sentences, names)
        words = [cells for sentence in sentences for cells in sentence.words]
        for name, column in zip(self.model.learned, self.columns(maker.finished()), strict=True):
            place = names.index(name)
            for cells, cell in zip(words, column, strict=True):
                cells[place] = str(cell)


class _FilledIn(Printer):
    def __init__(self, predictor: TreebankPredictor) -> None:
        super().__init__(predictor.reader, lambda block: None, [])  # type: ignore[arg-type, return-value]
        self._predictor = predictor

    def _text(self, block: Any, shard: Shard) -> bytes:
        assert isinstance(reader := self._predictor.reader, TreebankReader)
        sentences = list(reader.sentences(block))
        self._predictor.fill_in(sentences, reader.names_in(block))
        return "".join(sentence.text() for sentence in sentences).encode()
