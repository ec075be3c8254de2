"""The known formats: the built-in ones, then those that other packages offer under the entry point `tgx.formats`.

Plug-ins are imported only when the built-in formats do not settle a question.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from explorer.errors import ExplorerError, InputError, ModelError
from explorer.formats import plugins, tract
from explorer.formats.base import Format, WritableFormat
from explorer.formats.onnx.format import Onnx
from explorer.formats.openvino.format import OpenVino
from explorer.formats.tensorflow.format import TensorFlow
from explorer.formats.tflite.format import TFLite
from explorer.formats.unsupported import unsupported_kind
from explorer.graph import Network
from explorer.io.downloads import UnsupportedFile
from explorer.io.files import File

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

BUILT_IN: tuple[Format, ...] = (Onnx({tract.TRACT.domain: tract.TRACT}), TensorFlow(), OpenVino(), TFLite())


@functools.cache
def _plugins() -> tuple[dict[Format, EntryPoint], list[ExplorerError]]:
    """The plug-in formats with their entry points, and an error for each plug-in that cannot be loaded."""
    loaded: dict[Format, EntryPoint] = {}
    failures: list[ExplorerError] = []
    for entry in plugins.installed("tgx.formats"):
        try:
            with plugins.blaming(entry):
                if not isinstance(format := entry.load()(), Format):
                    raise TypeError(f"{entry.value} is not a subclass of explorer.ext.Format")
                if format.name in [other.name for other in (*BUILT_IN, *loaded)]:
                    raise ValueError(f"another format is already named {format.name!r}")
                loaded[format] = entry
        except ExplorerError as error:
            failures.append(error)
    return loaded, failures


def formats() -> Iterator[Format]:
    yield from BUILT_IN
    yield from _plugins()[0]


def calling(format: Format) -> contextlib.AbstractContextManager[None]:
    """A context for calling a format's methods, in which a plug-in's exceptions name its package."""
    return contextlib.nullcontext() if format in BUILT_IN else plugins.blaming(_plugins()[0][format])


def identify(head: bytes) -> Format | UnsupportedFile | None:
    """What a file is, from its first bytes. A plug-in may claim a kind of file that is otherwise unsupported."""
    unsupported = unsupported_kind(head)
    for format in _plugins()[0] if unsupported else formats():
        with contextlib.suppress(ExplorerError), calling(format):  # `unrecognised` reports the failure
            if format.sniff(head):
                return format
    return unsupported


def unrecognised(file: File) -> ModelError:
    """The error for a file that no format accepts. It also names the broken plug-ins, as one may be the cause."""
    kind, errors = unsupported_kind(file.head), []
    for format in _plugins()[0] if kind else formats():
        try:
            with calling(format):
                format.sniff(file.head)
                format.diagnose(file)
        except ExplorerError as error:
            errors.append(error)
    if kind:
        errors.insert(0, ModelError(kind.about(file)))
    elif all(isinstance(error, plugins.PluginError) for error in errors):
        start = f"It starts with {str(file.head[:40])[1:]}. Check the path; or download or export the model again."
        errors.insert(0, ModelError(f"{file} is not an {names(formats())} model. {start}"))
    return with_plugin_failures("\n".join(map(str, errors)))


def with_plugin_failures(message: str) -> ModelError:
    return ModelError("\n".join([message, *map(str, _plugins()[1])]))


def names(some: Iterable[Format]) -> str:
    """Such as "ONNX, TensorFlow or OpenVINO"."""
    *others, last = (format.short_name for format in some)
    return f"{', '.join(others)} or {last}" if others else last


def format_of(network: Network) -> Format:
    return next(format for format in formats() if format.name == network.format)


def writable_format(network: Network, done: str, advice: str = "") -> WritableFormat:
    """The network's format. If it cannot write, the error says that the model cannot be `done`, such as "saved"."""
    if isinstance(format := format_of(network), WritableFormat):
        return format
    writable = names(other for other in formats() if isinstance(other, WritableFormat))
    advice = advice or f"To get a file, convert the original to {writable} first."
    raise InputError(f"Only {writable} models can be {done}, and this one is {format.name}. {advice}")
