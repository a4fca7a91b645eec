"""Where tiles are worked on. The reductions see only a namespace of the array API, and these few operations."""

import ctypes
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np

from perceptron.core import extras
from perceptron.core.errors import UserError
from perceptron.learners.dense.kernels.rows import add_to_nearest, centre_rows
from perceptron.learners.dense.tiles import TILE_VALUES, Centres, Namespace, Rows, Tensor, Tile


class Device:
    """Any library of the array API."""

    tile_values = TILE_VALUES

    def __init__(self, xp: Namespace) -> None:
        self.xp = xp

    def to_host(self, array: Tensor) -> np.ndarray:
        return np.from_dlpack(array)

    def transfer(self, tiles: Iterable[np.ndarray]) -> Iterator[Tensor]:
        """The tiles on the device. Each is valid only until the next is asked for."""
        return map(self.xp.asarray, tiles)

    def tiles(self, rows: Rows, results_a_row: int) -> Iterator[Tile]:
        xp, spans = self.xp, list(rows.spans(results_a_row, self.tile_values))
        shift = xp.asarray(rows.shift.astype(rows.dtype))
        weights = None if rows.weights is None else xp.asarray(rows.weights)
        for span, raw in zip(spans, self.transfer(rows[span] for span in spans), strict=True):
            values, norms = self.centred(raw, shift)
            yield Tile(span, values, norms, xp.ones_like(norms) if weights is None else weights[span])

    def centred(self, raw: Tensor, shift: Tensor) -> tuple[Tensor, Tensor]:
        """(the shifted rows, their squared lengths)."""
        values = raw - shift
        return values, self.xp.sum(values * values, axis=1)

    def add_shares(self, tile: Tile, shares: Tensor, sums: Tensor, masses: Tensor) -> None:
        """Adds to each cluster its share of each row, from [rows, clusters]."""
        xp = self.xp
        sums += xp.astype(shares.T @ (tile.values * tile.weights[:, None]), xp.float64)
        masses += xp.astype(tile.weights @ shares, xp.float64)

    def add_to_nearest(self, tile: Tile, centres: Centres, sums: Tensor, masses: Tensor) -> Tensor:
        """Adds each row to its nearest centre's cluster. Returns the squared distances, less the rows' norms."""
        xp, distances = self.xp, centres.relative_distances(tile.values)
        chosen = xp.argmin(distances, axis=1)[:, None] == xp.arange(masses.shape[0])
        self.add_shares(tile, xp.astype(chosen, distances.dtype), sums, masses)
        return xp.min(distances, axis=1)


class Cpu(Device):
    """Two operations are compiled: the array API has no scatter and fuses no passes, which doubles a round's time."""

    def __init__(self) -> None:
        super().__init__(np)

    def to_host(self, array: Tensor) -> np.ndarray:
        return np.asarray(array)

    def centred(self, raw: Tensor, shift: Tensor) -> tuple[Tensor, Tensor]:
        values, norms = np.empty_like(raw), np.empty(len(raw), raw.dtype)
        centre_rows(raw, shift, values, norms)
        return values, norms

    def add_to_nearest(self, tile: Tile, centres: Centres, sums: Tensor, masses: Tensor) -> Tensor:
        products = centres.factors @ tile.values.T
        clusters_and_distances = np.empty((2, len(tile.values)), tile.values.dtype)
        add_to_nearest(tile.values, tile.weights, products, centres.norms, sums, masses, clusters_and_distances)
        return clusters_and_distances[1]


class Cuda(Device):
    tile_values = 1 << 24

    def __init__(self) -> None:
        check_gpu()
        try:
            import cupy

            # CuPy loads the toolkit's compiler and its cuBLAS only when they are first used.
            one = cupy.ones((1, 1))
            (one @ one + one).get()
        except Exception as error:  # each missing library raises an error of its own
            cause = str(error).strip().partition("\n")[0]
            raise UserError(
                f"--device=cuda: CuPy cannot work on this host ({cause}); it needs the CUDA 12 toolkit, which "
                "pip install 'cupy-cuda12x[ctk]' provides, or set CUDA_PATH to one that is installed"
            ) from None
        super().__init__(cupy)

    def to_host(self, array: Tensor) -> np.ndarray:
        return array.get()

    def transfer(self, tiles: Iterable[np.ndarray]) -> Iterator[Tensor]:
        """Two pairs of buffers take turns, so a tile is staged and copied while the GPU works on the one before."""
        import cupy
        import cupyx

        working, copying = cupy.cuda.get_current_stream(), cupy.cuda.Stream(non_blocking=True)
        turns: list[tuple[np.ndarray, Tensor, Tensor]] = []
        for number, tile in enumerate(tiles):
            while len(turns) < 2:  # no later tile is larger than the first
                pinned, buffer = cupyx.empty_pinned(tile.shape, tile.dtype), cupy.empty(tile.shape, tile.dtype)
                turns.append((pinned, buffer, working.record()))  # queued work may still use the pool's memory
            pinned, buffer, used = turns[number % 2]
            used.synchronize()
            pinned[: len(tile)] = tile
            buffer[: len(tile)].set(pinned[: len(tile)], stream=copying)
            working.wait_event(copying.record())
            yield buffer[: len(tile)]  # the caller only queues its work, and returns at once
            working.record(used)
        working.synchronize()  # before the buffers are freed


def gpu_count() -> int:
    count = ctypes.c_int(0)
    with suppress(OSError):
        driver = ctypes.CDLL("libcuda.so.1")
        if driver.cuInit(0) == 0:
            driver.cuDeviceGetCount(ctypes.byref(count))
    return count.value


def check_gpu() -> None:
    """The driver is asked first, so that nobody installs CuPy in vain."""
    if not gpu_count():
        raise UserError("--device=cuda: this host has no NVIDIA GPU with a working driver; use --device=cpu")
    extras.require("cuda")


DEVICES = {"cpu": Cpu, "cuda": Cuda}
