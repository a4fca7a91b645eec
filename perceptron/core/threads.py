"""Work on a stream of blocks with every core. The kernels release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, Self, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
# A function like `map`, which may use threads.
Map = Callable[[Callable[..., Any], Iterable[Any]], Iterable[Any]]


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class InOrder(Generic[Item, Result]):
    """Works on a few items at a time, so that memory does not grow with the stream. Use it in a `with`."""

    def __init__(self, function: Callable[[Item], Result], workers: int = 0) -> None:
        from concurrent.futures import Future, ThreadPoolExecutor

        self._function = function
        self._workers = workers or min(core_count(), 8)
        self._pool = ThreadPoolExecutor(self._workers)
        self._running: deque[Future[Result]] = deque()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown()

    def results(self, items: Iterable[Item]) -> Iterator[Result]:
        for item in items:
            self._running.append(self._pool.submit(self._function, item))
            if len(self._running) > self._workers:
                yield self._running.popleft().result()
        yield from self.results_so_far()

    def results_so_far(self) -> Iterator[Result]:
        """Gives the results of the items in work, without taking another item."""
        while self._running:
            yield self._running.popleft().result()


def map_in_order(function: Callable[[Item], Result], items: Iterable[Item], workers: int = 0) -> Iterator[Result]:
    """Works like `map`, on threads."""
    with InOrder(function, workers) as work:
        yield from work.results(items)
