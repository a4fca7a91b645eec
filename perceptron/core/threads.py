"""Work on a stream of blocks with every core. The kernels release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
# A function like `map`, which may use threads.
Map = Callable[[Callable[..., Any], Iterable[Any]], Iterable[Any]]


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_in_order(function: Callable[[Item], Result], items: Iterable[Item], workers: int = 0) -> Iterator[Result]:
    """Like `map`. Only a few items are held at a time, so memory does not grow with the stream."""
    from concurrent.futures import Future, ThreadPoolExecutor

    workers = workers or min(core_count(), 8)
    with ThreadPoolExecutor(workers) as pool:
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
