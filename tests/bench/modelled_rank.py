"""One rank of `cores.py`: the real job in a real process, which runs only when the launcher lets it."""

import os
import pickle
import resource
import sys
import time
from types import SimpleNamespace

from perceptron.core.kernels.buffers import return_freed_memory, uninitialised
from perceptron.executors.make import recipe
from tests.pretend_ranks import PretendRanks


def available_bytes():
    with open("/proc/meminfo") as sizes:
        return next(int(line.split()[1]) << 10 for line in sizes if line.startswith("MemAvailable"))


class ModelledRanks(PretendRanks):
    """The wire is a file in memory. Copying out of it counts as the rank's work, and copying into it does not."""

    def __init__(self, count, number, from_launcher, to_launcher, wire):
        super().__init__(count, number)
        self._from_launcher, self._to_launcher = os.fdopen(from_launcher, "rb"), os.fdopen(to_launcher, "wb")
        self._wire = wire
        self._counted_until = 0.0

    def check_count(self, *_):
        pass

    def _tell(self, *report):
        pickle.dump(report, self._to_launcher)
        self._to_launcher.flush()

    def swap(self, operation, content, spans):
        paused, paused_here = time.process_time(), time.thread_time()
        start = os.lseek(self._wire, 0, os.SEEK_END)
        os.write(self._wire, content)
        if available_bytes() < 8e9:  # all the ranks share this one machine. Getting the memory back counts against us
            return_freed_memory()
        if available_bytes() < 1e9:
            raise MemoryError
        seconds, self._counted_until = paused - self._counted_until, paused
        self._tell(seconds, operation, [(start + at, size) for at, size in spans])
        parts = pickle.load(self._from_launcher)
        self._counted_until += time.thread_time() - paused_here  # but any other thread's work goes on counting

        received, filled = uninitialised(sum(size for _, size in parts)), 0
        for at, size in parts:
            filled += size and os.preadv(self._wire, [received[filled : filled + size]], at)
        return received, [size for _, size in parts]

    def end(self):
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10
        self._tell(time.process_time() - self._counted_until, "end", peak)


if __name__ == "__main__":
    ranks = ModelledRanks(*map(int, sys.argv[1:-3]))
    sys.modules["perceptron.core.mpi"] = SimpleNamespace(MpiRanks=lambda: ranks)
    status = recipe.run_recipe(sys.argv[-3:])
    ranks.end()
    sys.exit(status)
