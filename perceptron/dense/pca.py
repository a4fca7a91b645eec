"""Principal components, exactly, in one pass."""

import numpy as np

from perceptron.core.errors import UserError
from perceptron.core.store import Bundle, Meta
from perceptron.dense.devices import Device
from perceptron.dense.reduction import Arrays, Reduction, added, joined
from perceptron.dense.tiles import Rows, Tile

# The side of the square matrix that is decomposed: the lesser of rows and columns.
_LARGEST_SIDE = 20_000


def check_size(rows: int, width: int) -> None:
    if rows < 2:
        raise UserError(f"pca needs at least two rows, and has {rows} sample{'s' * (rows != 1)}")
    if min(rows, width) > _LARGEST_SIDE:
        raise UserError(f"pca needs at most {_LARGEST_SIDE:,} rows or columns, and there are {rows:,} by {width:,}")


class Pca(Reduction):
    """A change has the `scatter` matrix or, where there are fewer rows than columns, the smaller `rows` themselves."""

    name = "pca"

    def begin(self, state: Bundle, rows: Rows, device: Device) -> None:
        super().begin(state, rows, device)
        xp, self.wide = self.xp, state.meta["rows"] < self.width
        self.sums = xp.zeros(self.width, dtype=xp.float64)
        self.scatter = xp.zeros((0, 0) if self.wide else (self.width, self.width), dtype=xp.float64)

    def add(self, tile: Tile) -> None:
        if not self.wide:
            xp = self.xp
            scaled = tile.values if self.rows.weights is None else tile.values * xp.sqrt(tile.weights)[:, None]
            self.sums += xp.astype(tile.weights @ tile.values, xp.float64)
            self.scatter += xp.astype(scaled.T @ scaled, xp.float64, copy=False)

    def end(self) -> Arrays:
        rows = self.rows
        if self.wide:
            weights = np.ones(rows.count) if rows.weights is None else rows.weights.astype(float)
            return {"rows": rows.centred(slice(None)), "weights": weights}
        mass = np.array([rows.count if rows.weights is None else rows.weights.sum(dtype=float)], float)
        return {"mass": mass, "sums": self.device.to_host(self.sums), "scatter": self.device.to_host(self.scatter)}

    def combine(self, changes: list[Arrays]) -> Arrays:
        return (joined if "rows" in changes[0] else added)(changes, *changes[0])

    def advance(self, state: Bundle, total: Arrays) -> tuple[Arrays, Meta, list[str]]:
        count, wide = state.meta["rows"], "rows" in total
        wanted = min(self.options["components"] or self.k, count, self.width)
        mass = total["weights" if wide else "mass"].sum()
        if wide:
            rows = total["rows"].reshape(count, self.width)
            mean = total["weights"] @ rows / mass
            rows = rows - mean
            rows *= np.sqrt(total["weights"])[:, None]
            square = rows @ rows.T
        else:
            mean = total["sums"] / mass
            square = total["scatter"].reshape(self.width, self.width) - mass * np.outer(mean, mean)
        values, vectors = np.linalg.eigh(square)
        values, vectors = np.maximum(values[::-1][:wanted], 0), vectors[:, ::-1][:, :wanted]
        # QR gives unit length, and a direction even to a component with no variance.
        components = (np.linalg.qr(rows.T @ vectors)[0] if wide else vectors).T
        sizes = np.abs(components)
        largest = (sizes >= sizes.max(axis=1, keepdims=True) * (1 - 1e-6)).argmax(axis=1)  # the first, in a tie
        components = components * np.sign(components[np.arange(wanted), largest])[:, None]
        everything, divisor = max(float(np.trace(square)), 0), mass * (count - 1) / count
        arrays = {"pca.components": components, "pca.mean": mean, "pca.variances": values / divisor}
        arrays["pca.total_variance"] = np.array([everything / divisor])
        return arrays, {"explained_variance": min(float(values.sum()) / everything, 1) if everything else 1.0}, []
