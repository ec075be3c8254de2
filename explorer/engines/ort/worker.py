"""The program that runs whole models for `whole_model.py`. It is started by its path, and does not import the explorer.

It reads pickled requests from its standard input until that closes, and answers each with a list of outputs or with
the text of an error.
"""

from __future__ import annotations

import contextlib
import importlib
import os
import pickle
import sys
from typing import Any


def _run(path: str, level: str, providers: Any, outputs: list[str], feed: dict[str, Any]) -> Any:
    runtime = importlib.import_module("onnxruntime")
    options = runtime.SessionOptions()
    options.graph_optimization_level = getattr(runtime.GraphOptimizationLevel, level)
    options.log_severity_level = 4  # its errors are raised as well
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    return runtime.InferenceSession(path, options, providers, enable_fallback=0).run(outputs, feed)


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that nothing which a library prints is taken for an answer
    sys.path[:] = pickle.load(sys.stdin.buffer)
    while True:
        request = pickle.load(sys.stdin.buffer)
        try:
            answer = _run(*request)
        except Exception as error:  # onnxruntime's errors have no base class of their own
            answer = str(error)
        pickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    with contextlib.suppress(EOFError):
        _serve()
