"""Small runs of make that a test can watch, hold up and kill."""

import os
import random
import select
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from perceptron.core import store
from perceptron.data.description import Description
from perceptron.data.formats import splitting
from perceptron.data.formats.readers import reader_for
from perceptron.data.formats.training_input import training_spec
from perceptron.data.io.sources import Source
from perceptron.executors.memory.prepared import InMemory
from perceptron.learning.learner import new_learner
from perceptron.run.planning import plan_run
from perceptron.run.settings import checked_settings
from perceptron.workspace.fingerprints import FileDigests
from perceptron.workspace.logs import logs_in
from tests.make.forked import drive
from tests.make.in_process import drive_in_process
from tests.support import ENVIRONMENT, make_command, run, write

SMALL = {"INPUT": "train.txt", "OUTPUT": "model", "SHARD": 2, "ITER": 2}
PATIENCE_SECONDS = 120
_OF_PROCESSES = {"RUN", "MERGE_ON", "RANKS", "MPIEXEC", "V"}
# Shell code for a launcher: it reports that it got here, and waits for the test.
HOLD = ": >held; until [ -e go ]; do sleep 0.02; done"


def small(variables):
    """With those of SMALL that are not given. None leaves one out. Only some learners need a low ITER."""
    unlimited = {"ITER": None} if variables.get("TYPE") in ("tron", "lbfgs", "forest", "pca") else {}
    return {name: value for name, value in (SMALL | unlimited | variables).items() if value is not None}


def train(job_flag="", status=0, env=ENVIRONMENT, preexec_fn=None, in_process=False, **variables):
    """The graph is run by make only if some argument concerns how jobs are run."""
    if not in_process and (job_flag or preexec_fn or variables.keys() & _OF_PROCESSES):
        return drive("all", small(variables), env, job_flag, status, preexec_fn)
    return drive_in_process("all", small(variables), env, status)


def target(name, status=0, **variables):
    """`make status`, `make plan`, `make report` or `make clean`."""
    return drive_in_process(name, variables, ENVIRONMENT, status)


def train_by_make(*words, status=0, env=ENVIRONMENT, preexec_fn=None, **variables):
    """Slower than `train`. It is for tests of the outer make, and of processes that start afresh."""
    command = make_command(*words, **small(variables))
    return run(*command, status=status, env=env, preexec_fn=preexec_fn, timeout=PATIENCE_SECONDS)


def settings_of(**variables):
    """What the driver would be given by `train(**variables)`."""
    return checked_settings({name.lower(): str(value) for name, value in small(variables).items()})


def planned(**variables):
    """The Run of `train(**variables)`, with nothing done."""
    settings = settings_of(**variables)
    return plan_run(settings, FileDigests(settings.work))


def launcher(ledger="ledger", **code_by_job):
    """A RUN that notes each job in `ledger`, and first runs the shell code given for its name."""
    cases = "".join(f"{job}) {code};;\n" for job, code in code_by_job.items())
    script = f"""for word; do case $word in --output=*) job=${{word##*/}};; esac; done
echo "$job" >>{ledger}
case $job in\n{cases}esac
exec $HAND_OVER "$@"
"""
    write(ledger, "")
    return "/bin/sh " + write(f"{ledger}.sh", script)


def launched(ledger="ledger"):
    return Path(ledger).read_text().split()


def jobs_of(*words, **variables):
    """The jobs that this run starts."""
    if not (words or variables.keys() & {"SWEEP", "FOLDS", "RANKS"}):  # which start processes of their own
        return train(**variables).jobs
    train(*words, RUN=launcher(), **variables)
    return launched()


def model(path="model"):
    return Path(path).read_bytes()


def expected_model(INPUT="train.txt", SHARD=2, ITER=2, TYPE="mp", SEED=0):
    """What training gives in this process, with no make and no WORK."""
    sources = [Source(INPUT, "utf-8")]
    learner = new_learner(TYPE, {"c": 1.0} if TYPE == "logistic" and ITER < 10 else {}, SEED, "adaptive")
    spec = training_spec(sources, Description(), learner.needs)
    reader = reader_for(spec)
    dialect = reader.dialect(sources[0], True)
    blocks = [[] for _ in range(SHARD)]
    for batch in splitting.split(reader, sources, [dialect], SHARD, SEED):
        for shard, part in zip(blocks, batch.parts, strict=True):
            shard.append(part.as_block([INPUT], dialect, reader.framing(dialect)))
    store.save("expected", InMemory(learner, spec, [reader.prepare(each) for each in blocks], ITER).train())
    return model("expected")


def divided(scale=0.0001):
    """An environment in which a small run divides its split, schema and merges as a large one does."""
    return ENVIRONMENT | {"PERCEPTRON_JOB_SCALE": str(scale)}


def in_work(pattern):
    return sorted(Path("work").glob(pattern))


def logged_events(kind, work="work"):
    logs = [log for folder in Path(work).glob("*-*") for log in logs_in(str(folder))]
    return [event for log in logs for event in log.events() if event.event == kind]


def contents(folder="."):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def skew_times(seed=0):
    rng = random.Random(seed)
    for path in in_work("**/*"):
        os.utime(path, (time.time() + rng.uniform(-3600, 3600),) * 2)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


class Background:
    """A make in a process group of its own, which is gone after the `with` block."""

    def __init__(self, *words, env=ENVIRONMENT, **variables):
        # Every descendant inherits the pipe, so it closes when the last one ends.
        self.alive, inherited = os.pipe()
        self.make = subprocess.Popen(
            make_command(*words, **small(variables)),
            env=env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            process_group=0,
            pass_fds=[inherited],
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell's & has it ignored
        )
        os.close(inherited)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        if not self.is_gone():
            self.kill("group")
        self.finish()
        os.close(self.alive)

    def is_gone(self, seconds=0):
        return bool(select.select([self.alive], [], [], seconds)[0])

    def wait_for(self, path):
        wait_until(lambda: os.path.exists(path) or self.is_gone())
        assert os.path.exists(path), self.finish()

    def driver(self):
        """Its process id, if it is running."""
        with suppress(OSError):
            for child in Path(f"/proc/{self.make.pid}/task/{self.make.pid}/children").read_text().split():
                if b"--target" in Path(f"/proc/{child}/cmdline").read_bytes().split(b"\0"):
                    return int(child)
        return None

    def kill(self, whom):
        with suppress(ProcessLookupError):
            if whom in ("group", "ctrl-c"):
                os.killpg(self.make.pid, signal.SIGKILL if whom == "group" else signal.SIGINT)
            else:
                os.kill((whom == "driver" and self.driver()) or self.make.pid, signal.SIGKILL)

    def finish(self):
        """(exit status, output), once every process has ended."""
        assert self.is_gone(PATIENCE_SECONDS)
        if not self.make.stdout.closed:
            self.output = self.make.communicate()[0]
        return self.make.returncode, self.output


def make(name="all", status=0, **variables):
    """`make NAME` with just these variables, for the tests of learners."""
    return (drive if variables.keys() & _OF_PROCESSES else drive_in_process)(
        name, variables, ENVIRONMENT, status=status
    )
