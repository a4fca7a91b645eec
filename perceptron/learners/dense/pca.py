"""Principal components, exactly, in one pass."""

import numpy as np

from perceptron.core.errors import UserError, counted
from perceptron.core.records import replace
from perceptron.evaluation.metrics import EXPLAINED_VARIANCE
from perceptron.learners.dense.devices import Device
from perceptron.learners.dense.flags import COMPONENTS
from perceptron.learners.dense.model import Components
from perceptron.learners.dense.reduction import Accumulator, Reduction
from perceptron.learners.dense.state import DenseChange, DenseState, Scatter, WeightedRows, added, flat, joined
from perceptron.learners.dense.tiles import Rows, Tile

# The side of the square matrix that is decomposed, which is the lesser of the numbers of rows and columns.
_LARGEST_SIDE = 20_000
# Loadings whose sizes differ by less than this share are tied for the largest.
_TIE = 1e-6


def choose_pca(row_count: int, width: int) -> str:
    """The name of the reduction that suits data of this shape."""
    if row_count < 2:
        raise UserError(f"pca needs at least two rows, and has {counted(row_count, 'sample')}")
    if min(row_count, width) > _LARGEST_SIDE:
        raise UserError(
            f"pca needs at most {_LARGEST_SIDE:,} rows or columns, and there are {row_count:,} by {width:,}"
        )
    return WidePca.name if row_count < width else TallPca.name


class ScatterAccumulator(Accumulator):
    def __init__(self, rows: Rows, device: Device) -> None:
        self.rows = rows
        self.device = device
        self.sums = device.xp.zeros(rows.width, dtype=device.xp.float64)
        self.products = device.xp.zeros((rows.width, rows.width), dtype=device.xp.float64)

    def add(self, tile: Tile) -> None:
        xp = self.device.xp
        scaled = tile.values if self.rows.weights is None else tile.values * xp.sqrt(tile.weights)[:, None]
        self.sums += xp.astype(tile.weights @ tile.values, xp.float64)
        self.products += xp.astype(scaled.T @ scaled, xp.float64, copy=False)

    def finish(self, change: DenseChange) -> DenseChange:
        mass = self.rows.count if self.rows.weights is None else self.rows.weights.sum(dtype=float)
        sums, products = self.device.to_host(self.sums), self.device.to_host(self.products)
        return replace(change, scatter=Scatter(mass=flat([mass]), sums=flat(sums), products=flat(products)))


class RowCollector(Accumulator):
    def __init__(self, rows: Rows) -> None:
        self.rows = rows

    def add(self, tile: Tile) -> None:
        """It takes all the rows at the end, in double precision."""

    def finish(self, change: DenseChange) -> DenseChange:
        rows = WeightedRows(rows=flat(self.rows.centred(slice(None))), weights=flat(self.rows.weights_or_ones()))
        return replace(change, all_rows=rows)


class Pca(Reduction):
    def largest_eigenpairs(self, square: np.ndarray, row_count: int) -> tuple[np.ndarray, np.ndarray]:
        """The eigenvalues, descending, and their eigenvectors as columns."""
        wanted = min(COMPONENTS.value_in(self.settings.options) or self.k, row_count, self.width)
        values, vectors = np.linalg.eigh(square)
        return np.maximum(values[::-1][:wanted], 0), vectors[:, ::-1][:, :wanted]

    def finished_state(
        self,
        state: DenseState,
        components: np.ndarray,
        eigenvalues: np.ndarray,
        trace: float,
        mean: np.ndarray,
        mass: float,
    ) -> DenseState:
        sizes = np.abs(components)
        first_largest = (sizes >= sizes.max(axis=1, keepdims=True) * (1 - _TIE)).argmax(axis=1)
        signs = np.sign(components[np.arange(len(components)), first_largest])
        trace = max(trace, 0)
        # n - 1, where weights count rows. Weights whose mean is under 1 cannot, and are taken for shares.
        divisor = mass - min(1, mass / state.row_count)
        pca = Components(
            components=flat(components * signs[:, None]),
            mean=flat(mean),
            variances=flat(eigenvalues / divisor),
            total_variance=flat([trace / divisor]),
        )
        explained = min(float(eigenvalues.sum()) / trace, 1.0) if trace else 1.0
        return replace(state, pca=pca, figures=[*state.figures, EXPLAINED_VARIANCE.of(explained)])


class TallPca(Pca):
    """It decomposes the scatter matrix, which is columns by columns."""

    name = "pca"

    def begin(self, state: DenseState, rows: Rows, device: Device) -> Accumulator:
        return ScatterAccumulator(rows, device)

    def combine(self, changes: list[DenseChange], total: DenseChange) -> DenseChange:
        parts = [change.scatter for change in changes if change.scatter]
        scatter = Scatter(
            mass=added([part.mass for part in parts]),
            sums=added([part.sums for part in parts]),
            products=added([part.products for part in parts]),
        )
        return replace(total, scatter=scatter)

    def advance(self, state: DenseState, total: DenseChange) -> DenseState:
        assert total.scatter
        (mass,) = total.scatter.mass
        mean = np.asarray(total.scatter.sums) / mass
        square = self.as_rows(total.scatter.products) - mass * np.outer(mean, mean)
        eigenvalues, vectors = self.largest_eigenpairs(square, state.row_count)
        return self.finished_state(state, vectors.T, eigenvalues, float(np.trace(square)), mean, mass)


class WidePca(Pca):
    """With fewer rows than columns, it gathers the rows, and decomposes the smaller matrix of rows by rows."""

    name = "wide pca"

    def begin(self, state: DenseState, rows: Rows, device: Device) -> Accumulator:
        return RowCollector(rows)

    def combine(self, changes: list[DenseChange], total: DenseChange) -> DenseChange:
        parts = [change.all_rows for change in changes if change.all_rows]
        rows, weights = joined([part.rows for part in parts]), joined([part.weights for part in parts])
        return replace(total, all_rows=WeightedRows(rows=flat(rows), weights=flat(weights)))

    def advance(self, state: DenseState, total: DenseChange) -> DenseState:
        assert total.all_rows
        rows, weights = self.as_rows(total.all_rows.rows), np.asarray(total.all_rows.weights)
        mass = weights.sum()
        mean = weights @ rows / mass
        rows = rows - mean
        rows *= np.sqrt(weights)[:, None]
        square = rows @ rows.T
        eigenvalues, vectors = self.largest_eigenpairs(square, state.row_count)
        # QR gives unit length, and a direction even to a component with no variance.
        directions, _ = np.linalg.qr(rows.T @ vectors)
        return self.finished_state(state, directions.T, eigenvalues, float(np.trace(square)), mean, mass)
