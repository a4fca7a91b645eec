"""Brings a checkout's .venv up to date: pinned packages, compiled kernels, and the groups named as arguments.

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


def digest(path: str) -> str:
    with open(path, "rb") as file:
        return f"{zlib.crc32(file.read()):08x} {path}"


def kernel_sources() -> "list[str]":
    paths = (os.path.join(folder, name) for folder, _, names in os.walk("perceptron") for name in names)
    return sorted(path for path in paths if path.endswith((".pyx", ".pxd", ".pxi", ".h", ".c")))


def run(*command: str, remedy: str) -> None:
    import subprocess

    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")
    if done.returncode:
        sys.exit(f"{done.stdout}\nSet-up failed. {remedy}")


def install(group: str) -> None:
    import subprocess
    import tomllib

    with open("pyproject.toml", "rb") as file:
        declared = tomllib.load(file)
    project = declared["project"]
    groups = {"base": declared["build-system"]["requires"] + project["dependencies"]}
    groups |= project["optional-dependencies"] | declared["dependency-groups"]
    print(f"Installing the {group} packages into .venv", file=sys.stderr)
    if not os.path.exists(os.path.join(VENV, "bin", "pip")):
        run(sys.executable, "-m", "venv", VENV, remedy="Python needs its venv module (Debian: python3-venv).")
    pip_install = PYTHON, "-m", "pip", "install", "--no-compile", "-c", "constraints.txt"
    run(*pip_install, *groups[group], remedy="pip needs to reach PyPI.")
    # pip would make bytecode on one core, and for each package's tests too. Like pip, this passes over bad files.
    subprocess.run([PYTHON, "-E", "-m", "compileall", "-qq", "-j0", "-x", "/tests/", ".venv/lib"], check=False)


def build(changed: "list[str]") -> None:
    import glob

    for path in changed:
        os.utime(path)  # the compilers go by times
    print("Compiling the kernels", file=sys.stderr)
    remedy = "It needs a C compiler and Python's headers (Debian: build-essential, python3-dev)."
    run(PYTHON, "-E", "setup.py", "build_ext", "--inplace", remedy=remedy)
    # An editable install would add 15 ms to every job. A relative path costs nothing and survives a move.
    for packages in glob.glob(".venv/lib/python*/site-packages"):
        if not os.path.exists(path := os.path.join(packages, "perceptron.pth")):  # a running job may be reading it
            with open(f"{path}.new", "w") as file:
                file.write(os.path.relpath(ROOT, packages) + "\n")
            os.rename(f"{path}.new", path)
        for hook in glob.glob(os.path.join(packages, "distutils-precedence.pth")):  # runs at every start
            os.remove(hook)
    run(PYTHON, "-E", "-m", "compileall", "-q", "perceptron", remedy="")


def main(groups: "list[str]") -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("Python 3.11 or later is needed: name one with PYTHON=/path/to/python3")
    os.chdir(ROOT)
    sources = ["setup.py", *kernel_sources()]
    os.makedirs(VENV, exist_ok=True)
    with open(os.path.join(VENV, "setup.lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for step in ["base", "kernels", *groups]:
            stamp = os.path.join(VENV, f"{step}.stamp")
            wanted, known = [digest(path) for path in (sources if step == "kernels" else PINS)], []
            if os.path.exists(stamp):
                with open(stamp) as file:
                    known = file.read().splitlines()
                if known == wanted:
                    continue
                os.remove(stamp)
            if step == "kernels":
                build([path for path, line in zip(sources, wanted, strict=True) if line not in known])
            else:
                install(step)
            with open(stamp, "w") as file:
                file.write("\n".join(wanted))


if __name__ == "__main__":
    main(sys.argv[1:])
