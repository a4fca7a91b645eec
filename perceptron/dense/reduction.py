"""What k-means, fuzzy k-means, PCA and the drawing of a sample have in common."""

import numpy as np

from perceptron.core.store import Bundle, Meta
from perceptron.dense.devices import Device
from perceptron.dense.tiles import Rows, Tile

Arrays = dict[str, np.ndarray]


class Reduction:
    """One use of a round's pass: `begin`, `add` each tile and `end` in a job, then `combine` and `advance`.

    Arrays arrive flat in `combine` and `advance`, as files hold them. All rows are about the state's origin.
    """

    name: str

    def __init__(self, options: Meta, seed: int, width: int) -> None:
        self.options, self.seed, self.width = options, seed, width
        self.k: int = options["k"]

    def begin(self, state: Bundle, rows: Rows, device: Device) -> None:
        self.rows, self.device, self.xp = rows, device, device.xp

    def add(self, tile: Tile) -> None:
        raise NotImplementedError

    def end(self) -> Arrays:
        raise NotImplementedError

    def combine(self, changes: list[Arrays]) -> Arrays:
        raise NotImplementedError

    def advance(self, state: Bundle, total: Arrays) -> tuple[Arrays, Meta, list[str]]:
        """(the state's new arrays, figures to show, the reductions that the next round needs for it)."""
        raise NotImplementedError


def added(changes: list[Arrays], *names: str) -> Arrays:
    return {name: sum((change[name] for change in changes[1:]), changes[0][name]) for name in names}


def joined(changes: list[Arrays], *names: str) -> Arrays:
    return {name: np.concatenate([change[name] for change in changes]) for name in names}


def lowest(values: np.ndarray, count: int) -> np.ndarray:
    """The places of the `count` lowest, lowest first. Ties go to the earlier place."""
    bound = np.partition(values, count)[count] if count < len(values) else np.inf
    places = np.flatnonzero(values <= bound)
    return places[np.argsort(values[places], kind="stable")[:count]]
