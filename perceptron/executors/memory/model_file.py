"""Writing a model whose ranges are on several ranks, without ever joining them.

Each of the file's arrays is the ranges' arrays, one after another. So the ranks need only agree on the sizes and the
checksums, and then each knows where its own pieces go.
"""

import fcntl
import os
from collections import defaultdict
from contextlib import nullcontext
from itertools import accumulate
from typing import BinaryIO

from perceptron.core import store
from perceptron.core.files import Draft, NewFile
from perceptron.core.kernels.hashing import RunningHash
from perceptron.core.ranks import FIRST, Ranks
from perceptron.core.threads import Map
from perceptron.data.key_ranges import starts_of
from perceptron.learning.ranges import RangeModel
from perceptron.models.model import Model
from perceptron.workspace.visibility import once_visible


class DividedModel:
    """All ranks call each method together. `parts` are this rank's ranges, or on the first rank a whole model."""

    def __init__(self, parts: list[Model], ranks: Ranks, parallel_map: Map) -> None:
        self._ranks, self._parallel_map = ranks, parallel_map
        self._pieces: dict[str, list[memoryview]] = defaultdict(list)  # this rank's, by the name of their array
        meta = ""
        for position, part in enumerate(self._placed(parts)):
            if ranks.is_first and position == 0:
                meta, arrays = store.layout(part)
            else:
                assert isinstance(part, RangeModel)
                _, arrays = store.layout(part, only=part.divided_fields())
            for name, array in arrays.items():
                self._pieces[name].append(array)

        own = {name: (each[0].format, sum(piece.nbytes for piece in each)) for name, each in self._pieces.items()}
        by_rank = ranks.allgather(own)
        typecodes = {name: typecode for arrays in by_rank for name, (typecode, _) in arrays.items()}
        # For each array, how many of its bytes each rank has.
        self._sizes = {name: [arrays.get(name, ("", 0))[1] for arrays in by_rank] for name in typecodes}
        checksums = self._checksums()
        outlines = {
            name: store.ArrayOutline(typecodes[name], sum(self._sizes[name]), checksums[name]) for name in typecodes
        }
        self._header, self._names = ranks.broadcast(ranks.is_first and store.header_of(meta, outlines))

    def _placed(self, parts: list[Model]) -> list[Model]:
        by_rank = self._ranks.allgather([(len(part.keys), len(part.names)) for part in parts])
        sizes = [size for own in by_rank for size in own]
        if len(sizes) == 1:
            return parts
        first = sum(map(len, by_rank[: self._ranks.number]))
        features_before, bytes_before = (starts_of(column)[first:] for column in zip(*sizes, strict=True))

        def place(position: int) -> Model:
            part = parts[position]
            assert isinstance(part, RangeModel)
            return part.placed_after(features_before[position], bytes_before[position])

        return list(self._parallel_map(place, range(len(parts))))

    def _checksums(self) -> dict[str, int]:
        """A checksum runs through its array in order, so the ranks take turns. Only the first learns the results."""
        ranks, hashes = self._ranks, {name: RunningHash() for name in self._sizes}

        def add_pieces(name: str) -> None:
            for piece in self._pieces[name]:
                hashes[name].add(piece.cast("B"))

        for turn in range(ranks.count):
            if is_ours := turn == ranks.number:
                list(self._parallel_map(add_pieces, list(self._pieces)))
            hashes = ranks.exchange({(turn + 1) % ranks.count: hashes} if is_ours else {}).get(turn, hashes)
        return {name: running.value() for name, running in hashes.items()}

    def write_together(self, path: str) -> None:
        """Each rank writes its own pieces, so all must see the folder."""
        ranks = self._ranks
        *starts, end = accumulate((sum(self._sizes[name]) for name in self._names), initial=len(self._header))
        with Draft(path) if ranks.is_first else nullcontext("") as draft:
            if ranks.is_first:
                with open(draft, "r+b") as first_file:
                    first_file.write(self._header)
                    first_file.truncate(end)
            with _opened_for_writing(ranks.broadcast(draft)) as file:
                for name, start in zip(self._names, starts, strict=True):
                    if size := self._sizes[name][ranks.number]:
                        file.seek(start + sum(self._sizes[name][: ranks.number]))
                        # Under a lock, a client of NFS writes only these bytes, and not whole pages.
                        fcntl.lockf(file, fcntl.LOCK_EX, size, file.tell())
                        file.writelines(self._pieces[name])
                file.flush()
                os.fsync(file.fileno())
            ranks.allgather(None)  # the file is whole once all have got here

    def write_on_first(self, path: str) -> None:
        """The other ranks send their pieces one after another, so the first never holds more than one rank's."""
        ranks = self._ranks
        with NewFile(path, durable=True) if ranks.is_first else nullcontext() as file:
            if file:
                file.write(self._header)
            for name in self._names:
                for rank, size in enumerate(self._sizes[name]):
                    sent = size and ranks.exchange({FIRST: self._pieces[name]} if rank == ranks.number else {})
                    if file and sent:
                        file.writelines(sent[rank])


def _opened_for_writing(path: str) -> BinaryIO:
    """Leaves what the file holds. If it were open for reading too, NFS might read a page, and write all of it back."""
    return once_visible(path, lambda: open(os.open(path, os.O_WRONLY), "wb"))
