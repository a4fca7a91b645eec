"""Brings a checkout's .venv up to date: pinned packages, the kernels of a tagger, and any that it has compiled before.

The arguments ask for more: `kernels` for all of those or `without-kernels` for none, `example` to get the example
corpus during any build, and groups of packages.

Every `make` runs this, so the path with nothing to do imports next to nothing. It compares contents and not
times, which a copy or a skewed clock would upset.
"""

import fcntl
import os
import sys
import zlib

ROOT = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
VENV = os.path.join(ROOT, ".venv")
PYTHON = os.path.join(VENV, "bin", "python")
PINS = ["pyproject.toml", "constraints.txt"]
NEEDS_VENV = "Python needs its venv module (Debian: python3-venv)."
C_TO_CYTHON = 3  # how many times as long a kernel takes in the C compiler
# What `make` imports to train a tagger with TYPE=mp. See perceptron/core/late_kernels.py.
FIRST_KERNELS = {
    "core": "buffers hashing keytable names sorted_keys",
    "data": "builder characters columns examples label_steps parser records summary targets templates",
    "learners/perceptron": "perceptron",
    "linear": "addresses table",
    "sequence": "lattice",
}


def first_kernels() -> "list[str]":
    return [f"perceptron/{at}/kernels/{name}.pyx" for at, names in FIRST_KERNELS.items() for name in names.split()]


def digest(path: str) -> str:
    with open(path, "rb") as file:
        return f"{zlib.crc32(file.read()):08x} {path}"


def package_files() -> "list[str]":
    return sorted(os.path.join(folder, name) for folder, _, names in os.walk("perceptron") for name in names)


def wanted_kernels(files: "list[str]", wants_all: bool) -> "list[str]":
    """One that was compiled before must not be left stale."""
    chosen = {f"{path.partition('.')[0]}.pyx" for path in files if path.endswith(".so")}.union(first_kernels())
    return [path for path in files if path.endswith(".pyx") and (wants_all or path in chosen)]


def run(*command: str, remedy: str) -> None:
    import subprocess

    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")
    if done.returncode:
        sys.exit(f"{done.stdout}\nSet-up failed. {remedy}")


def own_pip() -> str:
    """The wheel that comes with Python. Run as it is, it installs itself with the rest, seconds sooner than `venv`."""
    import glob
    import sysconfig

    folder = sysconfig.get_config_var("WHEEL_PKG_DIR") or os.path.join(
        sysconfig.get_path("stdlib"), "ensurepip/_bundled"
    )
    return max(glob.glob(os.path.join(glob.escape(folder), "pip-*.whl")), default="") or sys.exit(NEEDS_VENV)


def install(group: str) -> None:
    import subprocess
    import tomllib

    with open("pyproject.toml", "rb") as file:
        declared = tomllib.load(file)
    project = declared["project"]
    groups = {"build": declared["build-system"]["requires"], "base": project["dependencies"]}
    groups |= project["optional-dependencies"] | declared["dependency-groups"]
    pip, packages = ["-m", "pip"], groups[group]
    if not os.path.exists(os.path.join(VENV, "bin", "pip")):
        run(sys.executable, "-m", "venv", "--without-pip", VENV, remedy=NEEDS_VENV)
        pip, packages = [os.path.join(own_pip(), "pip")], [own_pip(), *packages]
    run(PYTHON, *pip, "install", "--no-compile", "-c", "constraints.txt", *packages, remedy="pip needs to reach PyPI.")
    # pip would make bytecode on one core, and for tests and build tools too. Like pip, this passes over bad files.
    unwanted = "/(tests|pip|setuptools|Cython)/"
    subprocess.run([PYTHON, "-E", "-m", "compileall", "-qq", "-j0", "-x", unwanted, ".venv/lib"], check=False)


def compile_kernels(kernels: "list[str]") -> None:
    """Shows how far it is, by the line that Cython and then setuptools print as each begins a kernel."""
    import subprocess

    print("Compiling the kernels:", end="", file=sys.stderr, flush=True)
    command = [PYTHON, "-E", "-u", "setup.py", "build_ext", "--inplace"]
    settings = os.environ | {"PERCEPTRON_KERNELS": " ".join(kernels)}
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    said, planned, done, shown = [], 0, 0, 0
    with subprocess.Popen(command, env=settings, text=True, errors="replace", **output) as process:  # type: ignore[call-overload]
        for line in process.stdout:
            said.append(line)
            planned += line.startswith("Compiling perceptron/")
            done += ("] Cythonizing " in line) + C_TO_CYTHON * line.startswith("building ")
            tenths = 10 * done // ((1 + C_TO_CYTHON) * (planned or len(kernels)))
            if shown < tenths < 10:
                shown = tenths
                print(f" {tenths}0%", end="", file=sys.stderr, flush=True)
    print("" if process.returncode else " 100%", file=sys.stderr)
    if process.returncode:
        remedy = "It needs a C compiler and Python's headers (Debian: build-essential, python3-dev)."
        sys.exit(f"{''.join(said)}\nSet-up failed. {remedy}")


def build(kernels: "list[str]", changed: "list[str]") -> None:
    import glob

    for path in changed:
        os.utime(path)  # the compilers go by times
    compile_kernels(kernels)
    # An editable install would add 15 ms to every job. A relative path costs nothing and survives a move.
    for packages in glob.glob(".venv/lib/python*/site-packages"):
        if not os.path.exists(path := os.path.join(packages, "perceptron.pth")):  # a running job may be reading it
            with open(f"{path}.new", "w") as file:
                file.write(os.path.relpath(ROOT, packages) + "\n")
            os.rename(f"{path}.new", path)
        for hook in glob.glob(os.path.join(packages, "distutils-precedence.pth")):  # runs at every start
            os.remove(hook)


def stamp_of(step: str) -> str:
    return os.path.join(VENV, f"{step}.stamp")


def noted(step: str) -> "list[str]":
    """What the step was last taken for."""
    if not os.path.exists(stamp_of(step)):
        return []
    with open(stamp_of(step)) as file:
        return file.read().splitlines()


def note(step: str, lines: "list[str]") -> None:
    with open(stamp_of(step), "w") as file:
        file.write("\n".join(lines))


def update_packages(groups: "list[str]", announces: bool = True) -> None:
    pins = [digest(path) for path in PINS]
    for group in groups:
        if noted(group) != pins:
            if announces:
                print(f"Installing the {group} packages into .venv", file=sys.stderr)
            note(group, [])
            install(group)
            note(group, pins)


def beside_the_build(wants_example: bool) -> None:
    """These use one core each, and so does the start of a build."""
    import subprocess

    update_packages(["base"], announces=False)
    run(PYTHON, "-E", "-m", "compileall", "-q", "perceptron", remedy="")
    if wants_example:  # if this fails, make tries again and says why
        subprocess.run([PYTHON, "-I", "data/fetch.py", "turkish"], capture_output=True, check=False)


def update_kernels(wants_all: bool, wants_example: bool) -> None:
    files = package_files()
    sources = ["setup.py", *(path for path in files if path.endswith((".pyx", ".pxd", ".pxi", ".h", ".c")))]
    digests, kernels, known = [digest(path) for path in sources], wanted_kernels(files, wants_all), noted("kernels")
    if known == digests + kernels:
        return
    from concurrent.futures import ThreadPoolExecutor

    changed = [path for path, line in zip(sources, digests, strict=True) if line not in known]
    if changed and os.path.exists(stamp_of("kernels")):  # without which the tools refuse to start
        os.remove(stamp_of("kernels"))
    with ThreadPoolExecutor() as thread:
        meanwhile = thread.submit(beside_the_build, wants_example)
        build(kernels, changed)
        meanwhile.result()
    note("kernels", digests + kernels)


def main(words: "list[str]") -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("Python 3.11 or later is needed: name one with PYTHON=/path/to/python3")
    os.chdir(ROOT)
    os.makedirs(VENV, exist_ok=True)
    with open(os.path.join(VENV, "setup.lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if "without-kernels" not in words:
            update_packages(["build"])
            update_kernels("kernels" in words, "example" in words)
        update_packages(["base", *(word for word in words if word not in ("kernels", "without-kernels", "example"))])


if __name__ == "__main__":
    main(sys.argv[1:])
