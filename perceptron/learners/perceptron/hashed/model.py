"""A model whose weights lie in a hashed table. Its keys are those of the words' own features, which have names."""

from perceptron.core.errors import require
from perceptron.core.kernels.buffers import are_finite
from perceptron.core.records import F32, U32, U64
from perceptron.data.specs import ConlluSpec, is_text
from perceptron.learners.perceptron.hashed.kernels.table import FEWEST_BITS, MOST_BITS, WIDEST_ROW, HashedTable
from perceptron.models.model import Model


class HashedModel(Model):
    bits: int  # of a position in the table
    cells: U32  # ascending: the positions whose weights are not 0
    weight: F32  # [cells]
    outputs: list[str]  # what the weights of a row are for. Training on only adds to them
    round: int

    @property
    def learned(self) -> list[str]:
        assert isinstance(self.input, ConlluSpec) and self.input.learned
        return self.input.learned

    def wide_cells(self) -> U64:
        """As training has them."""
        import numpy as np

        return np.asarray(self.cells).astype(np.uint64).data

    def table(self) -> HashedTable:
        return HashedTable(self.bits, self.wide_cells(), self.weight)

    def check(self) -> None:
        import numpy as np

        super().check()
        cells = np.asarray(self.cells)
        require(FEWEST_BITS <= self.bits <= MOST_BITS and 0 <= self.round < 2**31, "its sizes are out of range")
        require(len(cells) == len(self.weight) and are_finite(self.weight), "its weights do not fit their cells")
        require(
            (cells[:-1] < cells[1:]).all() and cells.max(initial=0) < 2**self.bits + WIDEST_ROW,
            "a cell is out of place",
        )
        require(len(self.outputs) == len(set(self.outputs)) <= WIDEST_ROW, "its outputs are repeated, or too many")
        require(all(map(is_text, self.outputs)), "an output is not text")
