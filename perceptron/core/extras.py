"""Optional packages, and where this copy of the project lives."""

import os
import sys
from importlib.util import find_spec

from perceptron.core.errors import UserError

PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
# HOME holds mk/ and bin/: a wheel has them inside the package, a checkout beside it.
IS_CHECKOUT = not os.path.isdir(os.path.join(PACKAGE, "mk"))
HOME = os.path.dirname(PACKAGE) if IS_CHECKOUT else PACKAGE
RULES = os.path.join(HOME, "mk")
ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"  # the module's name

DISTRIBUTION = "perceptron-mix"  # on PyPI, `perceptron` is another project
VERSION = "0.1.0"

# For each extra, the modules that show whether it is installed.
MODULES = {
    "tables": ["pyarrow"],
    "mpi": ["mpi4py"],
    "estimators": ["sklearn", "scipy", "joblib", "threadpoolctl"],
    "report": ["jinja2", "matplotlib"],
    "netcdf": ["netCDF4"],
    "crfsuite": ["pycrfsuite"],
    "onnx": ["onnx"],
    "cuda": ["cupy"],
}


def require(extra: str) -> None:
    """Makes sure of an extra. A checkout installs it in its own .venv; any other environment is the user's."""
    if all(map(find_spec, MODULES[extra])):
        return
    if not runs_in_own_venv():
        import shlex
        from importlib.metadata import requires

        packages = [line.split(";")[0] for line in requires(DISTRIBUTION) or [] if f'extra == "{extra}"' in line]
        command = shlex.join([sys.executable, "-m", "pip", "install", *packages])
        raise UserError(f"this needs the packages of the extra `{extra}`; install them with: {command}")
    set_up(extra, f"could not install the {extra} packages")


def runs_in_own_venv() -> bool:
    return os.path.realpath(sys.prefix) == os.path.realpath(os.path.join(HOME, ".venv"))


def set_up(step: str, failure: str) -> None:
    """Takes a step of mk/bootstrap.py."""
    import importlib
    import subprocess

    command = [sys.executable, "-I", os.path.join(HOME, "mk", "bootstrap.py"), step]
    if subprocess.run(command, stdin=subprocess.DEVNULL).returncode:
        raise UserError(failure)
    importlib.invalidate_caches()
