"""`make test-sanitized` can fail: it loads the sanitized kernels, and an overrun stops the process."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
BUILD = os.environ.get("INSTRUMENTED_BUILD")

pytestmark = pytest.mark.skipif(not BUILD, reason="only under make test-sanitized")


def test_every_kernel_that_is_loaded_has_the_sanitizers():
    sources = sorted((CHECKOUT / "perceptron").rglob("*.pyx"))
    assert sources
    for source in sources:
        module = importlib.import_module(".".join(source.relative_to(CHECKOUT).with_suffix("").parts))
        library = Path(module.__file__)
        assert library.is_relative_to(BUILD)
        assert b"__asan_report_load" in library.read_bytes() and b"__ubsan_handle" in library.read_bytes()


def test_a_read_past_a_small_python_object_is_caught():
    overrun = "import ctypes; ctypes.memmove(ctypes.create_string_buffer(64), bytes(20), 24)"
    done = subprocess.run([sys.executable, "-c", overrun], capture_output=True, text=True)
    assert done.returncode != 0 and "heap-buffer-overflow" in done.stderr
