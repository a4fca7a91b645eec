"""`instrument.py BUILD ARGUMENT...` runs Python with those arguments on an instrumented copy of the package.

The copy is in build/BUILD, so the checkout's own kernels stay as they are. Only what has changed is compiled again.
"""

import filecmp
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
SOURCE_SUFFIXES = {".py", ".pyx", ".pxd", ".pxi", ".h", ".c", ".html"}

SANITIZER_SETTINGS = {
    # Python's own allocator packs small objects together, and so would hide a read past the end of one.
    "PYTHONMALLOC": "malloc",
    # Python leaves memory to the system at exit, which is no leak. Aborting lets it print its own stack too.
    # A request for too much memory should become a MemoryError, as it does in an ordinary build.
    "ASAN_OPTIONS": "detect_leaks=0:abort_on_error=1:allocator_may_return_null=1:malloc_context_size=2",
    "UBSAN_OPTIONS": "print_stacktrace=1:abort_on_error=1",
}


class Build(NamedTuple):
    compiler: str
    flags: str
    debian_packages: str


BUILDS = {
    "sanitized": Build("gcc", "-fsanitize=address,undefined -fno-sanitize-recover=all", "build-essential"),
    "fuzzing": Build("clang", "-fsanitize=address,fuzzer-no-link", "clang libclang-rt-dev"),
}


def sources_in(folder: Path) -> set[Path]:
    package = (path for path in (folder / "perceptron").rglob("*") if path.suffix in SOURCE_SUFFIXES)
    return {path.relative_to(folder) for path in package}


def update_copy(copy: Path) -> None:
    """Files that are the same keep their times, by which the compilers decide what to redo."""
    sources = sources_in(ROOT)
    for removed in sources_in(copy) - sources:
        (copy / removed).unlink()
    for module in (copy / "perceptron").rglob("*.so"):
        name = module.name.partition(".")[0]
        if name != "_runtime" and not module.with_name(f"{name}.pyx").exists():
            module.unlink()
    for path in [Path("setup.py"), *sources]:
        if not (copy / path).exists() or not filecmp.cmp(ROOT / path, copy / path, shallow=False):
            (copy / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(ROOT / path, copy / path)
    for name in "mk", "bin", ".venv":  # the package looks for these beside itself
        if not (copy / name).is_symlink():
            (copy / name).symlink_to(os.path.relpath(ROOT / name, copy))


def compile_copy(copy: Path, build: Build) -> None:
    if not shutil.which(build.compiler):
        sys.exit(f"This build needs {build.compiler} (Debian: {build.debian_packages}).")
    settings = {"CC": build.compiler, "PERCEPTRON_KERNEL_FLAGS": f"-O1 -g1 -fno-omit-frame-pointer {build.flags}"}
    stamp = copy / "settings.stamp"
    if not stamp.exists() or stamp.read_text() != str(settings):
        (copy / "setup.py").touch()  # every kernel depends on it
        stamp.write_text(str(settings))
    print(f"Bringing {copy.relative_to(ROOT)} up to date", file=sys.stderr)
    command = [sys.executable, "-E", "setup.py", "build_ext", "--inplace"]
    done = subprocess.run(command, cwd=copy, env=os.environ | settings, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}\nThe build failed. On Debian it needs {build.debian_packages}.")


def gcc_library(name: str) -> str:
    return subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()


def runtime_libraries(name: str) -> list[str]:
    """What must be loaded before Python, which was not itself built with a sanitizer."""
    if name == "fuzzing":
        import atheris

        sanitizers = [os.path.join(atheris.path(), "asan_with_fuzzer.so")]
    else:
        sanitizers = [gcc_library("libasan.so"), gcc_library("libubsan.so")]
    # Without the C++ library from the start, the sanitizer stops at the first exception that PyArrow throws.
    return [*sanitizers, "libstdc++.so.6"]


def main(name: str, *arguments: str) -> None:
    copy = ROOT / "build" / name
    update_copy(copy)
    compile_copy(copy, BUILDS[name])
    settings = {
        "LD_PRELOAD": ":".join(runtime_libraries(name)),
        "PYTHONPATH": f"{copy}:{ROOT}",
        "INSTRUMENTED_BUILD": str(copy),
    }
    # -P keeps the current folder, with the ordinary package, from coming before the copy.
    os.execve(sys.executable, [sys.executable, "-P", *arguments], os.environ | SANITIZER_SETTINGS | settings)


if __name__ == "__main__":
    main(*sys.argv[1:])
