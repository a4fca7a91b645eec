"""Ranks without MPI, which send one another the very bytes that MPI would carry."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier, BrokenBarrierError

from perceptron.core.kernels.buffers import joined
from perceptron.core.packing import UNIT_BYTES, packed, unpacked
from perceptron.core.ranks import FIRST, Ranks


class PretendRanks(Ranks):
    def __init__(self, count, number, threads=1):
        super().__init__(threads)
        self.count, self.number = count, number

    def swap(self, operation, content, spans):
        """`spans` has, for each rank, the start and size of its part of the content.

        Returns the parts that this rank was sent, joined, and their sizes.
        """
        raise NotImplementedError

    def _received(self, operation, content, spans):
        content, sizes = self.swap(operation, content, spans)
        return unpacked(content, [size // UNIT_BYTES for size in sizes])

    def _to_all(self, operation, values):
        content, _ = packed(values, 1)
        return self._received(operation, content, [(0, len(content))] * self.count)

    def allgather(self, value):
        return list(self._to_all("allgather", {0: value}).values())

    def broadcast(self, value, source=FIRST):
        received = self._to_all("broadcast", {0: value} if self.number == source else {})
        return value if self.number == source else received[source]

    def allreduce(self, array):
        array[:] = sum(self.allgather(array))

    def exchange(self, outgoing):
        content, counts = packed({rank: value for rank, value in outgoing.items() if rank != self.number}, self.count)
        spans, start = [], 0
        for count in counts:
            spans.append((start, count * UNIT_BYTES))
            start += count * UNIT_BYTES
        own = {self.number: outgoing[self.number]} if self.number in outgoing else {}
        return dict(sorted((self._received("exchange", content, spans) | own).items()))


class _ThreadRanks(PretendRanks):
    def __init__(self, number, posted, barrier, threads):
        super().__init__(len(posted), number, threads)
        self._posted, self._barrier = posted, barrier
        self.received = []  # the bytes of each operation

    def swap(self, operation, content, spans):
        self._posted[self.number] = operation, [content[start : start + size] for start, size in spans]
        self._barrier.wait()
        assert {theirs for theirs, _ in self._posted} == {operation}
        parts = [parts[self.number] for _, parts in self._posted]
        self._barrier.wait()
        self.received.append(joined(parts))
        return self.received[-1], list(map(len, parts))


def on_ranks(count, work, threads=1):
    """Calls `work(ranks)` on a thread for each rank, and returns the results. It raises the first error of any."""
    posted, barrier = [None] * count, Barrier(count, timeout=100)

    def as_rank(number):
        try:
            return work(_ThreadRanks(number, posted, barrier, threads))
        except BrokenBarrierError as stopped:
            return stopped
        except BaseException:
            barrier.abort()
            raise

    with ThreadPoolExecutor(count) as pool:
        results = list(pool.map(as_rank, range(count)))
    assert not any(isinstance(result, BrokenBarrierError) for result in results), "a rank left the others waiting"
    return results
