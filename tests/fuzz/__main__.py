"""`make fuzz`: coverage-guided fuzzing of each target in turn.

build/fuzz/TARGET keeps the `corpus`, from which a later run goes on, the fuzzer's `log`, and the last run's `findings`.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.fuzz.mutations import PIECES
from tests.fuzz.targets import TARGETS

RESULTS = Path(__file__).resolve().parents[2] / "build" / "fuzz"
# Every model that is written waits for the disk, unless it is in memory.
IN_MEMORY = "/dev/shm" if os.path.isdir("/dev/shm") else None
HANG_SECONDS = 60


def prepare(folder, target):
    shutil.rmtree(folder / "findings", ignore_errors=True)
    (folder / "findings").mkdir(parents=True)
    (folder / "corpus").mkdir(exist_ok=True)
    for number, seed in enumerate(target.seeds()):
        (folder / "corpus" / f"seed-{number}").write_bytes(seed)
    escaped = ("".join(f"\\x{byte:02x}" for byte in piece) for piece in PIECES)
    (folder / "dictionary").write_text("".join(f'"{piece}"\n' for piece in escaped))


def fuzz(name, seconds):
    """Returns whether the target came through with no finding."""
    folder, target = RESULTS / name, TARGETS[name]
    prepare(folder, target)
    flags = {
        "max_total_time": seconds,
        "timeout": HANG_SECONDS,
        "report_slow_units": HANG_SECONDS,
        "rss_limit_mb": 4096,
        "malloc_limit_mb": 2**30,  # a request that is too large to grant is refused with a message
        "max_len": 64 if target.all_choices else 8192,
        "len_control": 0 if target.all_choices else 100,
        "dict": folder / "dictionary",
        "artifact_prefix": f"{folder}/findings/",
    }
    command = [sys.executable, "-P", "-m", "tests.fuzz.fuzzer", name, folder / "findings", folder / "corpus"]
    command += [f"-{flag}={value}" for flag, value in flags.items()]
    environment = os.environ | {"LANGUAGE": "C"}  # argparse would look for translations at every call
    with TemporaryDirectory(dir=IN_MEMORY) as scratch, open(folder / "log", "w") as log:
        status = subprocess.run(command, cwd=scratch, env=environment, stdout=log, stderr=log).returncode
    progress = re.findall(r"^#(\d+)\s.*cov: (\d+)", (folder / "log").read_text(errors="replace"), re.MULTILINE)
    inputs, edges = progress[-1] if progress else (0, 0)
    findings = sorted(path for path in (folder / "findings").iterdir() if path.suffix != ".txt")
    print(f"{name}: {inputs} inputs, {edges} edges covered, {len(findings)} findings")
    for path in findings:
        print(f"  {os.path.relpath(path)}")
    if status:
        print(f"  stopped early, with status {status}; see {os.path.relpath(folder / 'log')}")
    sys.stdout.flush()
    return not findings and not status


def main():
    parser = argparse.ArgumentParser("make fuzz", description=__doc__)
    parser.add_argument("--seconds", type=int, required=True)
    parser.add_argument("names", nargs="*")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in TARGETS]:
        sys.exit(f"FUZZ: {unknown[0]} is not a target; there are {', '.join(TARGETS)}")
    clean = [fuzz(name, arguments.seconds) for name in arguments.names or TARGETS]
    sys.exit(0 if all(clean) else 1)


if __name__ == "__main__":
    main()
