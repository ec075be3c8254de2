"""Where in the user's program a node comes from. All of it is read from the model: no file that it names is opened."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

_INSTALLED = re.compile(r"(?:^|/)(?:site-packages|dist-packages|lib/python\d[\d.]*|Python\d+/Lib)/")
_PACKAGES = re.compile(r"(?:^|/)(?:site|dist)-packages/")
_FRAMEWORK = re.compile(
    r"(?:^|-packages/)(?:torch|tensorflow)/|/torch/(?:nn|_\w+|fx|jit|onnx|export)/|/tensorflow/python/"
    r"|/keras/src/(?:backend|ops|utils)/"  # Keras's layers count as a library, like those of transformers
)
_GENERATED = re.compile(r"<(?:eval_with_key|frozen )|.*__autograph_generated_file")
_PYTHON_FRAME = re.compile(r'^ *File "([^"\n]+)", line (\d{1,9})\b.*(?:\n(?! *File ")(.*))?', re.MULTILINE)
_LONGEST_TEXT = 200


class SourceLine(NamedTuple):
    """One line of a Python stack trace."""

    file: str
    line: int
    text: str = ""

    @property
    def is_framework(self) -> bool:
        """Whether the line is PyTorch's or TensorFlow's own, or is code that they generate."""
        return bool(_FRAMEWORK.search(self.file.replace("\\", "/")) or _GENERATED.match(self.file))

    @property
    def is_library(self) -> bool:
        return self.is_framework or bool(_INSTALLED.search(self.file.replace("\\", "/")))

    def is_at(self, file: str, line: int | None) -> bool:
        """`file` may leave out leading folders. If `line` is None, any line of the file will do."""
        ours, wanted = (f"/{each}".replace("\\", "/").replace("//", "/") for each in (self.file, file))
        return ours.endswith(wanted) and line in (None, self.line)

    @property
    def file_name(self) -> str:
        """The file without its folders, for messages and reports, since those are passed on to other people."""
        return self.file.replace("\\", "/").rpartition("/")[2]

    @property
    def portable_file(self) -> str:
        """The file without the folders of one machine. What tells a library from the user's code is kept."""
        path = self.file.replace("\\", "/")
        found = _PACKAGES.search(path) or _INSTALLED.search(path) or _FRAMEWORK.search(path)
        return path[found.start() :].lstrip("/") if found else self.file_name

    def __str__(self) -> str:
        return f"{self.file_name}:{self.line}"


class SourceLocation(NamedTuple):
    """The module and the line of Python that a node was exported from, as far as the exporter recorded them."""

    file: str | None
    """The path as the exporter wrote it. Like `line`, it is None if only the module is known."""
    line: int | None
    module: str = ""
    """The layer that ran the line, such as "encoder.layers.0". It is empty for the model's own `forward`."""
    text: str = ""
    """The code on the line, if the model holds it."""
    stack: tuple[SourceLine, ...] = ()
    """The calls that led to the node, outermost first, without the framework's own."""

    @classmethod
    def of(cls, module: str, trace: Iterable[SourceLine] = ()) -> SourceLocation | None:
        """Picks the user's innermost frame, or else a library's. `trace` lists the outermost call first."""
        frames = [frame._replace(text=frame.text.strip()[:_LONGEST_TEXT]) for frame in trace]
        stack = tuple(frame for frame in frames if not frame.is_framework)
        real = [frame for frame in frames if not _GENERATED.match(frame.file)]
        if preferred := [frame for frame in stack if not frame.is_library] or stack or real:
            return cls(preferred[-1].file, preferred[-1].line, module, preferred[-1].text, stack)
        return cls(None, None, module) if module else None

    @property
    def frame(self) -> SourceLine | None:
        return None if self.file is None or self.line is None else SourceLine(self.file, self.line, self.text)

    @property
    def library_frame(self) -> SourceLine | None:
        """The innermost line, if the user's line only calls a library that makes the node."""
        return self.stack[-1] if self.stack and self.stack[-1] != self.frame else None

    def is_in(self, module: str) -> bool:
        """Whether the node comes from this module or from one inside it. Dots and slashes count as the same."""
        ours, wanted = (each.replace("/", ".").strip(".") for each in (self.module, module))
        return not wanted or f"{ours}.".startswith(f"{wanted}.")

    @property
    def with_module(self) -> str:
        """Such as "net.py:12 in encoder.act"."""
        return f"{self} in {self.module}" if self.frame and self.module else str(self)

    @property
    def with_code(self) -> str:
        """Such as "net.py:12 in encoder.act (`return F.gelu(x)`)"."""
        inner = self.library_frame
        through = f", by way of {inner}{_quoted_code(inner.text)}" if inner else ""
        return f"{self.with_module}{_quoted_code(self.text)}{through}"

    def __str__(self) -> str:
        return str(self.frame or f"the module {self.module}")


def parse_traceback(trace: str) -> list[SourceLine]:
    """The lines of a stack trace in the form in which Python prints it."""
    return [SourceLine(file, int(line), code) for file, line, code in _PYTHON_FRAME.findall(trace)]


def _quoted_code(text: str) -> str:
    return f" (`{text}`)" if text else ""
