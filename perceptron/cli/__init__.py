"""The command line. Each tool is a module here with a `main(words)`."""

import os
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

from perceptron.core.errors import UserError, explain
from perceptron.core.extras import VERSION
from perceptron.core.files import remove_drafts
from perceptron.core.imports import import_name

# As a shell reports a process that SIGINT or SIGPIPE ended.
_INTERRUPTED = 130
_BROKEN_PIPE = 141


def _tool(name: str, module: str) -> Callable[[], NoReturn]:
    def run() -> NoReturn:
        # Jobs and blocks fill the cores already, and idle BLAS threads would spin for a tenth of a second.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        words = sys.argv[1:]
        if words == ["--version"]:
            print(name, VERSION, flush=True)
            sys.exit(0)
        _leave_no_drafts_if_ended()
        try:
            import_name(f"cli.{module}.main")(words)
            sys.stdout.flush()
        except BrokenPipeError:
            os._exit(_BROKEN_PIPE)  # quietly, as other filters do under `| head`
        except KeyboardInterrupt:
            sys.exit(_INTERRUPTED)
        except (UserError, OSError, MemoryError) as error:
            print(f"{name}: {explain(error)}", file=sys.stderr)
            sys.exit(2)
        sys.exit(0)

    return run


def _leave_no_drafts_if_ended() -> None:
    def end(number: int, frame: object) -> None:
        remove_drafts()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    for number in signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(number) == signal.SIG_DFL:  # under nohup it is not
            signal.signal(number, end)


split_train = _tool("split-train", "split")
train_mp = _tool("train-mp", "train")
merge_mp = _tool("merge-mp", "merge")
predict_mp = _tool("predict-mp", "predict")
eval_mp = _tool("eval-mp", "evaluate")
dump_mp = _tool("dump-mp", "dump")
perceptron = _tool("perceptron", "make")
