"""Runs Graphviz in a child process: in ours it would hold the GIL, ignore interrupts and print warnings."""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from typing import IO

from explorer.cancellation import current_token

_BUNDLED_GRAPHVIZ = """
import json, sys, pygraphviz
for line in sys.stdin:
    print(json.dumps(pygraphviz.AGraph(string=json.loads(line)).draw(format="json0", prog="dot").decode()), flush=True)
"""
_LAYOUTS_PER_CHILD = 100  # Graphviz does not free all that it allocates


def ask(dot: str, time_limit: float) -> tuple[str, str]:
    """The JSON layout and error text from PATH's or else pygraphviz's `dot`. Raises OSError or TimeoutExpired."""
    if (program := shutil.which("dot")) is None:
        return _bundled.ask(dot, time_limit)
    pipe = subprocess.PIPE
    with subprocess.Popen([program, "-Tjson0"], stdin=pipe, stdout=pipe, stderr=pipe) as child:
        try:
            with current_token().on_cancel(child.kill):
                stdout, stderr = child.communicate(dot.encode(), time_limit)
        finally:
            child.kill()
    # The exit code is not checked, since it is also non-zero when a single edge could not be routed.
    return stdout.decode(errors="replace"), _error_text(stderr, child.returncode)


def _error_text(stderr: bytes, exit_code: int) -> str:
    return stderr.decode(errors="replace").strip().rpartition("\n")[2] or f"exit code {exit_code}"


class _Bundled:
    """A child process with pygraphviz. It is reused, since starting Python takes longer than most layouts."""

    _child: subprocess.Popen[bytes] | None
    _stderr: IO[bytes]
    _layouts: int

    def __init__(self) -> None:
        self._forget()
        atexit.register(self.stop)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forget)

    def ask(self, dot: str, time_limit: float) -> tuple[str, str]:
        with self._lock:
            child = self._running()
            assert child.stdin and child.stdout
            is_late, line = threading.Event(), b""

            def give_up() -> None:
                is_late.set()
                child.kill()

            timer = threading.Timer(time_limit, give_up)
            try:
                timer.start()
                with current_token().on_cancel(child.kill):
                    with contextlib.suppress(OSError):  # it has died, and its stderr says why
                        child.stdin.write(f"{json.dumps(dot)}\n".encode())
                        child.stdin.flush()
                    answer = child.stdout.readline()
                line = answer  # not after a cancel, which may have killed the child just after it answered
            finally:
                timer.cancel()
                error_text = "" if line.endswith(b"\n") else self.stop()
            if error_text and is_late.is_set():
                raise subprocess.TimeoutExpired(child.args, time_limit)
            return ("", error_text) if error_text else (json.loads(line), "")

    def stop(self) -> str:
        """Kills the child, and returns the last line of its stderr."""
        child, self._child = self._child, None
        if child is None:
            return ""
        child.kill()
        with contextlib.suppress(OSError):
            child.communicate()
        with self._stderr as stderr:
            stderr.seek(0)
            return _error_text(stderr.read(), child.wait())

    def _running(self) -> subprocess.Popen[bytes]:
        self._layouts += 1
        if self._child is None or self._child.poll() is not None or self._layouts > _LAYOUTS_PER_CHILD:
            self.stop()
            self._layouts, self._stderr = 1, tempfile.TemporaryFile()  # noqa: SIM115
            # -P keeps the notebook's folder, which may hold anything, off the child's import path.
            command = [sys.executable, "-P", "-c", _BUNDLED_GRAPHVIZ]
            self._child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._stderr)
        return self._child

    def _forget(self) -> None:
        self._lock, self._child, self._layouts = threading.Lock(), None, 0


_bundled = _Bundled()
