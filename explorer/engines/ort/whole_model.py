"""Runs a whole model in one onnxruntime session, as a deployed program does.

The session is in another process. onnxruntime's optimiser crashes on some valid float16 models, and that must not end
the user's notebook.
"""

from __future__ import annotations

import atexit
import contextlib
import os
import pickle
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from explorer.cancellation import check_cancelled, current_token
from explorer.engines.ort import CPU, worker
from explorer.engines.ort.providers import reason_of
from explorer.formats.onnx.saving import write_with_data_file
from explorer.graph import Network
from explorer.graph.operation import CannotRun
from explorer.graph.persistent_list import ListValue

_LEVELS = {"ORT_ENABLE_ALL": "on", "ORT_DISABLE_ALL": "off"}


def run_whole_model(network: Network, inputs: Mapping[str, Any], providers: Any = None) -> list[dict[str, Any]]:
    """The outputs of two runs, with optimisations on and off. Raises CannotRun if onnxruntime fails in either."""
    names, runs = list(network.graph.outputs), []
    feed = {name: list(data) if isinstance(data, ListValue) else data for name, data in inputs.items()}
    feed = {name: data for name, data in feed.items() if data is not None}
    with tempfile.TemporaryDirectory(prefix="tgx-whole-", ignore_cleanup_errors=True) as folder:
        write_with_data_file(network, path := Path(folder, "model.onnx"))
        for level, state in _LEVELS.items():
            answer = _WORKER.ask(str(path), level, providers or [CPU], names, feed)
            if isinstance(answer, str):
                reason = reason_of(RuntimeError(answer.replace(str(path), network.name)))
                raise CannotRun(f"{reason} (with optimisations {state})")
            runs.append(dict(zip(names, answer, strict=True)))
    return runs


class _Worker:
    """The other process. It starts on first use and again after a crash, and is shared, since starting it is slow."""

    def __init__(self) -> None:
        self._forget()

    def _forget(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()

    def ask(self, *request: Any) -> Any:
        """Returns the outputs, or the text of an error."""
        with self._lock:
            try:
                process = self._running()
                with current_token().on_cancel(process.kill):
                    _send(process, request)
                    assert process.stdout
                    return pickle.load(process.stdout)
            except (EOFError, OSError, pickle.UnpicklingError):
                self.stop()
                check_cancelled()
                return "its process crashed"
            except BaseException:  # after an interrupt, the answer would be taken for that of the next request
                self.stop()
                raise

    def _running(self) -> subprocess.Popen[bytes]:
        if self._process is None or self._process.poll() is not None:
            self.stop()
            command, pipe = [sys.executable, "-P", worker.__file__], subprocess.PIPE
            self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
            _send(self._process, sys.path)
        return self._process

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with contextlib.suppress(OSError), process:
                process.kill()


def _send(process: subprocess.Popen[bytes], message: Any) -> None:
    assert process.stdin
    pickle.dump(message, process.stdin)
    process.stdin.flush()


_WORKER = _Worker()
atexit.register(_WORKER.stop)
if hasattr(os, "register_at_fork"):  # a forked child must not use its parent's pipes
    os.register_at_fork(after_in_child=_WORKER._forget)
