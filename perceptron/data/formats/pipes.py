"""Reading a pipe whose writer may be waiting for an answer to what it has written so far."""

import codecs
import fcntl
import select
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from perceptron.data.formats.blocks import LONGEST_RECORD

_PIPE_BYTES = 1 << 20  # the most that Linux gives any user
_SECONDS_FOR_MORE_HEAD = 0.05


class LivePipe:
    """`is_enough` tells whether some first lines show the layout. `before_waiting` is called whenever input pauses."""

    def __init__(self, is_enough: Callable[[list[str]], bool]) -> None:
        self.is_enough = is_enough
        self.before_waiting: Callable[[], None] = lambda: None
        self._poll = select.poll()

    def has_all_of(self, head: bytes, skipped_lines: int) -> bool:
        """More lines make surer guesses, so it waits a moment for those."""
        lines = head.decode(errors="replace").split("\n")[skipped_lines:-1]
        return self.is_enough(lines) and not self._poll.poll(1000 * _SECONDS_FOR_MORE_HEAD)

    def chunks(self, file: Any, size: int, encoding: str) -> Iterator[bytes]:
        """The whole lines that have arrived, as UTF-8."""
        with suppress(OSError, AttributeError):  # a larger pipe gives larger blocks, which are quicker
            fcntl.fcntl(file, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        self._poll.register(file, select.POLLIN)
        decoder = None if encoding == "utf-8" else codecs.getincrementaldecoder(encoding)("perceptron.mark")
        text, has_ended = bytearray(), False
        while not has_ended:
            arrived = file.read1(size)
            has_ended, searched = not arrived, len(text)
            text += decoder.decode(arrived, has_ended).encode(errors="surrogatepass") if decoder else arrived
            end = len(text) if has_ended or len(text) > LONGEST_RECORD else text.rfind(b"\n", searched) + 1
            if end:
                yield bytes(text[:end])
                del text[:end]
            if not self._poll.poll(0):
                self.before_waiting()
