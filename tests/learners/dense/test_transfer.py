"""The order of copies and work on a GPU, with a stand-in for CuPy whose streams run only when they must."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

from perceptron.core.errors import UserError
from perceptron.learners.dense import devices


class Stream:
    def __init__(self, non_blocking=False):
        self.queue, self.done = [], 0

    def run_to(self, end):
        while self.done < end:
            self.done += 1
            self.queue[self.done - 1]()

    def record(self, event=None):
        event, end = event or SimpleNamespace(), len(self.queue)
        event.synchronize = lambda: self.run_to(end)
        return event

    def wait_event(self, event):
        self.queue.append(event.synchronize)

    def synchronize(self):
        self.run_to(len(self.queue))


class OnGpu(np.ndarray):
    def set(self, source, stream):
        stream.queue.append(lambda: np.copyto(self, source))

    def get(self):
        return np.asarray(self)


def test_a_tile_is_sent_before_the_last_is_done_and_none_is_overwritten(monkeypatch):
    working = Stream()
    cuda = SimpleNamespace(Stream=Stream, get_current_stream=lambda: working)
    monkeypatch.setitem(
        sys.modules, "cupy", SimpleNamespace(cuda=cuda, empty=OnGpu, ones=lambda shape: np.ones(shape).view(OnGpu))
    )
    monkeypatch.setitem(sys.modules, "cupyx", SimpleNamespace(empty_pinned=np.empty))
    monkeypatch.setattr(devices, "check_gpu", lambda: None)
    tiles, seen = np.array_split(np.arange(28.0).reshape(14, 2), 5), []
    for number, tile in enumerate(devices.Cuda().transfer(tiles)):
        assert len(seen) == max(number - 1, 0)
        working.queue.append(lambda tile=tile: seen.append(tile.tolist()))
    assert seen == [tile.tolist() for tile in tiles]


def test_a_missing_toolkit_is_named(monkeypatch):
    def ones(shape):
        raise RuntimeError("CuPy failed to load libnvrtc.so.12\nand more")

    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(ones=ones))
    monkeypatch.setattr(devices, "check_gpu", lambda: None)
    with pytest.raises(UserError, match=r"\(CuPy failed to load libnvrtc.so.12\); it needs the CUDA 12 toolkit"):
        devices.Cuda()
