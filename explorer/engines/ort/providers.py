"""Opens sessions on the user's execution providers, and keeps track of those that are not used."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any
from weakref import WeakSet, WeakValueDictionary

from onnx import TensorProto, helper

from explorer.engines.ort import CPU, import_onnxruntime, quiet_options
from explorer.errors import InputError, suggestion
from explorer.graph import Node
from explorer.notes import Note, note
from explorer.phrases import count, quoted

_CPP_FUNCTION = re.compile(r"\S+\.(?:cc|h):\d+ [^(]*\([^()]*\)(?: const)?(?: \[with [^]]*\])? ")


def session_options(threads: int = 1) -> Any:
    """Options for one of many small sessions, which runs its graph as it is written."""
    options = quiet_options()
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False  # each session would keep its largest buffers
    options.use_deterministic_compute = True
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # the next node needs the cores
    return options


def reason_of(error: Exception) -> str:
    """onnxruntime's message without its error code, and without the C++ function that raised it."""
    message = " ".join(str(error).split()).rpartition("Status Message: ")[2]
    return _CPP_FUNCTION.sub("", message.split(" : ", 3)[-1]).rstrip(". ")


class Providers:
    """The execution providers of one engine, as `InferenceSession` takes them: names, or names with options."""

    def __init__(self, requested: Any) -> None:
        self._runtime = import_onnxruntime()
        self._settings: dict[str, Mapping[str, Any]] = {}
        self._unusable: list[Note] = []
        self._by_model: WeakValueDictionary[bytes, Any] = WeakValueDictionary()
        self._fallbacks: WeakSet[Any] = WeakSet()
        """The sessions that need the CPU although another provider was asked for."""
        self._opened: set[Node] = set()
        self._fallen_back: dict[Node, None] = {}
        for name, settings in _with_settings(requested).items():
            if reason := self._why_unusable(name, settings):
                self._unusable.append(Note(f"The provider {name} {reason}", "provider_missing"))
            else:
                self._settings[name] = settings
        if not self._settings:
            raise InputError(" ".join(self._unusable), advice=f"Name a provider that works here, such as {CPU}.")
        self.names = tuple(self._settings)
        self.usable = [(name, settings) if settings else name for name, settings in self._settings.items()]
        for missing in self._unusable:
            note(f"{missing} The model runs on {self.names[0]}.")

    def _why_unusable(self, name: str, settings: Mapping[str, Any]) -> str:
        available = self._runtime.get_available_providers()
        if name not in available:
            known = self._runtime.get_all_providers()
            hint = "" if name in known else suggestion(name, known) or suggestion(f"{name}ExecutionProvider", known)
            return f"is not in this build of onnxruntime, which has {quoted(available)}.{hint}"
        if name == CPU:
            return ""
        try:
            started = self._session(_trial_model(), session_options(), {name: settings}).get_providers()
        except Exception as error:  # onnxruntime's errors have no base class of their own
            return f"could not be started: {reason_of(error)}."
        return "" if name in started else "could not be started. Check that its libraries and drivers are installed."

    def _session(self, model: bytes, options: Any, settings: Mapping[str, Mapping[str, Any]]) -> Any:
        providers = [(name, dict(each)) for name, each in settings.items()]
        return self._runtime.InferenceSession(model, options, providers, enable_fallback=0)

    def open(self, node: Node, model: bytes, make_options: Callable[[], Any], is_shareable: bool) -> Any:
        """A session for the model of one node. The first node that falls back to the CPU gives a warning.

        Nodes with equal models get one session, if it `is_shareable`: it has no state and no weights outside `model`.
        """
        session = (is_shareable and self._by_model.get(model)) or self._open(model, make_options)
        if is_shareable:
            self._by_model[model] = session
        if session in self._fallbacks:
            is_first, self._fallen_back[node] = not self._fallen_back, None
            if is_first:
                note(f"{node.title} falls back from {self.names[0]} to {CPU}. model.engine_notes lists all such nodes.")
        self._opened.add(node)
        return session

    def _open(self, model: bytes, make_options: Callable[[], Any]) -> Any:
        if self.names[0] == CPU:
            return self._session(model, make_options(), self._settings)
        strict = make_options()
        strict.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        try:
            return self._session(model, strict, {name: self._settings[name] for name in self.names if name != CPU})
        except Exception:  # if the fault is the node's, the next attempt reports it
            self._fallbacks.add(session := self._session(model, make_options(), self._settings))
            return session

    def of(self, node: Node) -> str:
        """The provider that runs a node, as far as that is known. It is known once the node has run."""
        if self.names[0] == CPU:
            return CPU
        if node not in self._opened:
            return ""
        others = " or ".join(name for name in self.names if name != CPU)
        return f"{CPU}, as a fallback from {others}" if node in self._fallen_back else others

    @property
    def notes(self) -> list[Note]:
        if not (names := [node.name for node in list(self._fallen_back)]):
            return self._unusable
        sentence = f"{count(len(names), 'node')} fell back from {self.names[0]} to {CPU} so far: {quoted(names)}."
        return [*self._unusable, Note(sentence, "provider_fallback", names)]


def _with_settings(requested: Any) -> dict[str, Mapping[str, Any]]:
    entries = [CPU] if requested is None else [requested] if _entry(requested) else requested
    if isinstance(entries, list | tuple) and entries and all(map(_entry, entries)):
        return dict(filter(None, map(_entry, entries)))
    raise InputError(
        f"`providers` is a list of names, or of (name, options) pairs, such as ['{CPU}'], not {requested!r}."
    )


def _entry(provider: Any) -> tuple[str, Mapping[str, Any]] | None:
    match provider:
        case str():
            return provider, {}
        case (str() as name, Mapping() as settings):
            return name, dict(settings)
    return None


def _trial_model() -> bytes:
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "trial", [x], [y])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 14)], ir_version=8).SerializeToString()
