"""`fuzzer.py TARGET FINDINGS LIBFUZZER_ARGUMENT...`: one target under atheris, which ends the process when it is done.

A crash or a hang ends the run. Any other failure is saved, once for each place in the code, and the run goes on.
"""

import gc
import importlib
import os
import sys
import traceback
from pathlib import Path

import atheris
import numpy as np


def save_finding(folder, data, error):
    frames = traceback.extract_tb(error.__traceback__)
    ours = [frame for frame in frames if frame.filename.startswith(os.environ["INSTRUMENTED_BUILD"])]
    place = (ours or frames)[-1]
    path = folder / f"{type(error).__name__}-{Path(place.filename).stem}-{place.lineno}"
    if not path.exists() or len(data) < path.stat().st_size:
        path.write_bytes(data)
        path.with_suffix(".txt").write_text("".join(traceback.format_exception(error)), errors="backslashreplace")


def import_kernels():
    """libFuzzer counts the edges of the libraries that are loaded when it starts."""
    package = Path(importlib.import_module("perceptron").__file__).parent
    for source in sorted(package.rglob("*.pyx")):
        importlib.import_module(".".join(source.relative_to(package.parent).with_suffix("").parts))


def separate_arrays():
    """A file's arrays lie side by side, so the sanitizer would not see a read from one into the next."""
    from perceptron.core.bundle import Bundle

    array_in_place = Bundle.array

    def array_apart(bundle, name):
        array = array_in_place(bundle, name)
        return np.frombuffer(array, np.uint8).copy().data.toreadonly().cast(array.format)

    Bundle.array = array_apart


def main(name, findings, *libfuzzer_arguments):
    # The tools import modules as they need them, so the whole run is inside this block.
    with atheris.instrument_imports(include=["perceptron"]):
        from tests.fuzz.targets import TARGETS

        def run_one(data):
            try:
                TARGETS[name].run(data)
            except Exception as error:
                save_finding(Path(findings), data, error)

        import_kernels()
        separate_arrays()
        # The seeds bring on most of those imports, which are slow and should not count against the fuzzer's time.
        for seed in TARGETS[name].seeds():
            run_one(seed)
        gc.freeze()  # or every collection would go through all that was imported
        atheris.Setup([sys.argv[0], *libfuzzer_arguments], run_one)
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
