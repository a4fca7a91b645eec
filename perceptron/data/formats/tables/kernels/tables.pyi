from perceptron.core.records import Array
from perceptron.data.formats.tables.kernels.cells import Cells
from perceptron.data.kernels.builder import Builder
from perceptron.data.specs import TableSpec

def encode(
    spec: TableSpec,
    builder: Builder,
    cells: Cells,
    labelled: bool,
    weighted: bool,
    label_is_text: bool = False,
    rows: Array | None = None,
    truths: dict[int, str] | None = None,
) -> None: ...
