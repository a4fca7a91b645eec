"""Finds the packages and builds the kernels; pyproject.toml declares everything else."""

import os
import re
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext

PACKAGE = Path("perceptron")
GENERATED = Path("build/cython")
HEADERS = sorted(PACKAGE.rglob("*.h"))
PROGRAMS = [PACKAGE / "executors" / "make" / "hand_over.c"]
# Cython's support code, compiled once instead of into every module.
RUNTIME = "perceptron.core.kernels._runtime"
# Every processor must give the same bytes. But fused multiply-adds round differently, and ARM's char has no sign.
FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fsigned-char", "-fno-math-errno", "-fopenmp-simd"]
# These only save compiling time. Much of Cython's C runs once, or once a call, and need hardly be optimised.
FLAGS += ["-pipe", "--param=ggc-min-heapsize=500000", "-Wno-attributes", "-Wno-unused-function"]
FLAGS += ['-DCYTHON_SMALL_CODE=__attribute__((cold,optimize("Og")))']
# That is the functions that take Python's arguments apart, make and free objects, or help with objects and arrays.
GLUE = re.compile(
    r"^static (?:CYTHON_INLINE )?(?=[\w *]+(?:__pyx_pw_\w+\(|__pyx_tp_\w+\(|__Pyx_\w+\(.*(?:PyObject|memviewslice)))",
    re.MULTILINE,
)
# This goes in each source, because Cython 3.1 would drop it from the runtime's flags.
DEFINE_GLUE = '#define GLUE __attribute__((noinline,optimize("Og")))\n'
# Nor need every release of an object, and every use of an integer or a list, be written out in place.
RELEASE = re.compile(r"(#define __Pyx_X?DECREF\(r\)) Py_X?DECREF\(r\)")
FLAGS += [f"-DCYTHON_USE_{kind}_INTERNALS=0" for kind in ("PYLONG", "PYLIST", "UNICODE")]
# mk/instrument.py asks for sanitizers here. CFLAGS would not do, since the flags above come after it.
FLAGS += os.environ.get("PERCEPTRON_KERNEL_FLAGS", "").split()
# mk/bootstrap.py may ask for only some.
KERNELS = [*map(Path, os.environ.get("PERCEPTRON_KERNELS", "").split())] or list(PACKAGE.rglob("*.pyx"))


def extension(source: Path, *flags: str) -> Extension:
    return Extension(
        ".".join(source.with_suffix("").parts),
        [str(source)],
        depends=["setup.py", *map(str, HEADERS)],
        include_dirs=sorted({str(header.parent) for header in HEADERS}),
        extra_compile_args=[*FLAGS, *flags],
    )


class BuildWithPrograms(build_ext):
    """Builds the programs too, each beside its source."""

    def build_extensions(self) -> None:
        # Some Pythons link with their own folder as a search path, which no kernel needs and no wheel should name.
        self.compiler.linker_so = [word for word in self.compiler.linker_so if not word.startswith("-Wl,-rpath")]
        super().build_extensions()
        for source in PROGRAMS:
            objects = self.compiler.compile([str(source)], output_dir=self.build_temp)
            folder = source.parent if self.is_in_place else self.build_lib / source.parent
            self.compiler.link_executable(objects, source.stem, output_dir=str(folder))

    def build_extension(self, extension: Extension) -> None:
        (source,) = map(Path, extension.sources)
        if DEFINE_GLUE not in (code := source.read_text(encoding="utf-8")):
            code = RELEASE.sub(r"\1 Py_DecRef((PyObject*)(r))", GLUE.sub("static GLUE ", code))
            source.write_text(code.replace("\n", "\n" + DEFINE_GLUE, 1), encoding="utf-8")
        super().build_extension(extension)

    def run(self) -> None:
        self.is_in_place = self.inplace  # setuptools hides that while it builds
        super().run()


def remove_stale_headers() -> None:
    """Cython copies headers beside its output. The copy of one that has since moved would hide the real one."""
    for copy in GENERATED.rglob("*.h"):
        if not copy.relative_to(GENERATED).exists():
            copy.unlink()


# Cython's worker processes import this file where Python does not fork them, as from 3.14 on.
if __name__ == "__main__":
    remove_stale_headers()
    runtime = extension(Path(RUNTIME.replace(".", "/") + ".c"), "-O1")  # it has no loops over data
    largest_first = sorted(KERNELS, key=lambda source: (-source.stat().st_size, source))
    setup(
        packages=[*find_packages(include=["perceptron*"]), "perceptron.mk", "perceptron.bin"],
        ext_modules=cythonize(
            [runtime, *map(extension, largest_first)],  # so that no core waits long for the last
            build_dir=str(GENERATED),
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
        cmdclass={"build_ext": BuildWithPrograms},
        options={"build_ext": {"parallel": os.cpu_count()}},
    )
