"""Reading a pipe whose writer may be waiting for an answer to what it has written so far."""

import codecs
import fcntl
import select
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from perceptron.core.errors import UserError
from perceptron.data.io.blocks import LONGEST_RECORD, Place

_PIPE_BYTES = 1 << 20  # the most that Linux gives any user
_SECONDS_FOR_MORE_HEAD = 0.05
_SECONDS_TO_CLOSE_QUOTE = 3


class LivePipe:
    """`is_enough` tells whether some first lines show the layout. `before_waiting` is called whenever input pauses."""

    def __init__(self, is_enough: Callable[[list[str]], bool]) -> None:
        self.is_enough = is_enough
        self.before_waiting: Callable[[], None] = lambda: None
        self._poll = select.poll()
        self._open_quote: Place | None = None  # of its row
        self._opened_at = 0.0

    def note_open_quote(self, row: Place | None) -> None:
        if row != self._open_quote:
            self._open_quote, self._opened_at = row, time.monotonic()

    def has_all_of(self, head: bytearray, skipped_lines: int) -> bool:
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
            if not has_ended and not self._poll.poll(0):
                self.before_waiting()
                if self._open_quote and not text:  # a writer that pauses in the middle of a line awaits no answer
                    self._wait_for_closing_quote()

    def _wait_for_closing_quote(self) -> None:
        seconds_left = self._opened_at + _SECONDS_TO_CLOSE_QUOTE - time.monotonic()
        if not self._poll.poll(1000 * max(seconds_left, 0)):
            raise UserError(
                f"{self._open_quote}: a quote has been left open for {_SECONDS_TO_CLOSE_QUOTE} seconds; close it, or "
                "if quotes are plain text, set --dialect quote=none"
            )
