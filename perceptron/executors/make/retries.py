"""Whether to run make again after it has failed. A fault of the user's would only recur, so it is never retried."""

import time
from collections import Counter
from collections.abc import Callable

from perceptron.executors.make.failures import Failure, MakeFailed

# A file that is damaged again as soon as it is built, this many times, is a fault that building will not mend.
_MOST_REBUILDS = 2
# The pause before a job's first retry, in seconds. Each later one is longer, to outlast a host's or a server's trouble.
_FIRST_PAUSE, _PAUSE_GROWTH, _LONGEST_PAUSE = 0.05, 10, 30


class Retries:
    def __init__(self, limit: int, warn: Callable[[str], None]) -> None:
        self._limit = limit
        self._warn = warn
        self._retries: Counter[str] = Counter()  # by job
        self._rebuilds: Counter[str] = Counter()  # by message, which names the file

    def allows_rebuild(self, message: str) -> bool:
        """Says whether a damaged file, which has been removed, may be built again."""
        if self._rebuilds[message] == _MOST_REBUILDS:
            return False
        self._rebuilds[message] += 1
        self._warn(f"{message}; building it again")
        return True

    def allow_or_raise(self, error: MakeFailed) -> None:
        """Returns once it is time to run make again."""
        if not error.failures:
            raise error
        for failure in error.failures:
            if not failure.event.rebuildable and not failure.event.transient:
                raise MakeFailed(str(failure), [failure])
        for failure in error.failures:
            if failure.event.transient and self._retries[failure.event.job] == self._limit:
                raise MakeFailed(f"{failure}\n  {self._giving_up()}", [failure])

        # Several jobs may have met the same damaged file.
        damaged = {str(failure.event.message): failure for failure in error.failures if failure.event.rebuildable}
        for message, failure in damaged.items():
            if not self.allows_rebuild(message):
                raise MakeFailed(str(failure), [failure])
        pauses = [self._count_retry(failure) for failure in error.failures if failure.event.transient]
        time.sleep(max(pauses, default=0))

    def _giving_up(self) -> str:
        tried = f"it was tried {self._limit + 1} times (RETRIES={self._limit}); " if self._limit else ""
        return f"{tried}run make again to resume"

    def _count_retry(self, failure: Failure) -> float:
        """Returns the pause that it needs."""
        event = failure.event
        self._retries[event.job] += 1
        count = self._retries[event.job]
        self._warn(f"{event.description}, on {event.host}: {event.message}; retry {count} of {self._limit}")
        return float(min(_FIRST_PAUSE * _PAUSE_GROWTH ** (count - 1), _LONGEST_PAUSE))
