"""Builds the kernels; pyproject.toml declares everything else."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

KERNELS = Path("perceptron/kernels")
# Cython's support code, compiled once instead of into every module.
RUNTIME = "perceptron.kernels._runtime"
# Fused multiply-adds round differently, and every processor must give the same bytes.
FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fopenmp-simd"]


def extension(name: str, source: str) -> Extension:
    depends = ["setup.py", *map(str, KERNELS.glob("*.h"))]
    return Extension(name, [source], depends=depends, include_dirs=[str(KERNELS)], extra_compile_args=FLAGS)


# Cython's worker processes import this file where Python does not fork them, as from 3.14 on.
if __name__ == "__main__":
    setup(
        ext_modules=cythonize(
            [extension(f"perceptron.kernels.{path.stem}", str(path)) for path in sorted(KERNELS.glob("*.pyx"))]
            + [extension(RUNTIME, str(KERNELS / "_runtime.c"))],
            build_dir="build/cython",
            shared_utility_qualified_name=RUNTIME,
            nthreads=os.cpu_count(),
            compiler_directives={
                "language_level": 3,
                "boundscheck": False,
                "wraparound": False,
                "initializedcheck": False,
                "cdivision": True,
                "auto_pickle": False,
                "binding": False,
            },
        ),
        options={"build_ext": {"parallel": os.cpu_count()}},
    )
