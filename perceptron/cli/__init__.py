"""The command line. Each tool is a module here with a `main(arguments)`."""

from __future__ import annotations

import os
import sys

from perceptron.core.errors import UserError, explain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import NoReturn


def _tool(name: str, module: str) -> Callable[[], NoReturn]:
    def run() -> NoReturn:
        # Jobs and blocks fill the cores already, and idle BLAS threads would spin for a tenth of a second.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        arguments = sys.argv[1:]
        if arguments and arguments[0].startswith("--plan="):
            from perceptron.pipeline.jobs import run_job

            os._exit(run_job(arguments))  # its output is safely written, and tearing down takes time
        try:
            __import__(f"{__name__}.{module}", fromlist=["main"]).main(arguments)
            sys.stdout.flush()
        except BrokenPipeError:
            os._exit(141)  # quietly, as other filters do under `| head`
        except KeyboardInterrupt:
            sys.exit(130)
        except (UserError, OSError, MemoryError) as error:
            print(f"{name}: {explain(error)}", file=sys.stderr)
            sys.exit(2)
        sys.exit(0)

    return run


split_train = _tool("split-train", "split")
train_mp = _tool("train-mp", "train")
merge_mp = _tool("merge-mp", "merge")
predict_mp = _tool("predict-mp", "predict")
eval_mp = _tool("eval-mp", "evaluate")
dump_mp = _tool("dump-mp", "dump")
perceptron = _tool("perceptron", "make")
