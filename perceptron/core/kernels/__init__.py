"""Compiled loops over whole shards. They take plain buffers, do no I/O, and release the GIL."""

import sys

# Cython's runtime imports `collections` if it can, to register types that we never hand out. That would be a
# tenth of a training job's time.
if "collections" not in sys.modules:
    sys.modules["collections"] = None  # type: ignore[assignment]
    try:
        __import__(f"{__name__}._runtime")
    finally:
        del sys.modules["collections"]
