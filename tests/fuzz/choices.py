"""Turns a fuzzer's bytes into decisions, so that a small change of the bytes is a small change of the test."""


class Choices:
    """Once the bytes run out, every choice is the first one."""

    def __init__(self, data):
        self._data = data

    def take(self, count):
        taken, self._data = self._data[:count], self._data[count:]
        return taken

    def rest(self):
        return self.take(len(self._data))

    def below(self, limit):
        size = 1 if limit <= 256 else 2
        return int.from_bytes(self.take(size), "little") % max(limit, 1)

    def among(self, items):
        items = list(items)
        return items[self.below(len(items))]
